//! Internal to Perennial: the built-in tools.
