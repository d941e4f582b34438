//! Schedules, the heartbeat and webhooks.
