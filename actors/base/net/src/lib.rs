//! Internal to Perennial: the HTTP client policy and secret scrubbing.
