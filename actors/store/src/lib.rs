//! Internal to Perennial: the journal, inboxes and timers.
