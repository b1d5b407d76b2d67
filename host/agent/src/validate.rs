//! Checks a call's arguments, after mending the slips that models commonly make.

use serde_json::{Value, json};

use crate::text::head;
use crate::tool::ToolEntry;

impl ToolEntry {
    pub(crate) fn validate(&self, mut arguments: Value) -> Result<Value, String> {
        let (name, schema) = (&self.spec.name, &self.spec.parameters);
        if name == "edit" {
            gather_lone_edit(&mut arguments);
        }
        coerce(&mut arguments, schema);
        let validator =
            self.validator.get_or_init(|| jsonschema::validator_for(schema).map_err(|error| error.to_string()));
        let validator =
            validator.as_ref().map_err(|error| format!("Tool \"{name}\" has an invalid schema: {error}"))?;
        if validator.is_valid(&arguments) {
            return Ok(arguments);
        }
        let problems = validator.iter_errors(&arguments).take(20).map(|error| {
            let path = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
            format!("  - {}: {}\n", if path.is_empty() { "root" } else { &path }, error.masked())
        });
        let (problems, received) = (problems.collect::<String>(), arguments.to_string());
        Err(format!(
            "Validation failed for tool \"{name}\":\n{problems}\nReceived arguments:\n{}",
            head(&received, 2000)
        ))
    }
}

/// Older sessions teach a model to put `oldText` and `newText` at the top level.
fn gather_lone_edit(arguments: &mut Value) {
    if let Some(fields) = arguments.as_object_mut().filter(|fields| !fields.contains_key("edits"))
        && let (Some(old), Some(new)) = (fields.get("oldText").cloned(), fields.get("newText").cloned())
    {
        fields.retain(|name, _| name == "path");
        fields.insert("edits".into(), json!([{"oldText": old, "newText": new}]));
    }
}

fn coerce(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or_default();
    let is_wanted = |parsed: &Value| match parsed {
        Value::Number(_) => wanted == "number" || wanted == "integer",
        Value::Bool(_) => wanted == "boolean",
        Value::Array(_) => wanted == "array",
        Value::Object(_) => wanted == "object" || wanted == "array" && schema["items"]["type"] == "object",
        _ => false,
    };
    if let Some(parsed) =
        value.as_str().filter(|_| wanted != "string").and_then(|text| serde_json::from_str(text).ok()).filter(is_wanted)
    {
        *value = parsed;
    }
    if wanted == "array" && !value.is_array() && !value.is_null() {
        *value = json!([value.take()]);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) if schema["properties"].is_object() => {
            let is_required =
                |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
            fields.retain(|name, field| !field.is_null() || is_required(name));
            fields.iter_mut().for_each(|(name, field)| coerce(field, &schema["properties"][name]));
        }
        _ => {}
    }
}
