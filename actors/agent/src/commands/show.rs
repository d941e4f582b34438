//! Commands that only tell.

use jiff::ToSpan;
use perennial_protocol::{
    command::{CommandInfo, Said},
    event::About,
    session::Refusal,
    text,
};

use super::Run;
use crate::{scene, spending};

const MAX_DAYS: i32 = 366;

impl Run<'_> {
    pub(super) async fn status(&self) -> Result<Said, Refusal> {
        let (settings, session) = (self.settings().await?, &self.invocation.session);
        let model = self.env.model.describe(&scene::model(&self.env.config(), &settings)).await.ok();
        let mut lines = vec![format!("Session: `{session}`"), format!("Agent: {}", scene::agent(&settings))];
        lines.extend(model.iter().map(|model| format!("Model: `{}`", model.name)));
        lines.extend(
            settings.workspace.iter().map(|workspace| format!("Workspace: `{}`", workspace.display())),
        );
        if let Some(summary) = self.summary().await? {
            let window = model.map(|model| format!(" of {}", model.context_tokens)).unwrap_or_default();
            lines.push(format!("State: {:?}, after {} turns", summary.state, summary.turns));
            lines.push(format!("Context: about {}{window} tokens", summary.context_tokens));
            lines.extend(summary.children.iter().take(20).map(|child| format!("Sub-agent: `{child}`")));
            lines.extend(summary.questions.iter().map(|question| {
                let (About::Approval { preview: what, .. }
                | About::Clarify { text: what, .. }
                | About::Resume { request: what }) = &question.about;
                format!("Waiting for an answer to `{}`: {}", question.id, text::line(what, 120))
            }));
        }
        Ok(Said::text(format!("- {}", lines.join("\n- "))))
    }

    pub(super) async fn usage(&self) -> Result<Said, Refusal> {
        let usage = self.summary().await?.map(|summary| summary.usage).unwrap_or_default();
        Ok(Said::text(format!(
            "- Model calls: {}\n- Input: {} tokens, {} from the cache\n- Output: {} tokens\n- Cost: {}",
            usage.calls,
            usage.input_tokens,
            spending::hit_rate(&usage),
            usage.output_tokens,
            spending::dollars(usage.cost),
        )))
    }

    pub(super) async fn insights(&self) -> Result<Said, Refusal> {
        let days = self
            .argument()
            .map_or(Some(30), |days| days.parse().ok())
            .filter(|days| (1..=MAX_DAYS).contains(days));
        let days: i32 =
            days.ok_or_else(|| Refusal::Invalid(format!("give a number of days from 1 to {MAX_DAYS}")))?;
        let today = self.env.today();
        let days = today - (days - 1).days()..=today;
        Ok(Said::text(spending::report(&self.env.store.spending(days.clone()).await?, days)))
    }

    pub(super) fn whoami(&self) -> Said {
        let sender = &self.invocation.sender;
        Said::text(format!(
            "You are `{}`, with the role {:?}, through {}.",
            sender.person, sender.role, sender.origin
        ))
    }

    pub(super) async fn help(&self) -> Said {
        let line = |it: &CommandInfo| {
            format!(
                "- `{}` {}",
                format!("/{} {}", it.name, it.arguments).trim_end(),
                text::line(&it.summary, 100)
            )
        };
        Said::text(
            self.env
                .sessions
                .commands(&self.invocation.sender)
                .await
                .iter()
                .map(line)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
