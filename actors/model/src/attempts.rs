//! Persisting with one model: other keys, a mended request, and retries.

use std::mem::replace;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use perennial_protocol::model::{Completion, Delta, Drafts, ModelError, Repair, Request};
use tokio::time::sleep;

use crate::fault::{Fault, Kind};
use crate::keys::Lease;
use crate::provider::Provider;
use crate::wire::Call;
use crate::{Router, repair, stream, vision};

/// How hard one model of a chain is tried.
#[derive(Clone, Copy)]
pub struct Patience {
    /// There is something else to turn to.
    pub hurried: bool,
    /// If it is resting, it may go to the back of the chain.
    pub may_defer: bool,
    /// What it refuses may be left out.
    pub may_mend: bool,
}

pub enum Setback {
    Resting,
    Failed(ModelError),
}

struct Attempts<'a> {
    router: &'a Router,
    provider: &'a Provider,
    patience: Patience,
    call: Call<'a>,
    lease: Lease,
    pauses: ExponentialBackoff,
    spare_keys: usize,
    has_stalled: bool,
    has_renewed: bool,
    /// Repairs, notices and costs that go with the answer.
    extra: Completion,
}

impl Router {
    /// Tries one model, until it answers or more attempts are not worth their time.
    pub async fn persist(
        &self,
        provider: &Provider,
        model: &str,
        request: &Request,
        patience: Patience,
        drafts: Drafts<'_>,
    ) -> Result<Completion, Setback> {
        let name = provider.name_of(model);
        let failed = |fault: Fault| Setback::Failed(fault.about(&name));
        let lease = provider.lease(model).await.map_err(failed)?;
        let usual_retries = match &lease.fault {
            _ if lease.resting && patience.may_defer => return Err(Setback::Resting),
            _ if !patience.hurried => 5,
            None => 2,
            Some(_) => 0,
        };
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(30))
            .with_max_times(provider.endpoint.settings.retries.unwrap_or(usual_retries) as usize)
            .with_jitter();
        let mut call = Call::new(&provider.endpoint, model, provider.facts(model).await, request.clone());
        call.plain = provider.refuses(model, request.effort);
        let attempts = Attempts {
            router: self,
            provider,
            patience,
            call,
            lease,
            pauses: pauses.build(),
            spare_keys: provider.endpoint.keys.len().saturating_sub(1),
            has_stalled: false,
            has_renewed: false,
            extra: Completion::default(),
        };
        attempts.run(&name, drafts).await.map_err(failed)
    }
}

