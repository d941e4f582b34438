//! Tool schemas: derived from types, kept short, and used to mend sloppy arguments.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

/// The schema of `T`, in the subset that every provider takes, and without what tells a model nothing.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(trim));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert_with(|| Value::Object(Default::default()));
    schema.to_value()
}

fn trim(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|key, _| !matches!(key.as_str(), "title" | "format" | "default" | "minimum" | "maximum"));
    if fields.get("additionalProperties").is_some_and(Value::is_boolean) {
        fields.shift_remove("additionalProperties");
    }
    // An optional field is simply not required.
    if let Some(Value::Array(types)) = fields.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        fields.insert("type".into(), only);
    }
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}

/// Turns `"42"`, `"true"` and JSON in a string into what the schema asks for, and drops nulls.
pub fn coerce(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or_default();
    if let Some(mended) = mend(value, wanted) {
        *value = mended;
    }
    match value {
        Value::Object(fields) if schema["properties"].is_object() => {
            fields.retain(|_, field| !field.is_null());
            fields.iter_mut().for_each(|(name, field)| coerce(field, &schema["properties"][name]));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        _ => {}
    }
}

fn mend(value: &Value, wanted: &str) -> Option<Value> {
    match (value, wanted) {
        (Value::String(text), "boolean") => text.trim().to_lowercase().parse::<bool>().ok().map(Value::from),
        (Value::String(text), "integer" | "number") => {
            let number = Value::Number(text.trim().parse().ok()?);
            mend(&number, wanted).or(Some(number))
        }
        (Value::String(text), "object") => serde_json::from_str(text).ok().filter(Value::is_object),
        (Value::String(text), "array") => serde_json::from_str(text)
            .ok()
            .filter(Value::is_array)
            .or_else(|| Some(vec![value.clone()].into())),
        (Value::Number(number), "integer") if number.is_f64() => {
            number.as_f64().filter(|float| float.fract() == 0.0).map(|whole| Value::from(whole as i64))
        }
        (Value::Number(_) | Value::Bool(_), "string") => Some(value.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Not for the model.
    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Args {
        title: String,
        /// Seconds.
        timeout: Option<u32>,
        background: Option<bool>,
        tags: Vec<String>,
    }

    #[test]
    fn a_schema_says_only_what_a_model_needs() {
        let properties = json!({
            "title": {"type": "string"},
            "timeout": {"description": "Seconds.", "type": "integer"},
            "background": {"type": "boolean"},
            "tags": {"type": "array", "items": {"type": "string"}},
        });
        assert_eq!(
            of::<Args>(),
            json!({"type": "object", "properties": properties, "required": ["title", "tags"]})
        );
    }

    #[test]
    fn quoted_numbers_and_flags_are_mended_but_text_stays_text() {
        let mut args =
            json!({"title": "42", "timeout": "42", "background": "True", "tags": "[\"a\"]", "x": null});
        coerce(&mut args, &of::<Args>());
        assert_eq!(args, json!({"title": "42", "timeout": 42, "background": true, "tags": ["a"]}));
    }
}
