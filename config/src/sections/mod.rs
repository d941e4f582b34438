//! The sections of `config.toml`, a file each.

pub mod access;
pub mod agents;
pub mod approvals;
pub mod builtin;
pub mod compression;
pub mod cron;
pub mod delegation;
pub mod gateway;
pub mod general;
pub mod heartbeat;
pub mod hooks;
pub mod jobs;
pub mod learning;
pub mod limits;
pub mod memory;
pub mod network;
pub mod providers;
pub mod recall;
pub mod retention;
pub mod search;
pub mod skills;
pub mod spend;
pub mod telemetry;
pub mod terminal;
pub mod toolsets;
pub mod webhooks;
