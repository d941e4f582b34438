//! The store, through its trait.

mod harness;
mod journals;
