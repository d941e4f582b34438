//! Search and recall.
