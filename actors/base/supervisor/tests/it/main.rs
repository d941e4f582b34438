//! The supervisor, through its public API.

mod addresses;
mod limits;
mod ordering;
mod pools;
mod probe;
mod strategies;
mod tasks;
mod tree;
