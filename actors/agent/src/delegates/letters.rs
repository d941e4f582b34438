//! What a parent and its sub-agents say to each other.

use jiff::Timestamp;
use perennial_protocol::{
    SessionId,
    envelope::{Charter, Envelope, Kind, Prompt, ReplyTo, Sender, Terms, WhenBusy},
    event::{Outcome, Status},
    tool::{Output, Verdict},
    usage::Budget,
};

use super::levels;
use crate::{
    machine::{Call, Delegate, State},
    scene::Scene,
};

/// Tools that speak to people, or whose effect outlasts a task.
const NOT_FOR_CHILDREN: [&str; 4] = ["clarify", "memory", "send_message", "cronjob"];

/// The input that sets a child to work, with no more rights than the turn that delegated it.
pub fn task(delegate: &Delegate, budget: Budget, parent: &State, scene: &Scene) -> Envelope {
    let Delegate { task, origin, .. } = delegate;
    let (facts, policy) = (&scene.facts, scene.config.agent(&scene.facts.agent).delegation);

    let context = task.context.iter().map(|context| format!("\n\nContext:\n{context}"));
    let schema = task
        .schema
        .iter()
        .map(|schema| format!("\n\nAnswer with JSON alone, satisfying this schema:\n{schema}"));
    let text: String = [task.goal.clone()].into_iter().chain(context).chain(schema).collect();

    let own_deadline = policy.deadline.and_then(|span| Timestamp::now().checked_add(span.get()).ok());
    let terms = Terms {
        grants: origin.terms.grants.iter().chain(&parent.permits.granted).cloned().collect(),
        budget,
        steps: Some(policy.steps),
        deadline: own_deadline.into_iter().chain(origin.terms.deadline).min(),
        schema: task.schema.clone(),
        max_restarts: Some(policy.max_restarts),
        ..origin.terms.clone()
    };
    let charter = Charter {
        kind: Kind::Delegate,
        parent: Some(facts.session.clone()),
        root: Some(facts.charter.root.as_ref().unwrap_or(&facts.session).clone()),
        depth: facts.charter.depth + 1,
        levels: Some(levels(facts, &scene.config).saturating_sub(1)),
        ceiling: Some(
            task.ceiling.iter().filter(|tool| !NOT_FOR_CHILDREN.contains(&tool.as_str())).cloned().collect(),
        ),
        job: facts.charter.job.clone(),
        repository: task.repository.clone(),
    };
    let prompt = Prompt {
        content: text.into(),
        tainted: facts.tainted,
        reply_to: Some(ReplyTo { inbox: facts.session.stream(), tag: String::new() }),
        when_busy: Some(WhenBusy::Queue),
        settings: task.settings.clone(),
        terms,
        charter,
    };
    Envelope::new(origin.sender.through(Sender::AGENT), prompt.into())
}

/// A detached child's result, which begins a turn of the parent's where the task was given.
pub fn result(delegate: &Delegate, outcome: &Outcome) -> Envelope {
    let origin = &delegate.origin;
    let prompt = Prompt {
        tainted: outcome.tainted,
        reply_to: origin.reply_to.clone(),
        when_busy: Some(WhenBusy::Queue),
        terms: Terms { hops: origin.terms.hops + 1, deadline: None, ..origin.terms.clone() },
        ..Prompt::new(describe(&delegate.id, outcome))
    };
    Envelope::new(origin.sender.through(Sender::AGENT), prompt.into())
}

/// The result of a `delegate_task` call.
pub fn results(call: &Call) -> Output {
    let texts = call.children.iter().map(|child| match &child.outcome {
        Some(outcome) => describe(&child.id, outcome),
        None => {
            format!("[Sub-agent {} works in the background. Its result will arrive as a message.]", child.id)
        }
    });
    let all_failed =
        call.children.iter().all(|child| child.outcome.as_ref().is_some_and(|it| !it.status.has_answer()));
    Output::new(
        if all_failed { Verdict::Failed } else { Verdict::Done },
        texts.collect::<Vec<_>>().join("\n\n"),
    )
}

fn describe(child: &SessionId, outcome: &Outcome) -> String {
    let advice = if outcome.status == Status::OutOfSteps { "; `resume` continues it" } else { "" };
    format!("[Sub-agent {child}: {}{advice}]\n{}", outcome.status, outcome.text)
}
