//! `[gateway]`

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::{HttpUrl, Secret};

/// The daemon's HTTP server.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    /// Defaults to `PERENNIAL_TOKEN`, which is generated on first start when absent.
    pub token: Option<Secret>,
    /// The names by which clients reach the daemon, besides `localhost` and IP addresses.
    #[serde(deserialize_with = "hosts")]
    pub hosts: Vec<String>,
    /// The other sites whose pages may call the daemon.
    pub origins: Vec<HttpUrl>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 7337)),
            token: None,
            hosts: Vec::new(),
            origins: Vec::new(),
        }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?.replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| de::Error::custom(r#"expected an address and port, such as "127.0.0.1:7337""#))
}

fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let host = |name: String| match url::Host::parse(name.trim()) {
        Ok(host) if !name.contains('*') => Ok(host.to_string()),
        _ => Err(de::Error::custom(
            r#"expected names without scheme, port or wildcard, such as "bot.example.org""#,
        )),
    };
    Vec::deserialize(deserializer)?.into_iter().map(host).collect()
}
