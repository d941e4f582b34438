//! `[gateway]`

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::Secret;

/// The daemon's HTTP server.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// Defaults to `PERENNIAL_TOKEN`, which is generated on first start when absent.
    pub token: Option<Secret>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self { listen: SocketAddr::from(([127, 0, 0, 1], 7337)), token: None }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?.replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| de::Error::custom(r#"expected an address and port, such as "127.0.0.1:7337""#))
}
