//! Requests for OpenAI Chat Completions and the many servers that imitate it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chat_stream::{REASONING_FIELDS, Stream};
use super::{Decoder, Format, List, Place, add_sampling, cache_mark, is_blank};
use crate::client::Request;
use crate::history::{Answer, Exchange, Image, Part, Turn};
use crate::message::Block;
use crate::model::{Model, ThinkingLevel};

/// Hosts whose quirks hold for any model on them, including those that users add themselves.
const TAKE_MAX_TOKENS: &[&str] = &["deepseek.com", "moonshot.", "together.", "nvidia.com", "z.ai", "chutes.ai"];
const REFUSE_EFFORT: &[&str] = &["api.x.ai", "z.ai", "moonshot.", "together.", "nvidia.com"];
const DIALECTS: &[(&str, &str)] =
    &[("openrouter.ai", "openrouter"), ("deepseek.com", "deepseek"), ("z.ai", "zai"), ("together.", "together")];

#[derive(PartialEq)]
pub(super) enum Chat {
    Standard,
    Mistral,
}

/// Typed, unlike the rest, because a long conversation is almost nothing else.
#[derive(Default, Serialize)]
struct ChatMessage<'a> {
    role: &'static str,
    content: Content<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(flatten)]
    reasoning: Map<String, Value>,
}

#[derive(Default, Serialize)]
#[serde(untagged)]
enum Content<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    r#type: &'static str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

impl<'a> ChatMessage<'a> {
    fn new(role: &'static str, content: Content<'a>) -> Self {
        Self { role, content, ..Self::default() }
    }

    fn marked_for_cache(mut self, request: &Request) -> Self {
        if !takes_cache_marks(request.model) {
            return self;
        }
        if let Content::Text(words) = &self.content {
            self.content = Content::Parts(vec![text(words)]);
        }
        if let Content::Parts(parts) = &mut self.content
            && let Some(last) = parts.iter_mut().rfind(|part| part["type"] == "text")
        {
            last["cache_control"] = cache_mark(request);
        }
        self
    }
}

fn takes_cache_marks(model: &Model) -> bool {
    model.option("cacheControlFormat") == Some("anthropic")
        || model.is_served_by(&["openrouter.ai"]) && model.id.starts_with("anthropic/")
}

impl Format for Chat {
    fn url(&self, base: &str, _: &Request) -> String {
        let version = if *self == Self::Mistral && !base.ends_with("/v1") { "/v1" } else { "" };
        format!("{base}{version}/chat/completions")
    }

