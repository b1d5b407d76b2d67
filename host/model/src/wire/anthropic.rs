//! Anthropic Messages.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Decoder, Format, Lenient, List, Place, cache_mark, is_blank};
use crate::client::Request;
use crate::error::{ErrorKind, ModelError};
use crate::history::{Answer, Exchange, Image, Part, Turn};
use crate::message::{Block, StopReason};
use crate::model::{Model, ThinkingLevel};
use crate::reply::Reply;
use crate::usage::Usage;

const MIN_BUDGET: u64 = 1024;

pub(super) struct Anthropic;

#[derive(PartialEq)]
enum Thinking {
    Unsupported,
    Off,
    Budget,
    Adaptive,
    /// Adaptive, on a model whose signatures are bound to everything before them.
    Bound,
}

fn thinking(request: &Request) -> Thinking {
    match request.model {
        model if !model.reasoning => Thinking::Unsupported,
        _ if request.thinking == ThinkingLevel::Off => Thinking::Off,
        model if model.has("supportsMidConvoEffort") => Thinking::Bound,
        model if model.has("forceAdaptiveThinking") => Thinking::Adaptive,
        _ if request.output_cap() < 2 * MIN_BUDGET => Thinking::Off,
        _ => Thinking::Budget,
    }
}

impl Format for Anthropic {
    fn url(&self, base: &str, _: &Request) -> String {
        format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base))
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn headers(&self, request: &Request) -> Vec<(&'static str, String)> {
        let mut headers = vec![("anthropic-version", "2023-06-01".into())];
        match thinking(request) {
            Thinking::Budget => headers.push(("anthropic-beta", "interleaved-thinking-2025-05-14".into())),
            Thinking::Bound => headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01".into())),
            _ => {}
        }
        headers
    }

    fn list_name(&self) -> &'static str {
        "messages"
    }

    fn turn(&self, turn: &Turn, place: Place, request: &Request, list: &mut List) {
        let mut content: Vec<Value> = match turn {
            Turn::User(parts) => parts.iter().map(part).collect(),
            Turn::Assistant(exchange) => {
                let said = reply_blocks(exchange, request.model);
                if !said.is_empty() {
                    list.push(json!({"role": "assistant", "content": said}));
                }
                // An error result may hold only text, so its images follow the last result.
                let failed = exchange.answers.iter().filter(|answer| answer.is_error);
                exchange.answers.iter().map(result).chain(failed.flat_map(|answer| &answer.images).map(image)).collect()
            }
        };
        if let Some(last) = content.last_mut() {
            if place.is_last {
                last["cache_control"] = cache_mark(request);
            }
            list.push(json!({"role": "user", "content": content}));
        }
    }

    fn parameters(&self, request: &Request) -> Value {
        let (model, cap) = (request.model, request.output_cap());
        let mut body = json!({"model": model.id, "max_tokens": cap, "stream": true});
        if !is_blank(request.system) {
            body["system"] = json!([{"type": "text", "text": request.system, "cache_control": cache_mark(request)}]);
        }
        let mut tools: Vec<Value> = (request.tools.iter())
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
            .collect();
        if let Some(last) = tools.last_mut() {
            if !model.lacks("supportsCacheControlOnTools") {
                last["cache_control"] = cache_mark(request);
            }
            body["tools"] = tools.into();
        }
        match thinking(request) {
            Thinking::Unsupported => {}
            Thinking::Off => body["thinking"] = json!({"type": "disabled"}),
            Thinking::Budget => {
                let budget = request.budget().min(cap - MIN_BUDGET).max(MIN_BUDGET);
                body["thinking"] = json!({"type": "enabled", "budget_tokens": budget, "display": "summarized"});
            }
            kind => {
                body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
                if kind == Thinking::Bound {
                    body["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
                }
                let effort = model.effort(request.thinking).filter(|effort| *effort != "minimal").unwrap_or("low");
                body["output_config"] = json!({"effort": effort});
            }
        }
        body
    }

    fn decoder(&self, _: &Model) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.mime_type, "data": image.data}})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(words) => text(words),
        Part::Image(picture) => image(picture),
    }
}

fn result(answer: &Answer) -> Value {
    let content = if answer.images.is_empty() || answer.is_error {
        json!(answer.text)
    } else {
        [text(&answer.text)].into_iter().chain(answer.images.iter().map(image)).collect()
    };
    json!({"type": "tool_result", "tool_use_id": answer.id, "content": content, "is_error": answer.is_error})
}

