//! Compaction of long conversations.
