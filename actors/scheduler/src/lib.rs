//! Internal to Perennial: cron, heartbeats and webhooks.
