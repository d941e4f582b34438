//! Internal to Perennial: providers, wire formats and failover.
