//! Google Gemini.

use serde_json::{Value, json};

use super::{Decoder, Format, Lenient, List, Place, is_blank};
use crate::client::{Request, ToolSpec};
use crate::error::ModelError;
use crate::history::{Answer, Exchange, Image, Part, Turn};
use crate::message::{Block, StopReason};
use crate::model::{Model, ThinkingLevel};
use crate::reply::Reply;

/// Gemini 3 refuses a step whose first call is unsigned, as another model's are, unless it carries this.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

/// Gemini 3 and later: calls have ids, results may hold images, and thinking is set by level.
fn is_modern(model: &Model) -> bool {
    model.flag("requiresToolCallId").unwrap_or(!model.id.contains("gemini-2") && !model.id.contains("gemini-1"))
}

impl Format for Gemini {
    fn url(&self, base: &str, request: &Request) -> String {
        format!("{base}/models/{}:streamGenerateContent?alt=sse", request.model.id)
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn list_name(&self) -> &'static str {
        "contents"
    }

    fn turn(&self, turn: &Turn, _: Place, request: &Request, list: &mut List) {
        let modern = is_modern(request.model);
        let mut content = |role: &str, parts: Vec<Value>| {
            if !parts.is_empty() {
                list.push(json!({"role": role, "parts": parts}));
            }
        };
        match turn {
            Turn::User(parts) => content("user", parts.iter().map(part).collect()),
            Turn::Assistant(exchange) => {
                content("model", reply_parts(exchange, modern));
                content("user", exchange.answers.iter().map(|answer| result(answer, modern)).collect());
                if !modern {
                    content("user", exchange.answers.iter().flat_map(|answer| &answer.images).map(image).collect());
                }
            }
        }
    }

    fn parameters(&self, request: &Request) -> Value {
        let mut body = json!({"generationConfig": {"maxOutputTokens": request.output_cap()}});
        if request.model.reasoning {
            body["generationConfig"]["thinkingConfig"] = thinking(request);
        }
        if !is_blank(request.system) {
            body["systemInstruction"] = json!({"parts": [{"text": request.system}]});
        }
        if !request.tools.is_empty() {
            let declarations = request.tools.iter().map(|ToolSpec { name, description, parameters }| {
                json!({"name": name, "description": description, "parametersJsonSchema": parameters})
            });
            body["tools"] = json!([{"functionDeclarations": declarations.collect::<Value>()}]);
        }
        body
    }

    fn decoder(&self, _: &Model) -> Box<dyn Decoder> {
        Box::<Stream>::default()
    }
}

fn thinking(request: &Request) -> Value {
    let (model, level) = (request.model, request.thinking);
    let shown = level != ThinkingLevel::Off;
    if model.option("thinkingConfig").map_or_else(|| is_modern(model), |style| style == "level") {
        let name = model.effort(level).or(model.effort(model.clamp_thinking(ThinkingLevel::Minimal))).unwrap_or("low");
        return json!({"includeThoughts": shown, "thinkingLevel": name.to_uppercase()});
    }
    let pro = model.id.contains("pro");
    let budget = match level {
        ThinkingLevel::Off if !pro => 0,
        ThinkingLevel::Minimal if model.id.contains("lite") => 512,
        ThinkingLevel::Off | ThinkingLevel::Minimal => 128,
        ThinkingLevel::Low | ThinkingLevel::Medium => level.budget(),
        _ if pro => 32_768,
        _ => 24_576,
    };
    json!({"includeThoughts": shown, "thinkingBudget": request.thinking_budget.unwrap_or(budget)})
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.mime_type, "data": image.data}})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"text": text}),
        Part::Image(picture) => image(picture),
    }
}

fn result(answer: &Answer, modern: bool) -> Value {
    let outcome = if answer.is_error { "error" } else { "output" };
    let mut response = json!({"name": answer.call.name, "response": {outcome: answer.text}});
    if modern {
        response["id"] = json!(answer.id);
        if !answer.images.is_empty() {
            response["parts"] = answer.images.iter().map(image).collect();
        }
    }
    json!({"functionResponse": response})
}

fn reply_parts(exchange: &Exchange, modern: bool) -> Vec<Value> {
    let mut answers = exchange.answers.iter().enumerate();
    let own = |signature: &Option<String>| signature.clone().filter(|signature| exchange.own && !signature.is_empty());
    let part = |block: &Block| {
        let (mut part, signature) = match block {
            Block::Text { text, signature } => (json!({"text": text}), own(signature)),
            Block::Thinking { thinking, signature, .. } if exchange.own => {
                (json!({"thought": true, "text": thinking}), own(signature))
            }
            Block::ToolCall(call) => {
                let (position, answer) = answers.next()?;
                let mut function = json!({"name": call.name, "args": call.arguments});
                if modern {
                    function["id"] = json!(answer.id);
                }
                let stand_in = (modern && position == 0).then(|| UNSIGNED.to_owned());
                (json!({"functionCall": function}), own(&call.signature).or(stand_in))
            }
            _ => return None,
        };
        match signature {
            Some(signature) => part["thoughtSignature"] = signature.into(),
            None if part["text"].as_str().is_some_and(is_blank) => return None,
            None => {}
        }
        Some(part)
    };
    exchange.message.content.iter().filter_map(part).collect()
}

#[derive(Default)]
struct Stream {
    finished: bool,
}

impl Decoder for Stream {
    fn event(&mut self, chunk: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        if let Some(reason) = chunk["promptFeedback"]["blockReason"].some_text() {
            return Err(ModelError::fatal(format!("the prompt was blocked as \"{reason}\"")));
        }
        if let Some(id) = chunk["responseId"].some_text() {
            reply.message.response_id = Some(id.into());
        }
        let candidate = &chunk["candidates"][0];
        candidate["content"]["parts"].items().iter().for_each(|part| read_part(part, reply));
        if let Some(counts) = chunk.get("usageMetadata") {
            let usage = &mut reply.message.usage;
            usage.cache_read = counts["cachedContentTokenCount"].count();
            usage.input = counts["promptTokenCount"].count().saturating_sub(usage.cache_read);
            usage.reasoning = counts["thoughtsTokenCount"].as_u64();
            usage.output = counts["candidatesTokenCount"].count().saturating_add(usage.reasoning.unwrap_or(0));
        }
        reply.message.raw_stop_reason = candidate["finishReason"].some_text().map(Into::into);
        reply.message.stop_reason = match candidate["finishReason"].text() {
            "" => return Ok(()),
            "STOP" => StopReason::Stop,
            "MAX_TOKENS" | "CONTINUATION" => StopReason::Length,
            "MALFORMED_RESPONSE" => return Err(ModelError::transient("the model's response was malformed")),
            other => return Err(ModelError::fatal(format!("the model stopped with \"{other}\""))),
        };
        self.finished = true;
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.finished
    }

    fn is_over(&self) -> bool {
        false
    }
}

fn read_part(part: &Value, reply: &mut Reply) {
    let (signature, call) = (part["thoughtSignature"].some_text(), &part["functionCall"]);
    let block = if call.is_object() {
        reply.close_prose();
        let block = reply.open_call(call["id"].text(), call["name"].text());
        reply.append(block, &call["args"].to_string());
        block
    } else if part["text"].some_text().is_some() || signature.is_some() {
        let block = if part["thought"] == true { reply.current_thinking() } else { reply.current_text() };
        reply.append(block, part["text"].text());
        block
    } else {
        return;
    };
    if let Some(signature) = signature {
        *reply.signature(block) = Some(signature.into());
    }
    if call.is_object() {
        reply.close(block);
    }
}