impl Attempts<'_> {
    async fn run(mut self, name: &str, drafts: Drafts<'_>) -> Result<Completion, Fault> {
        let Self { router, provider, .. } = self;
        if self.call.facts.sees_images == Some(false) && self.patience.may_mend {
            router.caption(&mut self.call.request, &mut self.extra).await;
        }
        loop {
            self.wait_as_told().await?;
            let permit =
                router.permits.acquire(router.live.config().limits.model_calls, &self.call.request).await;
            let outcome = stream::attempt(provider, &self.call, self.lease.key, drafts).await;
            drop(permit);
            let fault = match outcome {
                Ok(completion) => return Ok(self.conclude(completion)),
                Err(fault) => fault,
            };
            tracing::info!(model = name, kind = ?fault.kind, fault.why, "a model call failed");
            let Some(pause) = self.recover(&fault).await? else { return Err(fault) };
            drafts(Delta::Retry(format!("{name}: {}", fault.why)));
            sleep(pause).await;
        }
    }

    /// Honours `Retry-After`, whichever call it was given to.
    async fn wait_as_told(&self) -> Result<(), Fault> {
        let Some(fault) = self.lease.fault.as_ref().filter(|_| self.lease.resting) else { return Ok(()) };
        match fault.wait() {
            Some(wait) if wait > self.longest_wait() => return Err(fault.clone()),
            Some(wait) => sleep(wait).await,
            None => {}
        }
        Ok(())
    }

    fn longest_wait(&self) -> Duration {
        Duration::from_secs(if self.patience.hurried { 5 } else { 60 })
    }

    fn conclude(self, mut completion: Completion) -> Completion {
        let Self { provider, call, lease, extra, .. } = self;
        if lease.fault.is_some() {
            provider.worked(lease.key, call.model);
        }
        if call.plain {
            provider.learn(call.model, |lessons| lessons.refuse(call.request.effort));
        }
        if call.facts.context_tokens.is_none() {
            provider.listing.ask_again(provider, call.model);
        }
        completion.usage.cost += extra.usage.cost;
        Completion { repairs: extra.repairs, notices: extra.notices, ..completion }
    }

    /// The pause before the next attempt, if one is worth making.
    async fn recover(&mut self, fault: &Fault) -> Result<Option<Duration>, Fault> {
        let at_once = |changed: bool| changed.then_some(Duration::ZERO);
        Ok(match fault.kind {
            Kind::Denied if !replace(&mut self.has_renewed, true) && self.provider.distrust_token() => {
                at_once(true)
            }
            Kind::Throttled | Kind::Spent | Kind::Denied | Kind::Outage | Kind::Stalled => {
                self.rest(fault).await?
            }
            // Each is paid for, so there are half as many.
            Kind::Garbled => self.pauses.nth(1),
            Kind::Overflow(Some(limit)) => {
                self.provider.learn(self.call.model, |lessons| lessons.facts.context_tokens = Some(limit));
                None
            }
            Kind::Overflow(None) | Kind::Missing | Kind::Refused => None,
            _ if !self.patience.may_mend => None,
            Kind::Needs(Repair::DropOpaque) => at_once(self.repair(Repair::DropOpaque) || self.go_plain()),
            Kind::Needs(Repair::DropImages) => at_once(self.repair(Repair::DropImages)),
            Kind::NoEffort => at_once(self.go_plain() || self.repair(Repair::DropOpaque)),
            Kind::Blind => at_once(self.go_blind().await),
        })
    }

    /// Rests the key, and takes the best one there now is.
    async fn rest(&mut self, fault: &Fault) -> Result<Option<Duration>, Fault> {
        let (model, used) = (self.call.model, self.lease.key);
        self.provider.failed(used, model, fault);
        self.lease = self.provider.lease(model).await?;
        if !self.lease.resting && self.lease.key != used && self.spare_keys > 0 {
            self.spare_keys -= 1;
            if fault.kind != Kind::Throttled {
                self.extra.notices.push(format!(
                    "{}, key {}: {}",
                    self.provider.name_of(model),
                    used + 1,
                    fault.why
                ));
            }
            return Ok(Some(Duration::ZERO));
        }
        let best = self.lease.fault.as_ref().unwrap_or(fault);
        let hopeless = match (best.kind, best.wait()) {
            (_, Some(wait)) => wait > self.longest_wait(),
            (Kind::Spent | Kind::Denied, None) => true,
            (Kind::Stalled, None) => self.patience.hurried || replace(&mut self.has_stalled, true),
            _ => false,
        };
        Ok(self.pauses.next().filter(|_| !hopeless))
    }

    fn repair(&mut self, repair: Repair) -> bool {
        let changed = repair::apply(repair, &mut self.call.request);
        self.extra.repairs.extend(changed.then_some(repair));
        changed
    }

    /// Stops asking for reasoning, if that makes any difference to the request.
    fn go_plain(&mut self) -> bool {
        let (before, was_plain) = (self.call.body(), replace(&mut self.call.plain, true));
        let changed = self.call.body() != before;
        self.call.plain = changed || was_plain;
        if changed && self.call.request.effort.is_some() {
            let name = self.provider.name_of(self.call.model);
            self.extra.notices.push(format!("{name} does not take this reasoning effort, and used its own."));
        }
        changed
    }

    async fn go_blind(&mut self) -> bool {
        if self.call.request.messages.iter().all(|message| vision::images(message).is_empty()) {
            return false;
        }
        self.provider.learn(self.call.model, |lessons| lessons.facts.sees_images = Some(false));
        if self.router.eyes().await.is_none() {
            return self.repair(Repair::DropImages);
        }
        self.router.caption(&mut self.call.request, &mut self.extra).await;
        true
    }
}
