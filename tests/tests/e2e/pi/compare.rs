//! Compares what pihost gave with what Pi gave.

use std::collections::BTreeSet;

use pihost_e2e::*;

/// Fields whose value differs from run to run, or is each program's own wording. Only their type is compared.
const VARYING: &[&str] = &[
    "baseUrl",
    "cwd",
    "durationMs",
    "entryId",
    "error",
    "errorMessage",
    "estimatedTokensAfter",
    "finalError",
    "firstKeptEntryId",
    "fromId",
    "id",
    "labelTimestamp",
    "leafId",
    "parentId",
    "parentSession",
    "sections",
    "sessionFile",
    "sessionId",
    "targetId",
    "timestamp",
    "tokensBefore",
    "toolCallId",
    "toolsAdded",
    "wall_time_seconds",
];

/// Optional fields that only Pi writes. docs/pi.md lists them.
const PIS_ALONE: &[&str] =
    &[".usage.reasoning", ".usage.cost.totalFromProvider", ".result.structuredContent", ".result.isError"];

/// Plays the scenario with pihost and then with Pi, so its own assertions hold for both. What they give must be equal.
#[track_caller]
pub fn same_as_pi(scenario: impl Fn(&Agent) -> Value) {
    let ours = scenario(&Agent::Pihost);
    if let Some(pi) = Agent::pi() {
        assert_same(&ours, &scenario(&pi));
    }
}

/// As [`same_as_pi`], for a scenario that gives events, responses or entries.
#[track_caller]
pub fn same_lines_as_pi(scenario: impl Fn(&Agent) -> Vec<Value>) {
    // How many updates a command's output takes is a matter of timing.
    let is_steady = |line: &&Value| !matches!(kind(line), "tool_execution_update" | "bash_execution_update");
    same_as_pi(|agent| scenario(agent).iter().filter(is_steady).map(steady_line).collect());
}

/// Pi goes on filling a message in while its first events wait to be written, so what they hold is a race.
fn steady_line(line: &Value) -> Value {
    let mut line = steady(line);
    if line["type"] == "message_update" {
        line["usage"] = line["usage"].is_object().into();
    } else if line["type"] == "message_start" && line["message"]["role"] == "assistant" {
        let message = &line["message"];
        line["message"] = json!([message["api"], message["provider"], message["model"], message["content"].is_array()]);
    }
    line
}

#[track_caller]
pub fn assert_same(ours: &Value, pis: &Value) {
    let mut found = BTreeSet::new();
    differences("", Some(ours), Some(pis), &mut found);
    assert!(found.is_empty(), "pihost differs from Pi:\n{}", Vec::from_iter(found).join("\n"));
}

fn kind(line: &Value) -> &str {
    let names = [&line["role"], &line["command"], &line["assistantMessageEvent"]["type"], &line["type"]];
    names.into_iter().find_map(Value::as_str).unwrap_or("item")
}

fn steady(value: &Value) -> Value {
    let field = |(key, value): (&String, &Value)| {
        let steady = match value {
            _ if !VARYING.contains(&key.as_str()) => steady(value),
            Value::String(_) => json!("a string"),
            Value::Number(_) => json!("a number"),
            Value::Array(_) => json!("a list"),
            Value::Object(_) => json!("an object"),
            _ => value.clone(),
        };
        (key.clone(), steady)
    };
    match value {
        Value::Object(fields) => {
            fields.iter().filter_map(without_fingerprint).map(|(key, value)| field((key, &value))).collect()
        }
        Value::Array(items) => items.iter().map(steady).collect(),
        _ => value.clone(),
    }
}

/// pihost's file tools note what they saw in `details.seen`. Empty details are as good as none.
fn without_fingerprint<'a>((key, value): (&'a String, &Value)) -> Option<(&'a String, Value)> {
    let mut value = value.clone();
    if let Some(details) = value.as_object_mut().filter(|_| key == "details") {
        details.remove("seen");
        if details.is_empty() {
            return None;
        }
    }
    Some((key, value))
}

fn differences(place: &str, ours: Option<&Value>, pis: Option<&Value>, found: &mut BTreeSet<String>) {
    match (ours, pis) {
        (Some(Value::Object(ours)), Some(Value::Object(pis))) => {
            for key in ours.keys().chain(pis.keys().filter(|key| !ours.contains_key(*key))) {
                differences(&format!("{place}.{key}"), ours.get(key), pis.get(key), found);
            }
        }
        (Some(Value::Array(ours)), Some(Value::Array(pis))) => {
            let [our_kinds, pis_kinds] = [ours, pis].map(|items| items.iter().map(kind).collect::<Vec<_>>().join(" "));
            if our_kinds != pis_kinds {
                let [ours, pis] = [(ours, our_kinds), (pis, pis_kinds)]
                    .map(|(items, kinds)| if kinds.contains("item") { json!(items).to_string() } else { kinds });
                found.insert(format!("{place}:\n  pihost {ours:.3000}\n  Pi     {pis:.3000}"));
                return;
            }
            for (ours, pis) in ours.iter().zip(pis) {
                differences(&format!("{place}[{}]", kind(pis)), Some(ours), Some(pis), found);
            }
        }
        // JavaScript writes 0.0 as 0.
        (Some(Value::Number(ours)), Some(Value::Number(pis))) if ours.as_f64() == pis.as_f64() => {}
        _ if ours == pis || ours.is_none() && PIS_ALONE.iter().any(|field| place.ends_with(field)) => {}
        _ => {
            let [ours, pis] = [ours, pis].map(|value| value.map_or("nothing".into(), Value::to_string));
            found.insert(format!("{place}: pihost {ours:.300}, Pi {pis:.300}"));
        }
    }
}
