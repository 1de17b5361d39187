//! Two learners in a matrix game, over many replications.

mod game;
mod losses;
mod play;
mod rounds;
mod side;
mod turns;
mod worker;

pub use game::{Design, Game, Results, Seat, lanes_for};
pub use play::Play;