fn reply_blocks(exchange: &Exchange, model: &Model) -> Vec<Value> {
    let mut answers = exchange.answers.iter();
    let block = |block: &Block| match block {
        Block::Text { text: words, .. } if !is_blank(words) => Some(text(words)),
        Block::Thinking { thinking, signature, redacted } if exchange.own => match signature.as_deref().unwrap_or("") {
            data if *redacted => Some(json!({"type": "redacted_thinking", "data": data})),
            "" if is_blank(thinking) || !model.has("allowEmptySignature") => None,
            signature => Some(json!({"type": "thinking", "thinking": thinking, "signature": signature})),
        },
        Block::ToolCall(call) => {
            Some(json!({"type": "tool_use", "id": answers.next()?.id, "name": call.name, "input": call.arguments}))
        }
        _ => None,
    };
    exchange.message.content.iter().filter_map(block).collect()
}

#[derive(Default)]
struct Stream {
    /// The server's block indexes, mapped to ours.
    blocks: HashMap<u64, usize>,
    stopped: bool,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let (delta, index) = (&event["delta"], event["index"].count());
        match (event["type"].text(), self.blocks.get(&index).copied()) {
            ("message_start", _) => {
                reply.message.response_id = event["message"]["id"].some_text().map(str::to_owned);
                read_usage(&event["message"]["usage"], &mut reply.message.usage);
            }
            ("content_block_start", _) => {
                self.blocks.extend(open(&event["content_block"], reply).map(|ours| (index, ours)))
            }
            ("content_block_delta", Some(block)) => match delta["type"].text() {
                "text_delta" => reply.append(block, delta["text"].text()),
                "thinking_delta" => reply.append(block, delta["thinking"].text()),
                "input_json_delta" => reply.append(block, delta["partial_json"].text()),
                "signature_delta" => reply.signature(block).get_or_insert_default().push_str(delta["signature"].text()),
                _ => {}
            },
            ("content_block_stop", Some(block)) => reply.close(block),
            ("message_delta", _) => {
                read_usage(&event["usage"], &mut reply.message.usage);
                reply.message.raw_stop_reason = delta["stop_reason"].some_text().map(Into::into);
                reply.message.stop_reason = stop_reason(delta)?;
            }
            ("message_stop", _) => self.stopped = true,
            _ => {}
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.stopped
    }
}

fn open(block: &Value, reply: &mut Reply) -> Option<usize> {
    let index = match block["type"].text() {
        "text" => reply.open_text(),
        "thinking" | "redacted_thinking" => reply.open_thinking(),
        "tool_use" => reply.open_call(block["id"].text(), block["name"].text()),
        _ => return None,
    };
    reply.append(index, block["text"].some_text().unwrap_or(block["thinking"].text()));
    *reply.signature(index) = block["signature"].some_text().or(block["data"].some_text()).map(str::to_owned);
    match &mut reply.message.content[index] {
        Block::Thinking { thinking, redacted, .. } if block["type"] == "redacted_thinking" => {
            (*thinking, *redacted) = ("[Reasoning redacted]".into(), true);
        }
        // Some gateways send the whole input here, and no fragments.
        Block::ToolCall(call) if block["input"].is_object() => call.arguments = block["input"].clone(),
        _ => {}
    }
    Some(index)
}

fn stop_reason(delta: &Value) -> Result<StopReason, ModelError> {
    match delta["stop_reason"].text() {
        "" | "end_turn" | "stop_sequence" | "pause_turn" | "tool_use" => Ok(StopReason::Stop),
        "max_tokens" => Ok(StopReason::Length),
        "model_context_window_exceeded" => Err(ModelError::new(ErrorKind::Overflow, "the context window was exceeded")),
        "schema_enforcement_failed" => Err(ModelError::transient("the model could not follow a tool's schema")),
        other => {
            let why = delta["stop_details"]["explanation"].some_text().map(|why| format!(": {why}"));
            Err(ModelError::fatal(format!("the model stopped with \"{other}\"{}", why.unwrap_or_default())))
        }
    }
}

/// Counts are running totals, so those that are present replace ours.
fn read_usage(counts: &Value, usage: &mut Usage) {
    for (name, count) in [
        ("input_tokens", &mut usage.input),
        ("output_tokens", &mut usage.output),
        ("cache_read_input_tokens", &mut usage.cache_read),
        ("cache_creation_input_tokens", &mut usage.cache_write),
    ] {
        *count = counts[name].as_u64().unwrap_or(*count);
    }
    let hour = counts["cache_creation"]["ephemeral_1h_input_tokens"].as_u64().filter(|count| *count > 0);
    usage.cache_write_1h = hour.or(usage.cache_write_1h);
}
