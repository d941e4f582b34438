//! Commands that show or change a session's settings.

use perennial_protocol::{
    command::Said,
    envelope::{Body, Settings},
    model::Effort,
    session::Refusal,
    text,
};

use super::Run;
use crate::scene;

impl Run<'_> {
    pub(super) async fn model(&self) -> Result<Said, Refusal> {
        self.change(Settings { model: self.argument().map(Into::into), ..Settings::default() }).await?;
        let choice = scene::model(&self.env.config(), &self.settings().await?);
        let model =
            self.env.model.describe(&choice).await.map_err(|error| Refusal::Invalid(error.to_string()))?;
        Ok(Said::text(format!(
            "The model is `{}`, with a context of {} tokens.",
            model.name, model.context_tokens
        )))
    }

    pub(super) async fn reasoning(&self) -> Result<Said, Refusal> {
        let parse = |word: &str| serde_json::from_value::<Effort>(word.to_lowercase().into());
        let usage = |_| Refusal::Invalid("the effort is none, minimal, low, medium or high".into());
        self.change(Settings {
            effort: self.argument().map(parse).transpose().map_err(usage)?,
            ..Settings::default()
        })
        .await?;
        let effort = scene::effort(&self.env.config(), &self.settings().await?);
        let effort =
            effort.map_or("the model's default".into(), |effort| format!("{effort:?}").to_lowercase());
        Ok(Said::text(format!("The reasoning effort is {effort}.")))
    }

    pub(super) async fn tools(&self) -> Result<Said, Refusal> {
        if let Some(names) = self.argument() {
            let tools = names.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect();
            self.change(Settings { tools: Some(tools), ..Settings::default() }).await?;
            return Ok(Said::text(format!("From the next step, the tools are: {names}.")));
        }
        let snapshot = self.env.sessions.snapshot(&self.invocation.session).await.ok();
        Ok(Said::text(match snapshot.filter(|snapshot| !snapshot.request.epoch.system.is_empty()) {
            Some(snapshot) if snapshot.facts.tools.is_empty() => "The last turn had no tools.".into(),
            Some(snapshot) => format!("The last turn had these tools: {}.", snapshot.facts.tools.join(", ")),
            None => "The tools are chosen at the first message.".into(),
        }))
    }

    pub(super) async fn title(&self) -> Result<Said, Refusal> {
        self.change(Settings {
            title: self.argument().map(|title| text::line(title, 200)),
            ..Settings::default()
        })
        .await?;
        Ok(Said::text(
            self.settings().await?.title.unwrap_or_else(|| "This session has no title yet.".into()),
        ))
    }

    /// As they are stored, over those that the front end sends with each message.
    pub(super) async fn settings(&self) -> Result<Settings, Refusal> {
        let mut settings = self.invocation.prompt.settings.clone();
        settings.merge(self.summary().await?.map(|summary| summary.settings).unwrap_or_default());
        Ok(settings)
    }

    async fn change(&self, settings: Settings) -> Result<(), Refusal> {
        if settings != Settings::default() {
            self.tell(&self.invocation.session, Body::Configure(settings)).await?;
        }
        Ok(())
    }
}
