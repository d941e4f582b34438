//! One provider, as its callers hold it.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use perennial_config::Secret;
use perennial_config::providers::Api;
use perennial_env::Live;
use perennial_net::NetError;
use perennial_protocol::model::ModelInfo;
use perennial_supervisor::{Address, Child, Pool};
use reqwest::{Client, Method, RequestBuilder, redirect};
use url::Url;

use crate::catalog::Quirk;
use crate::endpoint::Endpoint;
use crate::facts::Facts;
use crate::fault::{Fault, Kind};
use crate::keys::{Keys, Lease, Message};
use crate::listing::Listing;
use crate::lock;

/// Up to this size, a local model's window calls for the brief prompt.
const SMALL_WINDOW: u64 = 8192;

pub struct Provider {
    pub endpoint: Endpoint,
    pub live: Live,
    pub listing: Listing,
    address: Address<Message>,
    pool: Pool,
    client: OnceLock<Result<Client, NetError>>,
    /// What its refusals have taught, by model.
    learned: Mutex<HashMap<String, Facts>>,
}

impl Provider {
    pub fn new(endpoint: Endpoint, live: &Live, address: Address<Message>, pool: Pool) -> Self {
        let (listing, client, learned) = Default::default();
        Self { endpoint, live: live.clone(), listing, address, pool, client, learned }
    }

    pub fn child(&self) -> Child {
        Child::worker(&self.endpoint.name, &self.address, Keys)
    }

    pub fn is_up(&self) -> bool {
        self.address.is_up()
    }

    pub async fn restart(&self) {
        if let Err(error) = self.pool.replace(self.child()).await {
            tracing::warn!(provider = self.endpoint.name, %error, "did not restart after a reload");
        }
    }

    pub async fn lease(&self, model: &str) -> Result<Lease, Fault> {
        let down = |error: String| Kind::Outage.because(format!("the provider is not running: {error}"));
        if !self.is_up() {
            self.pool.start(self.child()).await.map_err(|error| down(error.message))?;
        }
        let keys = self.endpoint.keys.len().max(1);
        let lease = self.address.call(|reply| Message::Lease { keys, model: model.to_owned(), reply });
        lease.await.map_err(|error| down(error.to_string()))
    }

    /// A report that the actor misses is one that its restart would have wiped.
    pub fn report(&self, key: usize, model: &str, fault: Option<&Fault>) {
        let model = model.to_owned();
        self.address.cast(match fault {
            Some(fault) => Message::Failed { key, model, fault: fault.clone() },
            None => Message::Worked { key, model },
        });
    }

    pub fn learn(&self, model: &str, lesson: impl FnOnce(&mut Facts)) {
        lesson(lock(&self.learned).entry(model.to_owned()).or_default());
    }

    /// The settings, over what the provider has told, over what is known of the model's family.
    pub async fn facts(&self, model: &str) -> Facts {
        let learned = lock(&self.learned).get(model).copied().unwrap_or_default();
        let set = Facts::configured(&self.endpoint, model);
        let usual = Facts::usual(&self.endpoint, model);
        let must_ask = set.or(usual).context_tokens.is_none();
        let told = if must_ask { self.listing.facts(self, model).await } else { Facts::default() };
        // A window that was set too large would overflow for ever.
        let context_tokens = learned.context_tokens.into_iter().chain(set.context_tokens).min();
        Facts { context_tokens, ..set }.or(learned).or(told).or(usual)
    }

    pub async fn describe(&self, model: &str) -> ModelInfo {
        let facts = self.facts(model).await;
        let context_tokens = facts.window(&self.endpoint);
        ModelInfo {
            name: format!("{}/{model}", self.endpoint.name),
            context_tokens,
            sees_images: facts.sees_images.unwrap_or(true),
            small: self.endpoint.local && context_tokens <= SMALL_WINDOW,
            cautious: false,
            input_price: facts.input_price,
            output_price: facts.output_price,
        }
    }

    pub fn client(&self) -> Result<Client, Fault> {
        // A redirect would carry the key's header to another host.
        let build = || {
            self.live.net().http_with(|builder| match self.endpoint.settings.connect_timeout {
                Some(limit) => builder.redirect(redirect::Policy::none()).connect_timeout(limit.get()),
                None => builder.redirect(redirect::Policy::none()),
            })
        };
        self.client.get_or_init(build).clone().map_err(|error| Kind::Missing.because(error.to_string()))
    }

    /// A request that carries the key numbered `key`.
    pub async fn request(&self, method: Method, url: Url, key: usize) -> Result<RequestBuilder, Fault> {
        let endpoint = &self.endpoint;
        let mut request = self.client()?.request(method, url);
        if endpoint.api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let request = match (endpoint.keys.get(key).map(Secret::expose).map(str::trim), endpoint.known.keys) {
            (Some(key), _) if endpoint.has(Quirk::ApiKeyHeader) => request.header("api-key", key),
            (Some(key), _) if endpoint.api == Api::Anthropic => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, [variable, ..]) if endpoint.settings.base_url.is_none() => {
                let advice =
                    format!("no key: set {variable}, or run `perennial auth login {}`", endpoint.name);
                return Err(Kind::Missing.because(advice));
            }
            (None, _) => request,
        };
        Ok(request.headers(endpoint.headers.clone()))
    }
}
