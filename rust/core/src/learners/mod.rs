//! Learners of one kind with their books. A lone learner is the case of one.

mod course;
mod curve;
mod driver;
mod figures;
mod members;
mod observe;
mod run;
mod sparse;
mod spec;
mod state;
mod store;

pub(crate) use curve::Curve;
pub(crate) use driver::{Workspace, extend_curve, rounds_until_booking};
pub use figures::Figure;
pub use members::member_seed;
pub use run::History;
pub(crate) use spec::Kind;
pub use spec::{RuleSpec, Spec};
pub use state::{Fields, State};
pub(crate) use state::{Part, export_parts, number};
pub use store::Learners;
pub(crate) use store::stand_side_by_side;
