//! Sends a request over HTTP and streams the reply.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::credentials::Access;
use crate::error::{ErrorKind, ModelError};
use crate::http::{Http, causes};
use crate::message::Message;
use crate::model::{Api, Model, ThinkingLevel};
use crate::pace::Pace;
use crate::registry::SharedRegistry;
use crate::reply::Reply;
use crate::sse::SseParser;
use crate::wire::{self, Decoder, Format, RequestBuffer};

const MAX_ERROR_BODY: usize = 64 << 10;
/// How long to wait for the end of a finished stream, which lets its connection be used again.
const LINGER: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object.
    pub parameters: Value,
}

pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub messages: &'a [Arc<Message>],
    pub tools: &'a [ToolSpec],
    /// A level that the model has.
    pub thinking: ThinkingLevel,
    /// The user's own figure, for the APIs that take a number of tokens rather than a level.
    pub thinking_budget: Option<u64>,
    pub session_id: &'a str,
    /// An estimate, used to keep the output cap inside the window.
    pub prompt_tokens: u64,
    /// Whether to ask for the provider's long cache tier.
    pub long_cache: bool,
}

impl Request<'_> {
    pub(crate) fn output_cap(&self) -> u64 {
        self.model.output_cap(self.prompt_tokens)
    }

    pub(crate) fn budget(&self) -> u64 {
        self.thinking_budget.unwrap_or(self.thinking.budget())
    }

    pub(crate) fn cache_key(&self) -> &str {
        &self.session_id[..self.session_id.floor_char_boundary(64)]
    }
}

#[async_trait]
pub trait Provider: Send + Sync {
    /// Makes one attempt. Drop the future to abort it; `reply` keeps what had arrived.
    async fn stream(
        &self,
        request: &Request<'_>,
        buffer: &mut RequestBuffer,
        reply: &mut Reply<'_>,
    ) -> Result<(), ModelError>;
}

pub struct Client {
    pub registry: SharedRegistry,
    pub http: Arc<Http>,
    /// There is no deadline for a whole request, since a model may think silently for minutes.
    pub idle_timeout: Duration,
}

#[async_trait]
impl Provider for Client {
    async fn stream(
        &self,
        request: &Request<'_>,
        buffer: &mut RequestBuffer,
        reply: &mut Reply<'_>,
    ) -> Result<(), ModelError> {
        let model = request.model;
        let api = Api::named(&model.api).ok_or_else(|| unsupported_api(model))?;
        let format = wire::format(api);
        let access = self.registry.current().access(model).await?;
        let mut url = Url::parse(&format.url(access.base_url.trim_end_matches('/'), request)).map_err(|error| {
            ModelError::fatal(format!("\"{}\" is not a URL ({error}). Fix baseUrl in models.json.", access.base_url))
        })?;
        let mut parameters = format.parameters(request);
        if let Some(azure) = &access.azure {
            url.query_pairs_mut().append_pair("api-version", &azure.api_version);
            parameters["model"] = azure.deployment.as_str().into();
        }

        let origin = url.origin().ascii_serialization();
        let sending = (self.http.client(&url).map_err(ModelError::fatal)?.post(url))
            .headers(headers(format, request, &access)?)
            .body(buffer.encode(api, request, &parameters))
            .send();
        let outcome = match self.unless_idle(sending).await {
            Ok(response) if response.status().is_success() => {
                self.read(response, &mut *format.decoder(model), reply).await
            }
            Ok(response) => Err(self.refusal(response).await),
            Err(error) => Err(ModelError { message: format!("cannot reach {origin}: {error}"), ..error }),
        };
        outcome.map_err(|error| access.explain(error, model))
    }
}

fn unsupported_api(model: &Model) -> ModelError {
    ModelError::fatal(format!(
        "{} uses the API \"{}\", which pihost does not speak. It speaks anthropic-messages, openai-completions, \
         openai-responses and google-generative-ai.",
        model.reference(),
        model.api
    ))
}

