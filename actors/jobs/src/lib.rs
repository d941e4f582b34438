//! Internal to Perennial: long jobs and flows.
