//! Internal to Perennial: the mock model and the harness of tests and benchmarks.
