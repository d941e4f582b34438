//! Long jobs and flows.
