//! The store, through its trait. Only `files` knows that it is redb.

mod files;
mod harness;
mod inboxes;
mod journals;
mod listing;
mod nodes;
mod processes;