    fn list_name(&self) -> &'static str {
        "messages"
    }

    fn open(&self, request: &Request, list: &mut List) {
        let model = request.model;
        let developer = model.flag("supportsDeveloperRole").unwrap_or_else(|| model.is_served_by(&["api.openai.com"]));
        let role = if developer && model.reasoning { "developer" } else { "system" };
        if !is_blank(request.system) {
            list.push(ChatMessage::new(role, Content::Text(request.system.into())).marked_for_cache(request));
        }
    }

    fn turn(&self, turn: &Turn, place: Place, request: &Request, list: &mut List) {
        let model = request.model;
        let mut messages = Vec::with_capacity(2);
        let user_says = |content, after_results: bool| {
            let needs_bridge =
                after_results && (*self == Self::Mistral || model.has("requiresAssistantAfterToolResult"));
            let bridge =
                needs_bridge.then(|| ChatMessage::new("assistant", Content::Text("I have the results.".into())));
            bridge.into_iter().chain([ChatMessage::new("user", content)])
        };
        match turn {
            Turn::User(parts) => messages.extend(user_says(user_content(parts), place.follows_results)),
            Turn::Assistant(exchange) => {
                messages.extend(self.reply(exchange, model));
                messages.extend(exchange.answers.iter().map(|answer| self.result(answer, model)));
                let images: Vec<Value> = exchange.answers.iter().flat_map(|answer| &answer.images).map(image).collect();
                if *self == Self::Standard && !images.is_empty() {
                    let parts = [text("The images from those tool results:")].into_iter().chain(images).collect();
                    messages.extend(user_says(Content::Parts(parts), true));
                }
            }
        }
        let last = messages.pop_if(|_| place.is_last).map(|last| last.marked_for_cache(request));
        messages.into_iter().chain(last).for_each(|message| list.push(message));
    }

    fn parameters(&self, request: &Request) -> Value {
        let (model, mistral) = (request.model, *self == Self::Mistral);
        let mut body = json!({"model": model.id, "stream": true});
        let usual = if mistral || model.is_served_by(TAKE_MAX_TOKENS) { "max_tokens" } else { "max_completion_tokens" };
        body[model.option("maxTokensField").unwrap_or(usual)] = request.output_cap().into();
        if !mistral && !model.lacks("supportsUsageInStreaming") {
            body["stream_options"] = json!({"include_usage": true});
        }
        if model.has("supportsStore") {
            body["store"] = false.into();
        }
        let keyed = model.option("promptCacheKeyMode").filter(|mode| *mode != "auto").map(|mode| mode == "enabled");
        if keyed.unwrap_or_else(|| mistral || model.is_served_by(&["api.openai.com"])) {
            body["prompt_cache_key"] = request.cache_key().into();
        }

        let mut tools: Vec<Value> =
            request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        if let Some(last) = tools.last_mut().filter(|_| takes_cache_marks(model)) {
            last["cache_control"] = cache_mark(request);
        }
        if !tools.is_empty() && model.has("zaiToolStream") {
            body["tool_stream"] = true.into();
        }
        if !tools.is_empty() || model.has("requiresToolsWithToolHistory") {
            body["tools"] = tools.into();
        }

        if model.reasoning {
            add_thinking(&mut body, request);
        }
        if let Some(routing) = model.compat.get("openRouterRouting") {
            body["provider"] = routing.clone();
        }
        if let Some(routing) = model.compat.get("vercelGatewayRouting") {
            body["providerOptions"] = json!({"gateway": routing});
        }
        if let Some(priority) = model.compat.get("vllmPriority") {
            body["priority"] = priority.clone();
        }
        add_sampling(&mut body, request);
        body
    }

    fn decoder(&self, model: &Model) -> Box<dyn Decoder> {
        Box::new(Stream::new(model))
    }
}

impl Chat {
    fn reply<'a>(&self, exchange: &'a Exchange, model: &Model) -> Option<ChatMessage<'a>> {
        let (mut said, mut thought, mut signature) = (Cow::Borrowed(""), String::new(), None);
        for block in &exchange.message.content {
            match block {
                Block::Text { text, .. } if is_blank(text) => {}
                Block::Text { text, .. } if said.is_empty() => said = text.into(),
                Block::Text { text, .. } => said.to_mut().push_str(text),
                Block::Thinking { thinking, signature: signed, .. } if exchange.own => {
                    thought.push_str(thinking);
                    signature = signature.or(signed.as_deref());
                }
                _ => {}
            }
        }
        if said.is_empty() && exchange.answers.is_empty() {
            return None;
        }

        let mut message = ChatMessage::new("assistant", Content::Null);
        if !thought.is_empty() && *self == Self::Mistral {
            let thinking = json!({"type": "thinking", "thinking": [text(&thought)]});
            message.content =
                Content::Parts([thinking].into_iter().chain((!said.is_empty()).then(|| text(&said))).collect());
        } else if !thought.is_empty() && model.has("requiresThinkingAsText") {
            message.content = Content::Text(format!("<thinking>\n{thought}\n</thinking>\n\n{said}").into());
        } else {
            if !said.is_empty() || model.has("requiresNonNullAssistantContent") {
                message.content = Content::Text(said);
            }
            message.reasoning = signature.map(|signature| replayed_reasoning(signature, thought)).unwrap_or_default();
        }
        let always = model.flag("requiresReasoningContentOnAssistantMessages");
        if model.reasoning && always.unwrap_or_else(|| model.is_served_by(&["deepseek.com"])) {
            message.reasoning.entry("reasoning_content").or_insert("".into());
        }
        message.tool_calls = exchange.answers.iter().map(|answer| call(answer, exchange.own)).collect();
        Some(message)
    }

    fn result<'a>(&self, answer: &'a Answer, model: &Model) -> ChatMessage<'a> {
        let content = if *self == Self::Mistral && !answer.images.is_empty() {
            Content::Parts([text(&answer.text)].into_iter().chain(answer.images.iter().map(image)).collect())
        } else {
            Content::Text(answer.text.as_ref().into())
        };
        let name = (*self == Self::Mistral || model.has("requiresToolResultName")).then_some(answer.call.name.as_str());
        ChatMessage { tool_call_id: Some(&answer.id), name, ..ChatMessage::new("tool", content) }
    }
}

