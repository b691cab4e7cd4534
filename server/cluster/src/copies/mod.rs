//! The copies of partitions: where they belong, where they are, and how they get there.

mod holdings;
mod placement;
mod repair;
mod tidy;
mod transfer;

pub(crate) use holdings::{Claims, Share};
pub use placement::Placement;
pub use repair::Shortage;
pub(crate) use transfer::routes;
