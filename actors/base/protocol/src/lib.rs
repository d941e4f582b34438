//! Internal to Perennial: ids, envelopes, events and the traits that join actors.
