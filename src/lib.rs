//! Perennial: a self-hosted AI assistant and multi-agent runtime that finishes its work after a crash.
//!
//! This package is the `perennial` binary. It has no public API: what the binary needs of it is
//! internal, and changes without notice.

mod builtin;
mod runtime;
mod tree;

#[doc(hidden)]
pub mod internal {
    pub use crate::runtime::Runtime;
}
