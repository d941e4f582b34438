//! A conversation as SmolLM2 reads it. It knows no role for tools, so their results come from the user.

use std::io::{self, Write};

use perennial_protocol::{
    message::{Message, ToolCall},
    text,
    tool::ToolSpec,
};
use serde::Serialize;
use serde_json::{Serializer, Value, json, ser::Formatter};

use super::calls::{CHAT, CLOSE, OPEN};
use crate::wire::Chat;

const WHEN_TO_CHAT: &str = "Respond to a greeting, a general knowledge question or a request for creative writing or an explanation.";

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub role: &'static str,
    pub text: String,
}

/// Tools and earlier calls are in the format that the model was trained on.
pub fn with_tools(chat: &Chat) -> Vec<Turn> {
    let none = ToolSpec {
        name: CHAT.into(),
        description: WHEN_TO_CHAT.into(),
        parameters: json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] }),
    };
    let tools = spaced(&[&none].into_iter().chain(&chat.tools).map(offer).collect());
    let written = |calls: Value| format!("{OPEN}{}{CLOSE}", spaced(&calls));
    let format = written(json!([{ "name": "tool_name", "arguments": { "argument": "value" } }]));
    let guide = format!(
        "You have these tools:\n<tools>{tools}</tools>\n\n\
         Reply with the call that fits the request best, in this format and nothing else:\n{format}"
    );
    let call = |call: &ToolCall| json!({ "name": call.name, "arguments": arguments(call) });
    render(
        chat,
        &guide,
        |calls| written(calls.iter().map(call).collect()),
        "With that result, answer me in a plain sentence, with no tool call:",
    )
}

/// There is no call in it for the model to imitate.
pub fn without_tools(chat: &Chat) -> Vec<Turn> {
    let told = |call: &ToolCall| format!("I used {} with {}.", call.name, spaced(&arguments(call)));
    let tell = |calls: &[ToolCall]| calls.iter().map(told).collect::<Vec<_>>().join(" ");
    render(chat, "", tell, "With that result, answer me briefly:")
}

/// After results, the model needs a `nudge` and the request again, or it only repeats its call.
fn render(chat: &Chat, guide: &str, write: impl Fn(&[ToolCall]) -> String, nudge: &str) -> Vec<Turn> {
    let mut prompt = Prompt::default();
    prompt.add("system", &chat.system);
    prompt.add("system", guide);
    let mut request = "";
    for (index, message) in chat.messages.iter().enumerate() {
        match message {
            Message::User(content) => {
                request = &content.text;
                prompt.add("user", request);
            }
            Message::Assistant(reply) if reply.calls.is_empty() => prompt.add("assistant", &reply.text),
            Message::Assistant(reply) => prompt.add("assistant", &write(&reply.calls)),
            Message::Tool(result) => {
                // As many characters as the window has tokens fill about a third of it.
                let output = text::abridge(&result.content.text, chat.context_tokens);
                let verb = if result.is_error { "failed" } else { "returned" };
                prompt.add("user", &format!("The tool {verb}:\n{output}"));
                if matches!(chat.messages.get(index + 1), None | Some(Message::Assistant(_))) {
                    prompt.add("user", &format!("{nudge} {}", text::abridge(request, 500)));
                }
            }
        }
    }
    prompt.open()
}

/// Optional numbers and switches are left out: the model would make up values for them.
fn offer(tool: &ToolSpec) -> Value {
    let mut tool = tool.clone();
    let required = tool.parameters["required"].as_array().cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = tool.parameters.get_mut("properties") {
        properties.retain(|name, schema| {
            let kind = schema["type"].get(0).unwrap_or(&schema["type"]).as_str();
            required.iter().any(|required| required == name)
                || !matches!(kind, Some("integer" | "number" | "boolean"))
        });
    }
    json!({ "type": "function", "function": tool })
}

fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}))
}

/// JSON with a space after each comma and colon, as the model writes it.
fn spaced(value: &Value) -> String {
    struct Spaced;

    impl Formatter for Spaced {
        fn begin_array_value<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
            to.write_all(if first { b"" } else { b", " })
        }

        fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
            self.begin_array_value(to, first)
        }

        fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
            to.write_all(b": ")
        }
    }

    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, Spaced)).expect("a value is JSON");
    String::from_utf8(json).expect("JSON is UTF-8")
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
