//! Internal to Perennial: sessions, turns and sub-agents.
