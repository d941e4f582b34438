//! A provider's settings over its defaults.

use std::time::Duration;

use perennial_config::providers::{Api, Provider as Settings};
use perennial_config::{Config, Secret, Span};
use perennial_protocol::text;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::{Host, Url};

use crate::catalog::{KNOWN, Known, Quirk};

/// All that a call to one provider depends on. A reload that leaves it equal leaves the provider alone.
#[derive(PartialEq)]
pub struct Endpoint {
    pub name: String,
    pub known: &'static Known,
    pub settings: Settings,

    pub base: Url,
    pub keys: Vec<Secret>,
    pub headers: HeaderMap,
    /// It is on this machine or its network.
    pub local: bool,
}

pub struct Clocks {
    pub first_token: Duration,
    pub idle: Duration,
}

impl Endpoint {
    /// The error says what to set.
    pub fn resolve(config: &Config, name: &str) -> Result<Self, String> {
        let table = config.providers.get(name);
        let settings = table.cloned().unwrap_or_default();
        let like = settings.like.as_deref();
        let known = match Known::named(like.unwrap_or(name)) {
            Some(known) => known,
            None if table.is_some() && like.is_none() => &Known::OTHER,
            None => return Err(unknown(like.unwrap_or(name))),
        };
        let base = match &settings.base_url {
            Some(url) => url.get().clone(),
            None => default_url(config, known)
                .map_err(|lack| format!("{name} has no address: set {lack}providers.{name}.base_url"))?,
        };
        // A usual variable belongs to its own provider, and not to one that is only like it.
        let usual = known.keys.iter().filter(|_| like.is_none()).find_map(|key| config.var(key));
        let keys =
            if settings.api_keys.is_empty() { Vec::from_iter(usual) } else { settings.api_keys.clone() };
        Ok(Self {
            name: name.to_owned(),

            headers: headers(name, &settings)?,
            local: known.host.is_some() || is_near(&base),
            known,
            settings,
            base,
            keys,
        })
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.known.quirks.contains(&quirk)
    }

    /// The clouds serve Claude in its own format, beside the rest.
    pub fn api(&self, model: &str) -> Api {
        let in_cloud = (self.has(Quirk::Bedrock) || self.has(Quirk::Vertex)) && model.contains("claude");
        self.settings.api.unwrap_or(if in_cloud { Api::Anthropic } else { self.known.api })
    }

    /// A subscription pays for its calls.
    pub fn is_prepaid(&self) -> bool {
        matches!(self.known.name, "chatgpt" | "copilot")
    }

    pub fn ask_url(&self, model: &str) -> Url {
        let api = self.api(model);
        match (api, self.has(Quirk::Vertex)) {
            (Api::Anthropic, true) => {
                self.under(&format!("publishers/anthropic/models/{model}:streamRawPredict"))
            }
            (_, true) => self.under("endpoints/openapi/chat/completions"),
            (Api::Anthropic, _) => self.url(api, "messages"),
            (Api::OpenaiChat, _) => self.url(api, "chat/completions"),
            (Api::OpenaiResponses, _) => self.url(api, "responses"),
        }
    }

    pub fn models_url(&self) -> Url {
        let mut url = self.url(self.api(""), "models");
        if self.has(Quirk::Codex) {
            url.set_query(Some("client_version=1.0.0"));
        }
        url
    }

    /// Adds the version where the base URL is sure to lack it.
    fn url(&self, api: Api, path: &str) -> Url {
        let base = self.base.path().trim_end_matches('/');
        let version = match api {
            _ if base.ends_with("/v1") => "",
            Api::Anthropic if base.is_empty() && self.has(Quirk::Bedrock) => "anthropic/v1/",
            Api::Anthropic => "v1/",
            _ if base.is_empty() && (self.known.host.is_some() || self.has(Quirk::Bedrock)) => "v1/",
            _ => "",
        };
        self.under(&format!("{version}{path}"))
    }

    /// The base URL keeps its query.
    fn under(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    /// `path` beside the compatible API, where a local server keeps its own.
    pub fn native_url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/').trim_end_matches("/v1")));
        url
    }

    pub fn clocks(&self) -> Clocks {
        // A local server says nothing while it loads a model and reads the prompt.
        let (first_token, idle) = if self.local { (1800, 1800) } else { (600, 180) };
        let or = |set: Option<Span>, seconds| set.unwrap_or(Span::from_secs(seconds)).get();
        Clocks {
            first_token: or(self.settings.first_token_timeout, first_token),
            idle: or(self.settings.idle_timeout, idle),
        }
    }
}

fn unknown(name: &str) -> String {
    let known: Vec<_> = KNOWN.iter().map(|known| known.name).collect();
    let name = text::line(name, 60);
    format!(
        "there is no provider named `{name}`: add [providers.{name}] with its base_url to config.toml, \
         or use one of {}",
        known.join(", ")
    )
}

/// The error names the variable that would have done, if any, followed by "or".
fn default_url(config: &Config, known: &Known) -> Result<Url, String> {
    let (mut url, mut rest, mut lack) = (String::new(), known.url, String::new());
    while let Some((before, after)) = rest.split_once('{') {
        let (slot, after) = after.split_once('}').expect("the catalog's braces are balanced");
        let (name, default) = slot.split_once('=').map_or((slot, None), |(name, value)| (name, Some(value)));
        lack = format!("{name} or ");
        let value = config.var(name).or(default.map(Secret::new)).ok_or(&lack)?;
        url.extend([before, value.expose().trim().trim_end_matches('/')]);
        rest = after;
    }
    let url = Url::parse(&(url + rest)).map_err(|_| lack)?;
    match known.host.and_then(|name| Some((name, config.var(name)?))) {
        Some((name, host)) => at_host(&url, host.expose()).ok_or(format!("{name} as host:port, or ")),
        None => Ok(url),
    }
}

/// Reads an address as Ollama does: a URL, `host:port`, `host` or `:port`.
fn at_host(default: &Url, host: &str) -> Option<Url> {
    let host = host.trim();
    let mut url = match host {
        _ if host.contains("://") => Url::parse(host).ok()?,
        _ if host.starts_with(':') => Url::parse(&format!("http://127.0.0.1{host}")).ok()?,
        _ => Url::parse(&format!("http://{host}")).ok()?,
    };
    if !host.contains("://") && url.port().is_none() && !host.ends_with(":80") {
        url.set_port(default.port()).ok()?;
    }
    if url.host_str() == Some("0.0.0.0") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    Some(url)
}

fn headers(provider: &str, settings: &Settings) -> Result<HeaderMap, String> {
    let header = |(name, value): (&String, &Secret)| {
        let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose().trim()).ok());
        pair.ok_or_else(|| format!("providers.{provider}.headers.{name} is not a valid HTTP header"))
    };
    settings.headers.iter().map(header).collect()
}

fn is_near(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            !name.contains('.') || [".local", ".lan", ".internal"].iter().any(|end| name.ends_with(end))
        }
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        None => false,
    }
}
