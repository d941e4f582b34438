//! Internal to Perennial: memory, skills and their curator.
