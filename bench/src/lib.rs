//! Internal to Perennial: benchmarks.
