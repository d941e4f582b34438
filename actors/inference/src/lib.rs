//! Internal to Perennial: the built-in chat and embedding models.
