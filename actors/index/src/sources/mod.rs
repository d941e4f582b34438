//! Where passages come from. Each source adds to a batch what the index has not seen.

pub mod notes;
pub mod sessions;
