//! Internal to Perennial: the control plane and HTTP routes.
