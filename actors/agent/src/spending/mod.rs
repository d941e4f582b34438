//! What models cost: the owner's caps, and the report of `perennial usage` and `/insights`.

mod caps;
mod report;

pub(crate) use caps::check_caps;
pub use report::report;
pub(crate) use report::{dollars, hit_rate};
