//! A server's tool, in the form that model providers accept.

use pihost_sdk::tools::Tool;
use pihost_sdk::{Value, json};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::head;

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4000;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    title: Option<String>,
    description: Option<String>,
    #[serde(default)]
    pub input_schema: Value,
}

/// The names of Pi's, so that guards' rules and old sessions fit. Tools whose names would collide all get a hash.
pub fn names(server: &str, tools: &[&str]) -> Vec<String> {
    let plain =
        |tool: &&str| format!("mcp__{server}__{tool}").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let plain: Vec<_> = tools.iter().map(plain).collect();
    let finish = |(name, tool): (&String, &&str)| {
        if name.len() <= MAX_NAME_BYTES && plain.iter().filter(|other| *other == name).count() == 1 {
            return name.clone();
        }
        let hash: String =
            Sha256::digest(format!("{server}\0{tool}")).iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        format!("{}_{hash}", head(name, MAX_NAME_BYTES - hash.len() - 1))
    };
    plain.iter().zip(tools).map(finish).collect()
}

impl Definition {
    pub fn description(&self) -> &str {
        head(self.description.as_ref().or(self.title.as_ref()).unwrap_or(&self.name), MAX_DESCRIPTION_BYTES)
    }

    pub fn declare(&self, name: &str) -> Tool {
        let mut schema = if self.input_schema.is_object() { self.input_schema.clone() } else { json!({}) };
        schema["type"] = "object".into();
        if !schema["properties"].is_object() {
            schema["properties"] = json!({});
        }
        let (text, is_choice) =
            (schema.to_string(), ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some()));
        if text.len() <= MAX_SCHEMA_BYTES && !is_choice && has_plain_names(&schema) {
            return Tool::new(name, self.description()).parameters(schema);
        }
        // A provider would refuse every request that declared this schema, so the model reads it as text.
        let description = format!("{}\n\nIts arguments follow this JSON Schema: {text}", self.description());
        Tool::new(name, description)
            .parameters(json!({"type": "object", "properties": {}, "additionalProperties": true}))
    }
}

fn has_plain_names(schema: &Value) -> bool {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    match schema {
        Value::Array(schemas) => schemas.iter().all(has_plain_names),
        Value::Object(keywords) => keywords.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
            ("properties", Value::Object(all)) => {
                all.iter().all(|(name, inner)| is_plain(name) && has_plain_names(inner))
            }
            ("const" | "enum" | "default" | "examples", _) => true,
            _ => has_plain_names(value),
        }),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_gets_a_short_plain_name_of_its_own() {
        let long = "x".repeat(70);
        let names = names("my-db", &["get.row", "a-b", "a_b", "検索", "一覧", &long, &format!("{long}y")]);
        assert_eq!(names[0], "mcp__my_db__get_row");
        assert!(names[1].starts_with("mcp__my_db__a_b_") && names[2].starts_with("mcp__my_db__a_b_"));
        assert!(names.iter().all(|name| name.len() <= 64 && name.is_ascii()));
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), 7);
    }
}
