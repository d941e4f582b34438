//! Internal to Perennial: typed settings and their loader.
