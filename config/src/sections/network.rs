//! `[network]`

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::Secret;

/// How requests leave this machine.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The proxy for all requests. Its URL may hold a password.
    #[serde(deserialize_with = "proxy")]
    pub proxy: Option<Secret>,
    /// Domains, addresses and CIDR ranges to reach directly, in place of `NO_PROXY`.
    pub no_proxy: Option<Vec<String>>,
    /// Whether requests to this machine use the proxy too.
    pub proxy_loopback: bool,
}

/// Reads a proxy's address. A bare `host:port` is an HTTP proxy.
pub fn proxy_url(text: &str) -> Result<Url, &'static str> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{}", text.trim()))
        .ok()
        .filter(Url::has_host)
        .filter(|url| matches!(url.scheme(), "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h"))
        .ok_or(r#"expected a proxy's URL, such as "http://host:3128" or "socks5h://host:1080""#)
}

fn proxy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    let address = Secret::deserialize(deserializer)?;
    proxy_url(address.expose()).map_err(de::Error::custom)?;
    Ok(Some(address))
}
