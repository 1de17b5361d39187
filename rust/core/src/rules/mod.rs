//! The rules, one to a file, and the registry that builds them by name.

mod ada_hedge;
mod boa;
mod exponential;
mod fixed_share;
mod ftpl;
mod hedge;
mod log_share;
mod mlpol;
mod prior;

use crate::bandits::{Exp3, Exp3S};
use crate::error::{Error, Result};
use crate::rule::Settings;
use crate::strategy::{Built, bandit, full};

pub(crate) fn build(name: &str, settings: &Settings) -> Result<Built> {
    match name {
        "hedge" => full(settings, hedge::Hedge::new),
        "ada_hedge" => full(settings, ada_hedge::AdaHedge::new),
        "fixed_share" => full(settings, fixed_share::FixedShare::new),
        "log_share" => full(settings, log_share::LogShare::new),
        "ftpl" => full(settings, ftpl::Ftpl::new),
        "fresh_ftpl" => full(settings, ftpl::FreshFtpl::new),
        "mlpol" => full(settings, mlpol::MLpol::new),
        "boa" => full(settings, boa::Boa::new),
        "exp3" => bandit(settings, Exp3::new),
        "exp3s" => bandit(settings, Exp3S::new),
        _ => Err(Error::Invalid(format!("there is no rule named {name:?}"))),
    }
}

pub use ftpl::perturbation;
