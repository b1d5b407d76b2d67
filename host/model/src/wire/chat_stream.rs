//! Reads a Chat Completions stream.

use serde_json::{Value, json};

use super::{Decoder, Lenient};
use crate::error::{ErrorKind, ModelError};
use crate::message::{Block, StopReason};
use crate::model::Model;
use crate::reply::Reply;

/// In order of preference: some servers send the same text under two of them.
pub(super) const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub(super) struct Stream {
    calls: Vec<OpenCall>,
    reasoning_field: Option<&'static str>,
    /// This server sends `reasoning`, but wants it back as `reasoning_content`.
    renames_reasoning: bool,
    details: Vec<Value>,
    opaque: Option<String>,
    finished: bool,
}

struct OpenCall {
    index: Option<u64>,
    id: String,
    block: usize,
}

impl Decoder for Stream {
    fn event(&mut self, chunk: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        if reply.message.response_id.is_none() {
            reply.message.response_id = chunk["id"].some_text().map(str::to_owned);
        }
        let choice = &chunk["choices"][0];
        self.read_delta(&choice["delta"], reply);
        if let Some(usage) = [&chunk["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            read_usage(usage, reply);
        }
        if let Some(reason) = choice["finish_reason"].some_text() {
            reply.message.raw_stop_reason = Some(reason.into());
            reply.message.stop_reason = stop_reason(reason)?;
            self.finished = true;
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        self.finished
    }

    fn is_over(&self) -> bool {
        false
    }

    fn finish(&mut self, reply: &mut Reply) {
        let signature = match (&self.opaque, self.reasoning_field) {
            _ if !self.details.is_empty() => json!(self.details).to_string(),
            (Some(opaque), field) => json!({"field": field, "reasoning_opaque": opaque}).to_string(),
            (None, Some(field)) => field.into(),
            (None, None) => return,
        };
        let first = reply.message.content.iter().position(|block| matches!(block, Block::Thinking { .. }));
        let block = first.unwrap_or_else(|| reply.open_thinking());
        *reply.signature(block) = Some(signature);
    }
}

impl Stream {
    pub fn new(model: &Model) -> Self {
        let finished = model.lacks("supportsFinishReason");
        Self { finished, renames_reasoning: model.provider == "opencode-go", ..Self::default() }
    }

    fn read_delta(&mut self, delta: &Value, reply: &mut Reply) {
        if let Some((field, thought)) =
            REASONING_FIELDS.iter().find_map(|field| Some((*field, delta[field].some_text()?)))
        {
            self.reasoning_field = Some(if self.renames_reasoning { REASONING_FIELDS[0] } else { field });
            think(thought, reply);
        }
        delta["reasoning_details"].items().iter().for_each(|detail| self.add_detail(detail));
        if let Some(opaque) = delta["reasoning_opaque"].some_text() {
            self.opaque = Some(opaque.into());
        }
        say(delta["content"].text(), reply);
        say(delta["refusal"].text(), reply);
        for part in delta["content"].items() {
            part["thinking"].items().iter().for_each(|piece| think(piece["text"].text(), reply));
            say(part["text"].text(), reply);
        }
        delta["tool_calls"].items().iter().for_each(|fragment| self.add_to_call(fragment, reply));
    }

    fn add_to_call(&mut self, fragment: &Value, reply: &mut Reply) {
        let (index, id, function) = (fragment["index"].as_u64(), fragment["id"].text(), &fragment["function"]);
        // A new id with a name starts a new call, even where a server numbers them all zero.
        let names_another = |call: &OpenCall| {
            !id.is_empty()
                && !call.id.is_empty()
                && call.id != id
                && (index.is_none() || function["name"].some_text().is_some())
        };
        let known = self.calls.iter().rfind(|call| (index.is_none() || call.index == index) && !names_another(call));
        let block = known.map(|call| call.block).unwrap_or_else(|| {
            reply.close_prose();
            let block = reply.open_call(id, function["name"].text());
            self.calls.push(OpenCall { index, id: id.into(), block });
            block
        });
        if let Some(call) = reply.call(block).filter(|call| call.name.is_empty()) {
            call.name = function["name"].text().into();
        }
        match &function["arguments"] {
            whole @ Value::Object(_) => reply.append(block, &whole.to_string()),
            piece => reply.append(block, piece.text()),
        }
        if let Some(extra) = fragment.get("extra_content").filter(|extra| extra.is_object()) {
            *reply.signature(block) = Some(extra.to_string());
        }
    }

    /// Pieces of one text or summary are joined; its signature comes last, with no text.
    fn add_detail(&mut self, detail: &Value) {
        let Some(fields) = detail.as_object() else { return };
        let continued = self.details.last_mut().filter(|last| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail["type"] != "reasoning.encrypted"
        });
        let Some(last) = continued else { return self.details.push(detail.clone()) };
        for (name, value) in fields {
            match (name.as_str(), &mut last[name]) {
                ("text" | "summary", Value::String(so_far)) => so_far.push_str(value.text()),
                (_, slot) if !value.is_null() && value != "" => *slot = value.clone(),
                _ => {}
            }
        }
    }
}

fn say(text: &str, reply: &mut Reply) {
    if !text.is_empty() {
        let block = reply.current_text();
        reply.append(block, text);
    }
}

fn think(text: &str, reply: &mut Reply) {
    if !text.is_empty() {
        let block = reply.current_thinking();
        reply.append(block, text);
    }
}

fn stop_reason(reason: &str) -> Result<StopReason, ModelError> {
    let stopped = |kind| Err(ModelError::new(kind, format!("the model stopped with \"{reason}\"")));
    match reason {
        "stop" | "end" | "tool_calls" | "function_call" => Ok(StopReason::Stop),
        "length" | "model_length" => Ok(StopReason::Length),
        "model_context_window_exceeded" => stopped(ErrorKind::Overflow),
        "error" | "network_error" => stopped(ErrorKind::Transient),
        _ => stopped(ErrorKind::Final),
    }
}

fn read_usage(counts: &Value, reply: &mut Reply) {
    let (usage, details) = (&mut reply.message.usage, &counts["prompt_tokens_details"]);
    let (prompt, completion) = (counts["prompt_tokens"].count(), counts["completion_tokens"].count());
    let cached = [&details["cached_tokens"], &counts["prompt_cache_hit_tokens"], &counts["cached_tokens"]];
    usage.cache_read = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
    usage.cache_write = details["cache_write_tokens"].count();
    usage.input = prompt.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    usage.reasoning = counts["completion_tokens_details"]["reasoning_tokens"].as_u64().filter(|count| *count > 0);
    // xAI counts reasoning outside `completion_tokens`, which shows in its total.
    usage.output = completion.max(counts["total_tokens"].count().saturating_sub(prompt));
    let upstream = counts["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| counts["is_byok"] == true);
    reply.billed = counts["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0));
}
