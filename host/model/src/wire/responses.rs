//! OpenAI Responses, used without server-side state.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Decoder, Format, Lenient, List, Place, add_sampling, is_blank};
use crate::client::Request;
use crate::error::ModelError;
use crate::history::{Answer, Exchange, Image, Part, Turn};
use crate::message::{Block, StopReason};
use crate::model::{Model, ThinkingLevel};
use crate::reply::Reply;

const MAX_ITEM_ID: usize = 64;

pub(super) struct Responses;

impl Format for Responses {
    fn url(&self, base: &str, _: &Request) -> String {
        format!("{base}/responses")
    }

    fn list_name(&self) -> &'static str {
        "input"
    }

    fn open(&self, request: &Request, list: &mut List) {
        let developer = request.model.reasoning && !request.model.lacks("supportsDeveloperRole");
        if !is_blank(request.system) {
            list.push(json!({"role": if developer { "developer" } else { "system" }, "content": request.system}));
        }
    }

    fn turn(&self, turn: &Turn, _: Place, _: &Request, list: &mut List) {
        match turn {
            Turn::User(parts) => {
                list.push(json!({"role": "user", "content": parts.iter().map(part).collect::<Value>()}))
            }
            Turn::Assistant(exchange) => {
                write_reply(exchange, list);
                exchange.answers.iter().for_each(|answer| list.push(result(answer)));
            }
        }
    }

    fn parameters(&self, request: &Request) -> Value {
        let model = request.model;
        let mut body = json!({"model": model.id, "stream": true, "store": false});
        if !model.lacks("supportsMaxOutputTokens") {
            body["max_output_tokens"] = request.output_cap().max(16).into();
        }
        if model.option("promptCacheKeyMode") != Some("disabled") {
            body["prompt_cache_key"] = request.cache_key().into();
        }
        if request.long_cache && !model.lacks("supportsLongCacheRetention") {
            if model.has("supportsExplicitPromptCacheMode") {
                body["prompt_cache_options"] = json!({"ttl": "12h"});
            } else {
                body["prompt_cache_retention"] = "24h".into();
            }
        }
        if !request.tools.is_empty() {
            let tools = request.tools.iter().map(|tool| {
                json!({
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": false,
                })
            });
            body["tools"] = tools.collect();
        }
        if model.reasoning {
            body["include"] = json!(["reasoning.encrypted_content"]);
            match model.effort(request.thinking) {
                _ if model.lacks("supportsReasoningEffort") => {}
                effort if request.thinking == ThinkingLevel::Off => {
                    body["reasoning"] = json!({"effort": effort.unwrap_or("none")})
                }
                effort => body["reasoning"] = json!({"effort": effort, "summary": "auto"}),
            }
        }
        add_sampling(&mut body, request);
        body
    }

    fn decoder(&self, model: &Model) -> Box<dyn Decoder> {
        let priority_factor = if model.id.starts_with("gpt-5.5") { 2.5 } else { 2.0 };
        Box::new(Stream { items: HashMap::new(), ended: false, priority_factor })
    }
}

fn text(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "detail": "auto", "image_url": image.url()})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(words) => text(words),
        Part::Image(picture) => image(picture),
    }
}

fn result(answer: &Answer) -> Value {
    let output = if answer.images.is_empty() {
        json!(answer.text)
    } else {
        [text(&answer.text)].into_iter().chain(answer.images.iter().map(image)).collect()
    };
    json!({"type": "function_call_output", "call_id": answer.id, "output": output})
}

/// A reasoning item needs the item that followed it, and an `fc_` id needs its reasoning item.
fn write_reply(exchange: &Exchange, list: &mut List) {
    let stored = |signature: &Option<String>| {
        let signature = signature.as_deref().filter(|_| exchange.own)?;
        Some(serde_json::from_str(signature).ok().filter(Value::is_object).unwrap_or_else(|| json!({"id": signature})))
    };
    let (mut answers, mut waiting, mut reasoned) = (exchange.answers.iter(), Vec::new(), false);
    for block in &exchange.message.content {
        let (mut item, id) = match block {
            Block::Thinking { signature, .. } => {
                waiting.extend(stored(signature).filter(|item| item["type"] == "reasoning"));
                continue;
            }
            Block::Text { text, signature } if !is_blank(text) => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                let mut item =
                    json!({"type": "message", "role": "assistant", "status": "completed", "content": content});
                let stored = stored(signature).unwrap_or_default();
                if let Some(phase) = stored["phase"].some_text() {
                    item["phase"] = phase.into();
                }
                (item, stored["id"].some_text().map(str::to_owned))
            }
            Block::ToolCall(call) => {
                let (call_id, arguments) = (answers.next().map(|answer| &answer.id), call.arguments.to_string());
                let item =
                    json!({"type": "function_call", "call_id": call_id, "name": call.name, "arguments": arguments});
                let id = call.id.split_once('|').map(|(_, id)| id).filter(|id| id.starts_with("fc_"));
                (item, id.filter(|_| reasoned || !waiting.is_empty()).map(str::to_owned))
            }
            _ => continue,
        };
        reasoned |= !waiting.is_empty();
        waiting.drain(..).for_each(|reasoning| list.push(reasoning));
        if let Some(id) = id.filter(|id| id.len() <= MAX_ITEM_ID) {
            item["id"] = id.into();
        }
        list.push(item);
    }
}

