//! Internal to Perennial: supervision trees for ractor.
