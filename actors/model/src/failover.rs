//! The chain of models: each in turn, and those that are resting last.

use std::collections::VecDeque;

use perennial_config::ReasoningEffort;
use perennial_protocol::model::{Completion, Delta, Drafts, Effort, ModelError, Request};

use crate::Router;
use crate::attempts::{Patience, Setback};
use crate::roster::Target;

impl Router {
    pub async fn ask(&self, mut request: Request, drafts: Drafts<'_>) -> Result<Completion, ModelError> {
        let first = self.roster.choose(&request.model).await?;
        let config = self.live.config();
        request.effort = request.effort.or(config.reasoning_effort.map(effort));
        let wanted = first.name();
        let fallbacks = config.fallback_models.iter().filter(|name| **name != wanted);
        let chain = [Ok(first)].into_iter().chain(fallbacks.map(|name| self.roster.named(name)));
        let mut chain: VecDeque<_> = chain.map(|target| (target, true)).collect();
        let (mut errors, mut passed_over) = (Vec::new(), false);

        while let Some((target, may_defer)) = chain.pop_front() {
            let hurried = !chain.is_empty();
            let patience = Patience { hurried, may_defer: may_defer && hurried, may_mend: true };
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
                Err(Setback::Resting) => {
                    passed_over = true;
                    chain.push_back((target, false));
                }
                // Compressing is cheaper than changing models.
                Err(Setback::Failed(error @ ModelError::Overflow { .. }))
                    if errors.is_empty() && !passed_over =>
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
