//! A conversation as SmolLM2 reads it. It knows no role for tools, so their results come from the user.

use perennial_protocol::message::{Message, ToolCall};
use serde_json::json;

use super::calls::{CLOSE, OPEN};
use crate::wire::Chat;

#[derive(Debug, PartialEq)]
pub struct Turn {
    pub role: &'static str,
    pub text: String,
}

/// With the tools, and earlier calls in the model's own format.
pub fn for_calls(chat: &Chat) -> Vec<Turn> {
    let tools = chat.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    let mut prompt = Prompt::default();
    prompt.add("system", &chat.system);
    prompt.add(
        "system",
        &format!(
            "You have these tools:\n<tools>{}</tools>\n\nReply with the calls that the request needs, in this format and nothing else. If it needs none, make the list empty.\n\
             {OPEN}[{{\"name\": \"tool_name\", \"arguments\": {{\"argument\": \"value\"}}}}]{CLOSE}",
            tools.collect::<serde_json::Value>()
        ),
    );
    for message in &chat.messages {
        match message {
            Message::User(content) => prompt.add("user", &content.text),
            Message::Assistant(reply) if reply.calls.is_empty() => prompt.add("assistant", &reply.text),
            Message::Assistant(reply) => {
                let calls: Vec<_> = reply.calls.iter().map(written).collect();
                prompt.add("assistant", &format!("{OPEN}[{}]{CLOSE}", calls.join(", ")));
            }
            Message::Tool(result) => prompt.add("user", &format!("Result:\n{}", result.content.text)),
        }
    }
    prompt.open()
}

/// With no tools or calls to imitate.
pub fn for_answer(chat: &Chat) -> Vec<Turn> {
    let mut prompt = Prompt::default();
    prompt.add("system", &chat.system);
    for message in &chat.messages {
        match message {
            Message::User(content) => prompt.add("user", &content.text),
            Message::Assistant(reply) => prompt.add("assistant", &reply.text),
            Message::Tool(result) => prompt.add("user", &format!("Result:\n{}", result.content.text)),
        }
    }
    prompt.open()
}

fn written(call: &ToolCall) -> String {
    format!(r#"{{"name": "{}", "arguments": {}}}"#, call.name, call.arguments)
}

#[derive(Default)]
struct Prompt(Vec<Turn>);

impl Prompt {
    /// Roles alternate, so text joins the last turn if that has the same role.
    fn add(&mut self, role: &'static str, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.role == role => last.text.extend(["\n\n", text]),
            _ => self.0.push(Turn { role, text: text.into() }),
        }
    }

    fn open(mut self) -> Vec<Turn> {
        self.0.push(Turn { role: "assistant", text: String::new() });
        self.0
    }
}
