//! Internal to Perennial: search over sessions and notes.
