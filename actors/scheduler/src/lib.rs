//! Internal to Perennial: scheduled jobs, heartbeats, webhooks, and the owner's home chat.
//!
//! All three kinds of trigger start the same kind of run. [`machine`] is the pure state, and decides
//! what is due. [`desk`] commits each event together with the messages that it causes, so that both
//! happen once. [`work`] is what takes time, and can always be begun again. In a daemon the [`actor`]
//! keeps the desk open; without one, each request opens it for a moment.
//!
//! This crate never calls a model or a chat platform, and never gives a run more rights than its maker.

mod actor;
mod desk;
mod front;
mod handle;
mod health;
mod machine;
mod schedule;
mod signature;
mod work;

pub use handle::Handle;
pub use schedule::Schedule;

/// The approval rule for a job that a model points at another chat, a file or a URL.
pub const DELIVERY_RULE: &str = "scheduled-delivery";
