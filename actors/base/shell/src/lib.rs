//! Internal to Perennial: commands that outlive the daemon.