impl Client {
    async fn unless_idle<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, ModelError> {
        match tokio::time::timeout(self.idle_timeout, step).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => {
                let message = causes(&error.without_url());
                let kind = if message.contains("certificate") { ErrorKind::Final } else { ErrorKind::Transient };
                Err(ModelError::new(kind, message))
            }
            Err(_) => Err(ModelError::transient(format!("the server was silent for {:?}", self.idle_timeout))),
        }
    }

    async fn refusal(&self, mut response: Response) -> ModelError {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BODY
            && let Ok(Some(chunk)) = self.unless_idle(response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        if let Some(target) = response.headers().get("location").filter(|_| response.status().is_redirection()) {
            body = format!("redirected to {target:?}, which pihost does not follow. Set baseUrl to the final address.")
                .into();
        }
        ModelError::from_response(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body))
    }

    async fn read(
        &self,
        mut response: Response,
        decoder: &mut dyn Decoder,
        reply: &mut Reply<'_>,
    ) -> Result<(), ModelError> {
        let (mut parser, mut pace, mut over) = (SseParser::default(), Pace::default(), false);
        while !over {
            pace.note_wait();
            let chunk = match self.unless_idle(response.chunk()).await {
                Ok(chunk) => chunk,
                Err(error) => return Err(ModelError::transient(format!("the reply was cut off: {error}"))),
            };
            let mut deliver = |_: &[u8], data: &[u8]| {
                pace.count_event();
                if data == b"[DONE]" {
                    over = true;
                } else if !over {
                    decode(data, decoder, reply)?;
                    over = decoder.is_over();
                }
                Ok(())
            };
            match chunk {
                Some(bytes) => parser.feed(&bytes, &mut deliver)?,
                None => {
                    parser.finish(&mut deliver)?;
                    break;
                }
            }
        }
        drop(pace);
        if !decoder.is_complete() {
            return Err(ModelError::transient("the reply was cut off: the stream ended before the model had finished"));
        }
        decoder.finish(reply);
        if over {
            // Whatever this gives, the reply is already whole.
            let _ = tokio::time::timeout(LINGER, response.chunk()).await;
        }
        Ok(())
    }
}

fn decode(data: &[u8], decoder: &mut dyn Decoder, reply: &mut Reply) -> Result<(), ModelError> {
    let event: Value = serde_json::from_slice(data).map_err(|error| {
        ModelError::transient(format!("the reply was cut off or garbled: an event is not JSON ({error})"))
    })?;
    if event["error"].is_null() { decoder.event(&event, reply) } else { Err(ModelError::from_event(&event)) }
}

fn headers(format: &dyn Format, request: &Request, access: &Access) -> Result<HeaderMap, ModelError> {
    let mut pairs = vec![("content-type", "application/json".to_owned())];
    pairs.extend(format.headers(request));
    pairs.extend(affinity_headers(request.model).iter().map(|name| (*name, request.cache_key().to_owned())));
    pairs.extend(access.key_headers(format.key_header()));

    let mut headers = HeaderMap::new();
    for (name, value) in
        pairs.into_iter().chain(access.headers.iter().map(|(name, value)| (name.as_str(), value.clone())))
    {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(ModelError::fatal(format!(
                "the {name:?} header for {} holds a line break or another character that HTTP forbids. Check the key, \
                 and the provider's headers in models.json.",
                request.model.provider
            )));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}

/// Headers that send a session to the server that holds its cache.
fn affinity_headers(model: &Model) -> &'static [&'static str] {
    let is_responses = model.api == "openai-responses";
    match (model.provider.as_str(), model.option("sessionAffinityFormat")) {
        ("opencode" | "opencode-go", _) => &["x-opencode-session"],
        ("mistral", _) => &["x-affinity"],
        _ if !is_responses && !model.has("sendSessionAffinityHeaders") => &[],
        ("openrouter", None) | (_, Some("openrouter")) => &["x-session-id"],
        (_, Some("openai-nosession")) if is_responses => &["x-client-request-id"],
        _ if is_responses => &["session-id", "x-client-request-id"],
        _ if model.api == "anthropic-messages" => &["x-session-affinity"],
        (_, Some("openai-nosession")) => &["x-client-request-id", "x-session-affinity"],
        _ => &["session_id", "x-client-request-id", "x-session-affinity"],
    }
}
