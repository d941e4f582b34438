//! The interactive chat.
