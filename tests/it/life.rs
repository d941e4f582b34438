//! The daemon's life: reload, stop, backup and service units.
