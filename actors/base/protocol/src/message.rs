//! The one message type. It becomes a provider's only at the call.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallId, is_default, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Content),
    Assistant(Reply),
    Tool(ToolResult),
}

/// Text, and the images that go with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Content {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// An image within the limits that every provider accepts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub media_type: String,
    /// Base64 in JSON.
    #[serde(with = "binary")]
    #[schemars(with = "String")]
    pub data: Bytes,
}

/// What a model said in one step: text, calls, or both, but never neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    /// Never shown as the answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// Ours. A provider's own id, where it wants that back, is in `opaque`.
    pub id: CallId,
    pub name: String,
    /// As the model wrote them, so not always JSON. A wire format sends something valid instead.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// A provider's private data, such as a signed thought. It goes back only to that provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Opaque {
    pub provider: String,
    pub data: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub call: CallId,
    /// Its text is never empty.
    pub content: Content,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }
}

impl Content {
    pub fn tokens(&self) -> u64 {
        const IMAGE: u64 = 1600;
        text::tokens(&self.text) + IMAGE * self.images.len() as u64
    }
}

impl Message {
    pub fn text(&self) -> &str {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => &content.text,
            Self::Assistant(reply) => &reply.text,
        }
    }

    pub fn text_mut(&mut self) -> &mut String {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => &mut content.text,
            Self::Assistant(reply) => &mut reply.text,
        }
    }

    /// An estimate of its size in a request.
    pub fn tokens(&self) -> u64 {
        const FRAME: u64 = 8;
        const CALL: u64 = 32;
        match self {
            Self::User(content) => FRAME + content.tokens(),
            Self::Tool(result) => CALL + result.content.tokens(),
            Self::Assistant(reply) => {
                let calls = reply.calls.iter().map(|call| CALL + text::tokens(&call.arguments));
                FRAME + text::tokens(&reply.text) + text::tokens(&reply.reasoning) + calls.sum::<u64>()
            }
        }
    }
}

/// Whether every call is followed by exactly one result, and every result follows its call.
pub fn is_paired<'a>(messages: impl IntoIterator<Item = &'a Message>) -> bool {
    let mut open: Vec<&CallId> = Vec::new();
    for message in messages {
        match message {
            Message::Tool(result) => match open.iter().position(|id| **id == result.call) {
                Some(index) => drop(open.swap_remove(index)),
                None => return false,
            },
            _ if !open.is_empty() => return false,
            Message::Assistant(reply) => open.extend(reply.calls.iter().map(|call| &call.id)),
            Message::User(_) => {}
        }
    }
    open.is_empty()
}

/// Bytes in MessagePack, base64 in JSON.
mod binary {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(data: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() {
            to.serialize_str(&BASE64_STANDARD.encode(data))
        } else {
            to.serialize_bytes(data)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        if from.is_human_readable() {
            BASE64_STANDARD.decode(String::deserialize(from)?).map(Bytes::from).map_err(D::Error::custom)
        } else {
            Bytes::deserialize(from)
        }
    }
}
