//! Pairing, roles and routing.