struct Stream {
    /// Our block for each `output_index`. Item ids will not do: some gateways change them between events.
    items: HashMap<u64, usize>,
    ended: bool,
    priority_factor: f64,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let (kind, position) = (event["type"].text(), event["output_index"].count());
        match (kind.strip_prefix("response.").unwrap_or(kind), self.items.get(&position).copied()) {
            ("created", _) => reply.message.response_id = event["response"]["id"].some_text().map(str::to_owned),
            ("output_item.added", _) => self.items.extend(open(&event["item"], reply).map(|block| (position, block))),
            (
                "output_text.delta"
                | "refusal.delta"
                | "reasoning_summary_text.delta"
                | "reasoning_text.delta"
                | "function_call_arguments.delta",
                Some(block),
            ) => reply.append(block, event["delta"].text()),
            ("reasoning_summary_part.added", Some(block)) if event["summary_index"].count() > 0 => {
                reply.append(block, "\n\n")
            }
            ("output_item.done", known) => {
                let item = &event["item"];
                // llama.cpp sends no `output_index`, and finishes all its items at the end.
                let known = if event.get("output_index").is_some() { known } else { unfinished(item, reply) };
                if let Some(block) = known.or_else(|| open(item, reply)) {
                    close(item, block, reply);
                }
            }
            ("completed" | "incomplete" | "failed" | "done", _) => return self.end(&event["response"], reply),
            ("error", _) => return Err(ModelError::from_event(event)),
            _ => {}
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.ended
    }
}

impl Stream {
    fn end(&mut self, response: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        self.ended = true;
        let (counts, usage) = (&response["usage"], &mut reply.message.usage);
        usage.cache_read = counts["input_tokens_details"]["cached_tokens"].count();
        usage.cache_write = counts["input_tokens_details"]["cache_write_tokens"].count();
        usage.input = counts["input_tokens"].count().saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        usage.output = counts["output_tokens"].count();
        usage.reasoning = counts["output_tokens_details"]["reasoning_tokens"].as_u64().filter(|count| *count > 0);
        reply.price_factor = match response["service_tier"].text() {
            "flex" => 0.5,
            "priority" => self.priority_factor,
            _ => 1.0,
        };
        backfill_encrypted_reasoning(response["output"].items(), reply);

        reply.message.raw_stop_reason = response["status"].some_text().map(Into::into);
        reply.message.stop_reason = match (response["status"].text(), response["incomplete_details"]["reason"].text()) {
            ("completed" | "", _) => StopReason::Stop,
            ("incomplete", "max_output_tokens") => StopReason::Length,
            _ if response["error"].is_object() => {
                return Err(ModelError::from_event(&json!({"error": response["error"]})));
            }
            (status, "") => return Err(ModelError::fatal(format!("the response ended as \"{status}\""))),
            (_, reason) => return Err(ModelError::fatal(format!("the model stopped with \"{reason}\""))),
        };
        Ok(())
    }
}

fn open(item: &Value, reply: &mut Reply) -> Option<usize> {
    Some(match item["type"].text() {
        "reasoning" => reply.open_thinking(),
        "message" => reply.open_text(),
        "function_call" => {
            let id =
                [&item["call_id"], &item["id"]].into_iter().filter_map(Value::some_text).collect::<Vec<_>>().join("|");
            let block = reply.open_call(&id, item["name"].text());
            reply.call(block)?.fault = Some("the server never finished it".into());
            block
        }
        _ => return None,
    })
}

fn unfinished(item: &Value, reply: &Reply) -> Option<usize> {
    reply.message.content.iter().position(|block| match (item["type"].text(), block) {
        ("reasoning", Block::Thinking { signature, .. }) | ("message", Block::Text { signature, .. }) => {
            signature.is_none()
        }
        ("function_call", Block::ToolCall(call)) => call.fault.is_some(),
        _ => false,
    })
}

fn close(item: &Value, block: usize, reply: &mut Reply) {
    let joined = |parts: &Value, separator| {
        let texts = parts.items().iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
        Some(texts.collect::<Vec<_>>().join(separator)).filter(|text| !text.is_empty())
    };
    let (whole, signature) = match item["type"].text() {
        "reasoning" => {
            (joined(&item["summary"], "\n\n").or_else(|| joined(&item["content"], "\n\n")), Some(item.clone()))
        }
        "message" => {
            let mut signature = json!({"v": 1, "id": item["id"].text()});
            if let Some(phase) = item["phase"].some_text() {
                signature["phase"] = phase.into();
            }
            (joined(&item["content"], ""), Some(signature))
        }
        _ => (item["arguments"].some_text().map(str::to_owned), None),
    };
    if let Some(whole) = whole {
        reply.settle(block, &whole);
    }
    *reply.signature(block) = signature.map(|signature| signature.to_string());
    if let Some(call) = reply.call(block).filter(|_| item["status"] != "incomplete") {
        call.fault = None;
    }
    reply.close(block);
}

/// Azure supplies `encrypted_content` only in the final response.
fn backfill_encrypted_reasoning(output: &[Value], reply: &mut Reply) {
    for block in &mut reply.message.content {
        if let Block::Thinking { signature: Some(signature), .. } = block
            && let Ok(mut stored) = serde_json::from_str::<Value>(signature)
            && stored["encrypted_content"].some_text().is_none()
            && let Some(item) = output.iter().find(|item| item["id"] == stored["id"])
            && let Some(encrypted) = item["encrypted_content"].some_text()
        {
            stored["encrypted_content"] = encrypted.into();
            *signature = stored.to_string();
        }
    }
}
