//! Rules that the formats share.

use std::collections::HashSet;

use serde_json::Value;

use crate::Message;

/// The error is the reason for a 400.
pub type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($why)+));
        }
    };
}
pub(super) use ensure;

pub fn string<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    object[field].as_str().ok_or_else(|| format!("`{field}` must be a string in {object}"))
}

pub fn filled<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    let text = string(object, field)?;
    ensure!(!text.trim().is_empty(), "`{field}` must not be empty in {object}");
    Ok(text)
}

/// A list that may be left out, but not be empty.
pub fn list<'a>(object: &'a Value, field: &str) -> Checked<&'a [Value]> {
    match &object[field] {
        Value::Null => Ok(&[]),
        Value::Array(items) if !items.is_empty() => Ok(items),
        _ => Err(format!("`{field}` must be an array of at least one item")),
    }
}

/// Refuses a field that is not among the words of `known`.
pub fn only(object: &Value, known: &str) -> Checked {
    let fields = object.as_object().ok_or_else(|| format!("expected an object, not {object}"))?;
    match fields.keys().find(|field| !known.split(' ').any(|word| word == *field)) {
        Some(field) => Err(format!("unknown parameter `{field}`")),
        None => Ok(()),
    }
}

/// Whether `text` matches `^[a-zA-Z0-9_-]{1,max}$`.
pub fn is_name(text: &str, max: usize) -> bool {
    (1..=max).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
}

pub fn object_schema(schema: &Value) -> Checked {
    ensure!(schema["type"] == "object", "a tool's schema must be of type object: {schema}");
    for keyword in ["oneOf", "anyOf", "allOf"] {
        ensure!(schema[keyword].is_null(), "a tool's schema must not have {keyword} at its top: {schema}");
    }
    Ok(())
}

pub fn tool_names(names: &[String]) -> Checked {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(is_name(name, 64), "{name:?} cannot name a tool");
        ensure!(seen.insert(name), "the tool {name} is defined twice");
    }
    Ok(())
}

/// Each call is well formed, and is answered once before anything else is said.
pub fn pairing(messages: &[Message]) -> Checked {
    ensure!(!messages.is_empty(), "there must be at least one message");
    let mut seen = HashSet::new();
    let mut open = HashSet::new();
    for message in messages {
        if let Some(id) = &message.answers {
            ensure!(open.remove(id), "the result for {id} answers no call of the reply before it");
            continue;
        }
        ensure!(open.is_empty(), "calls without a result: {open:?}");
        for call in &message.calls {
            ensure!(is_name(&call.name, 64), "{:?} cannot name a tool", call.name);
            let arguments = serde_json::from_str::<Value>(&call.arguments);
            ensure!(arguments.is_ok(), "the arguments of {} are not JSON: {}", call.id, call.arguments);
            ensure!(seen.insert(&call.id), "the call id {} is used twice", call.id);
            open.insert(&call.id);
        }
    }
    ensure!(open.is_empty(), "calls without a result: {open:?}");
    Ok(())
}