fn call<'a>(answer: &'a Answer, own: bool) -> Call<'a> {
    let extra =
        answer.call.signature.as_deref().filter(|_| own).and_then(|json| serde_json::from_str::<Value>(json).ok());
    Call {
        id: &answer.id,
        r#type: "function",
        function: Function { name: &answer.call.name, arguments: answer.call.arguments.to_string() },
        extra_content: extra.filter(|extra| extra.get("google").is_some()),
    }
}

/// A signature here is the field that the reasoning came in, OpenRouter's details, or Copilot's opaque token.
fn replayed_reasoning(signature: &str, thought: String) -> Map<String, Value> {
    let mut fields = Map::new();
    let stored = serde_json::from_str(signature).unwrap_or_else(|_| json!({"field": signature}));
    if let Some(field) =
        stored["field"].as_str().filter(|field| REASONING_FIELDS.contains(field) && !thought.is_empty())
    {
        fields.insert(field.into(), thought.into());
    }
    if let Some(opaque) = stored.get("reasoning_opaque") {
        fields.insert("reasoning_opaque".into(), opaque.clone());
    }
    if stored.is_array() {
        fields.insert("reasoning_details".into(), stored);
    }
    fields
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": image.url()}})
}

fn user_content<'a>(parts: &'a [Part]) -> Content<'a> {
    let part = |part: &Part| match part {
        Part::Text(words) => text(words),
        Part::Image(picture) => image(picture),
    };
    match parts {
        [Part::Text(words)] => Content::Text(words.as_ref().into()),
        _ => Content::Parts(parts.iter().map(part).collect()),
    }
}

fn add_thinking(body: &mut Value, request: &Request) {
    let model = request.model;
    let (on, effort) = (request.thinking != ThinkingLevel::Off, model.effort(request.thinking));
    let budget = request.budget().min(request.output_cap().saturating_sub(1024));
    let switch = if on { "enabled" } else { "disabled" };
    let template = |option: &str| {
        let fill = |(name, value): (&String, &Value)| {
            let filled = match value["$var"].as_str() {
                Some("thinking.enabled") => on.into(),
                Some("thinking.effort") => effort?.into(),
                Some("thinking.budget") => on.then_some(budget)?.into(),
                _ => value.clone(),
            };
            Some((name.clone(), filled))
        };
        model
            .compat
            .get(option)
            .and_then(Value::as_object)
            .map(|fields| fields.iter().filter_map(fill).collect::<Value>())
    };

    let by_host = DIALECTS.iter().find(|(host, _)| model.is_served_by(&[host])).map(|(_, dialect)| *dialect);
    let dialect = model.option("thinkingFormat").or(by_host).unwrap_or("openai");
    let field = match dialect {
        "openrouter" => Some(("reasoning", json!({"effort": effort.unwrap_or("none")}))),
        "zai" if on => Some(("thinking", json!({"type": switch, "clear_thinking": false}))),
        "zai" | "deepseek" | "ant-ling" => Some(("thinking", json!({"type": switch}))),
        "together" => Some(("reasoning", json!({"enabled": on}))),
        "qwen" => Some(("enable_thinking", on.into())),
        "qwen-chat-template" => {
            Some(("chat_template_kwargs", json!({"enable_thinking": on, "preserve_thinking": true})))
        }
        "string-thinking" => Some(("thinking", effort.unwrap_or("none").into())),
        "chat-template" => template("chatTemplateKwargs").map(|values| ("chat_template_kwargs", values)),
        "baseten" => template("chatTemplateArgs").map(|values| ("chat_template_args", values)),
        _ => None,
    };
    if let Some((name, value)) = field {
        body[name] = value;
    }

    let budget_field = model
        .option("thinkingTokenBudgetField")
        .or(model.has("supportsThinkingTokenBudget").then_some("thinking_token_budget"));
    if let Some(name) = budget_field.filter(|_| on) {
        body[name] = budget.into();
    }
    let fits_dialect =
        dialect == "openai" || on && ["zai", "deepseek", "together", "qwen", "baseten"].contains(&dialect);
    let takes_effort = model.flag("supportsReasoningEffort").unwrap_or_else(|| !model.is_served_by(REFUSE_EFFORT));
    if let Some(effort) = effort.filter(|_| fits_dialect && takes_effort) {
        body["reasoning_effort"] = effort.into();
    }
}
