//! Providers, wire formats and failover.
