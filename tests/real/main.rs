//! Tests against real models. They run only when named: `cargo test --test real`.
