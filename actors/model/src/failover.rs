//! Not giving up: other keys, repairs, retries, and then other models.

use std::collections::VecDeque;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use perennial_config::ReasoningEffort;
use perennial_protocol::model::{Completion, Delta, Drafts, Effort, ModelError, Request};

use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::roster::Target;
use crate::wire::Call;
use crate::{Router, stream};

const RETRIES: u32 = 5;

/// How hard one model of a chain is tried.
#[derive(Clone, Copy)]
struct Patience {
    /// Another model is yet to be tried.
    hurried: bool,
    /// If it is resting, it may go to the back of the chain.
    may_defer: bool,
}

enum Setback {
    Resting(ModelError),
    Failed(ModelError),
}

impl Router {
    pub async fn ask(&self, mut request: Request, drafts: Drafts<'_>) -> Result<Completion, ModelError> {
        let first = self.roster.choose(&request.model).await?;
        let config = self.live.config();
        request.effort = request.effort.or(config.reasoning_effort.map(effort));
        let wanted = first.name();
        let fallbacks = config.fallback_models.iter().filter(|name| **name != wanted);
        let chain = [Ok(first)].into_iter().chain(fallbacks.map(|name| self.roster.named(name)));
        let mut chain: VecDeque<_> = chain.map(|target| (target, true)).collect();
        let (mut errors, mut passed_over) = (Vec::new(), None);

        while let Some((target, may_defer)) = chain.pop_front() {
            let hurried = !chain.is_empty();
            let patience = Patience { hurried, may_defer: may_defer && hurried };
            let outcome = match &target {
                Ok(Target::Served(provider, model)) => {
                    self.persist(provider, model, &request, patience, drafts).await
                }
                Ok(Target::Builtin(builtin, choice)) => {
                    let _permit = self.permits.acquire(config.limits.model_calls, &request).await;
                    let request = Request { model: choice.clone(), ..request.clone() };
                    builtin.ask(request, drafts).await.map_err(Setback::Failed)
                }
                Err(error) => Err(Setback::Failed(error.clone())),
            };
            match outcome {
                Ok(mut completion) => {
                    let by = &completion.model;
                    let notice = errors.first().map(|error| format!("{by} answered in place of {error}"));
                    completion.notices.extend(notice);
                    return Ok(completion);
                }
                Err(Setback::Resting(error)) => {
                    passed_over.get_or_insert(error);
                    chain.push_back((target, false));
                }
                // Compressing is cheaper than changing models.
                Err(Setback::Failed(error @ ModelError::Overflow { .. }))
                    if errors.is_empty() && passed_over.is_none() =>
                {
                    return Err(error);
                }
                Err(Setback::Failed(error)) => {
                    if hurried {
                        drafts(Delta::Retry(error.to_string()));
                    }
                    errors.push(error);
                }
            }
        }
        Err(verdict(errors))
    }

    /// Tries one model, until it answers or more attempts are not worth their time.
    async fn persist(
        &self,
        provider: &Provider,
        model: &str,
        request: &Request,
        patience: Patience,
        drafts: Drafts<'_>,
    ) -> Result<Completion, Setback> {
        let name = format!("{}/{model}", provider.endpoint.name);
        let failed = |fault: Fault| Setback::Failed(fault.about(&name));
        let mut lease = provider.lease(model).await.map_err(failed)?;
        if let Some(fault) = lease.fault.clone().filter(|_| lease.resting && patience.may_defer) {
            return Err(Setback::Resting(fault.about(&name)));
        }
        let usual = match (patience.hurried, &lease.fault) {
            (false, _) => RETRIES,
            (true, None) => 2,
            (true, Some(_)) => 0,
        };
        let retries = provider.endpoint.settings.retries.unwrap_or(usual);
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(30))
            .with_max_times(retries as usize)
            .with_jitter()
            .build();
        let longest_wait = Duration::from_secs(if patience.hurried { 5 } else { 60 });
        let call = Call::new(&provider.endpoint, model, provider.facts(model).await, request.clone());
        let (mut notices, mut spare_keys) = (Vec::new(), provider.endpoint.keys.len().saturating_sub(1));
        let mut stalled = false;

        loop {
            if let Some((fault, wait)) = lease.fault.as_ref().and_then(|fault| Some((fault, fault.wait()?))) {
                match (wait <= longest_wait, lease.resting) {
                    (true, _) => tokio::time::sleep(wait).await,
                    (false, true) => return Err(failed(fault.clone())),
                    (false, false) => {}
                }
            }
            let permit = self.permits.acquire(self.live.config().limits.model_calls, request).await;
            let outcome = stream::attempt(provider, &call, lease.key, drafts).await;
            drop(permit);
            let fault = match outcome {
                Ok(completion) => {
                    if lease.fault.is_some() {
                        provider.report(lease.key, model, None);
                    }
                    return Ok(Completion { notices, ..completion });
                }
                Err(fault) => fault,
            };
            tracing::info!(model = name, kind = ?fault.kind, fault.why, "a model call failed");
            let mut pause = Duration::ZERO;
            match fault.kind {
                Kind::Overflow(Some(limit)) => {
                    provider.learn(model, |facts| facts.context_tokens = Some(limit));
                    return Err(failed(fault));
                }
                Kind::Throttled | Kind::Spent | Kind::Denied | Kind::Outage | Kind::Stalled => {
                    provider.report(lease.key, model, Some(&fault));
                    let used = lease.key;
                    lease = provider.lease(model).await.map_err(failed)?;
                    let of_key = !matches!(fault.kind, Kind::Outage | Kind::Stalled);
                    if of_key && !lease.resting && lease.key != used && spare_keys > 0 {
                        spare_keys -= 1;
                        if fault.kind != Kind::Throttled {
                            notices.push(format!("{name}, key {}: {}", used + 1, fault.why));
                        }
                    } else {
                        let hopeless = match fault.kind {
                            Kind::Spent | Kind::Denied => fault.until.is_none(),
                            Kind::Stalled => patience.hurried || std::mem::replace(&mut stalled, true),
                            _ => false,
                        };
                        pause = pauses.next().filter(|_| !hopeless).ok_or_else(|| failed(fault.clone()))?;
                    }
                }
                Kind::Garbled => pause = pauses.nth(1).ok_or_else(|| failed(fault.clone()))?,
                _ => return Err(failed(fault)),
            }
            drafts(Delta::Retry(format!("{name}: {}", fault.why)));
            if fault.until.is_none() {
                tokio::time::sleep(pause).await;
            }
        }
    }
}

/// What to tell the session when the whole chain has failed: whatever gives it the most hope.
fn verdict(mut errors: Vec<ModelError>) -> ModelError {
    let why = errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    errors.sort_by_key(|error| match error {
        ModelError::Overflow { .. } => (0, None),
        ModelError::Unavailable { until, .. } => (1, *until),
        _ => (2, None),
    });
    match errors.into_iter().next() {
        Some(ModelError::Overflow { context_tokens, .. }) => ModelError::Overflow { why, context_tokens },
        Some(ModelError::Unavailable { until, .. }) => ModelError::Unavailable { why, until },
        Some(ModelError::Unconfigured(_)) => ModelError::Unconfigured(why),
        _ => ModelError::Failed(why),
    }
}

fn effort(setting: ReasoningEffort) -> Effort {
    match setting {
        ReasoningEffort::None => Effort::None,
        ReasoningEffort::Minimal => Effort::Minimal,
        ReasoningEffort::Low => Effort::Low,
        ReasoningEffort::Medium => Effort::Medium,
        ReasoningEffort::High => Effort::High,
    }
}
