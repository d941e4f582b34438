//! The crate through its handle, against servers that play raw responses.
#![allow(clippy::unwrap_used)]

mod chat;
mod clocks;
mod rig;
mod roster;
mod server;
