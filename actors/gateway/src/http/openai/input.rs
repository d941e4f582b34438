//! What the two APIs' requests have in common.

use perennial_protocol::{
    envelope::{Prompt, Settings, Terms, WhenBusy},
    message::{Content, Message, Reply},
    model::Effort,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{http::ApiError, images};

const OWN_TOOLS: &str = "an agent runs its own tools; leave out `tools`, tool calls and their results";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct InputMessage {
    /// `system`, `developer`, `user` or `assistant`.
    role: Option<String>,
    content: Option<InputContent>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`content` must be a string, or a list of text and image parts")]
enum InputContent {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    InputText { text: String },
    OutputText { text: String },
    ImageUrl { image_url: ImageUrl },
    InputImage { image_url: ImageUrl },
}

/// A `data:` URL.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum ImageUrl {
    Bare(String),
    Wrapped { url: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Format {
    Text,
    JsonObject,
    /// Chat completions nest the schema in `json_schema`.
    JsonSchema {
        schema: Option<Value>,
        json_schema: Option<Value>,
    },
}

/// A request, in Perennial's terms.
pub(super) struct Ask {
    pub history: Vec<Message>,
    pub prompt: Prompt,
}

impl InputMessage {
    pub(super) fn new(role: &str, text: String) -> Self {
        Self { role: Some(role.into()), content: Some(InputContent::Text(text)) }
    }
}

impl InputContent {
    fn read(self) -> Result<Content, ApiError> {
        let parts = match self {
            Self::Text(text) => return Ok(text.into()),
            Self::Parts(parts) => parts,
        };
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Text { text } | Part::InputText { text } | Part::OutputText { text } => {
                    texts.push(text)
                }
                Part::ImageUrl { image_url } | Part::InputImage { image_url } => {
                    let (ImageUrl::Bare(url) | ImageUrl::Wrapped { url }) = image_url;
                    images.push(images::from_data_url(&url)?);
                }
            }
        }
        Ok(Content { text: texts.join("\n"), images })
    }
}

impl Ask {
    pub fn new(
        agent: &str,
        messages: Vec<InputMessage>,
        effort: Option<Effort>,
        format: Option<Format>,
    ) -> Result<Self, ApiError> {
        let (mut instructions, mut history, mut ends_well) = (Vec::new(), Vec::new(), false);
        for InputMessage { role, content } in messages {
            let content = content.map(InputContent::read).transpose()?.unwrap_or_default();
            let is_empty = content.text.trim().is_empty() && content.images.is_empty();
            let message = match role.as_deref() {
                Some("system" | "developer") => {
                    instructions.push(content.text);
                    continue;
                }
                Some("user") => Message::User(content),
                Some("assistant") => Message::Assistant(Reply { text: content.text, ..Reply::default() }),
                _ => {
                    return Err(ApiError::invalid(format!(
                        "a role is system, developer, user or assistant; {OWN_TOOLS}"
                    )));
                }
            };
            ends_well = !is_empty;
            // Providers refuse an empty message.
            history.extend((!is_empty).then_some(message));
        }
        let (Some(Message::User(content)), true) = (history.pop(), ends_well) else {
            return Err(ApiError::invalid("the last message must be the user's, and not empty"));
        };
        let instructions = (!instructions.is_empty()).then(|| instructions.join("\n\n"));
        let prompt = Prompt {
            content,
            when_busy: Some(WhenBusy::Queue),
            settings: Settings { agent: Some(agent.into()), effort, instructions, ..Settings::default() },
            terms: Terms { schema: format.map_or(Ok(None), Format::schema)?, ..Terms::default() },
            ..Prompt::default()
        };
        Ok(Self { history, prompt })
    }
}

impl Format {
    fn schema(self) -> Result<Option<Value>, ApiError> {
        match self {
            Self::Text => Ok(None),
            Self::JsonObject => Ok(Some(json!({ "type": "object" }))),
            Self::JsonSchema { schema, json_schema } => {
                let schema = schema.or_else(|| json_schema?.get("schema").cloned());
                schema.map(Some).ok_or_else(|| ApiError::invalid("a `json_schema` format needs its `schema`"))
            }
        }
    }
}

/// To ignore a client's tools would leave it waiting for calls that never come.
pub(super) fn refuse_tools(tools: Option<&[Value]>) -> Result<(), ApiError> {
    tools.is_none_or(<[Value]>::is_empty).then_some(()).ok_or_else(|| ApiError::invalid(OWN_TOOLS))
}
