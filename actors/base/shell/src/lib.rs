//! Internal to Perennial: commands that outlive the daemon.
//!
//! A small detached process, the [`keeper`], owns each command. It caps the output, enforces the time
//! limit and records how the command ended in a *spool*: a directory named after the call. [`Shell`] is
//! the caller's side. It keeps nothing in memory, so any process can pick up what another one started.
//!
//! This crate never starts a call twice, never ends a command because its caller went away, and never
//! writes the caller's environment to disk.
//!
//! Nothing is synced. While the machine stays up, the page cache is as good as the disk; after a power
//! cut, the [`boot_id`] in the caller's intent says that a missing mark proves nothing.

mod boot;
mod command;
pub mod keeper;
mod output;
mod shell;
mod spool;
mod wire;

pub use boot::boot_id;
pub use command::{Command, Exit, Finished, Input, Outcome, State, Status};
pub use output::Output;
pub use shell::{Error, Shell};
