//! The hub's HTTP interface.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

use super::agents::Pulse;
use super::messages::Addressing;
use super::refusal::{Refusal, Result};
use super::{Hub, KEY_HEADER, PATIENCE};
use crate::identity::{is_keyed, session_of};
use crate::message::{Letter, MAX_BODY_BYTES, MAX_TEXT_BYTES, from_json};
use crate::peer::{Card, check_name};
use crate::settings::USUAL_POOL;

const USUAL_WAIT: Duration = Duration::from_secs(30);
/// A client that is still sending would miss a refusal, so this much is read and dropped first.
const MAX_DISCARDED_BYTES: usize = 64 << 20;
const OK: &str = r#"{"ok":true}"#;

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// One connection.
pub(super) struct Door {
    pub hub: Arc<Hub>,
    pub hang_up: CancellationToken,
    /// It came past the limit on connections.
    pub is_full: bool,
}

/// One request.
struct Call<'a> {
    door: &'a Door,
    head: Parts,
    query: HashMap<String, String>,
    body: Vec<u8>,
}

fn respond(body: UnsyncBoxBody<Bytes, Infallible>, headers: &[(&'static str, &'static str)]) -> Response {
    let mut response = Response::new(body);
    headers.iter().for_each(|(name, value)| _ = response.headers_mut().insert(*name, HeaderValue::from_static(value)));
    response
}

fn json_response(body: String) -> Response {
    respond(Full::from(body).boxed_unsync(), &[("content-type", "application/json")])
}

fn parse<T: DeserializeOwned>(body: &Value) -> Result<T> {
    // Serde's own message may quote the body, which could be a megabyte long.
    T::deserialize(body).map_err(|error| Refusal::invalid(error.to_string().chars().take(200).collect::<String>()))
}

fn text<'a>(body: &'a Value, field: &str) -> Result<&'a str> {
    body[field].as_str().ok_or_else(|| Refusal::invalid(format!("{field} must be a string")))
}

fn project_in(body: &Value) -> Option<&str> {
    body["project"].as_str().filter(|project| !project.is_empty())
}

async fn read(mut body: Incoming, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await.filter(|_| length < MAX_DISCARDED_BYTES) {
        let data = frame.map_err(Refusal::invalid)?.into_data().unwrap_or_default();
        length += data.len();
        if length <= limit {
            bytes.extend_from_slice(&data);
        }
    }
    if length > limit { Err(Refusal::too_large(limit)) } else { Ok(bytes) }
}

impl Door {
    pub async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        Ok(self.admit(request).await.unwrap_or_else(|refusal| {
            let status = StatusCode::from_u16(refusal.status).unwrap_or_default();
            let mut response = json_response(refusal.body().to_string());
            *response.status_mut() = status;
            if status == StatusCode::UNAUTHORIZED {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="coms-net""#));
            }
            response
        }))
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<Response> {
        let (head, body) = request.into_parts();
        let credentials = head.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let is_signed_in = credentials.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && token.trim().as_bytes().ct_eq(self.hub.token.as_bytes()).into()
        });
        let body = timeout(PATIENCE, read(body, if is_signed_in { MAX_BODY_BYTES } else { 0 })).await;
        if self.is_full {
            return Err(Refusal::new(503, "too_many_connections"));
        }
        let Some(path) = head.uri.path().strip_prefix("/v1/") else {
            if (head.method.as_str(), head.uri.path()) != ("GET", "/health") {
                return Err(Refusal::new(404, "not_found"));
            }
            let (server_id, started_at) = (&self.hub.state.lock().server_id, &self.hub.started_at);
            return Ok(json_response(
                json!({"ok": true, "version": 1, "server_id": server_id, "started_at": started_at}).to_string(),
            ));
        };
        if !is_signed_in {
            return Err(Refusal::new(401, "unauthorized"));
        }
        let body = body.or(Err(Refusal::new(408, "request_timeout")))??;
        let segments = path.split('/').map(|segment| percent_decode_str(segment).decode_utf8().map(String::from));
        let segments: Vec<_> = segments.collect::<Result<_, _>>().or(Err(Refusal::new(400, "invalid_url")))?;
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query = query.into_owned().filter(|(_, value)| !value.is_empty()).collect();
        Call { door: self, head, query, body }.route(&segments.iter().map(String::as_str).collect::<Vec<_>>()).await
    }
}

impl Call<'_> {
    fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    fn json(&self) -> Result<Value> {
        let body: Value = from_json(&self.body).ok_or(Refusal::new(400, "invalid_json"))?;
        if body.is_object() { Ok(body) } else { Err(Refusal::invalid("the body must be an object")) }
    }

    /// A pihost agent's session id is the digest of its key, so nobody else can act as it.
    fn as_agent<'a>(&self, session: &'a str) -> Result<&'a str> {
        let key = || self.head.headers.get(KEY_HEADER).and_then(|key| key.to_str().ok());
        if is_keyed(session) && key().is_none_or(|key| session_of(key) != session) {
            return Err(Refusal::new(403, "not_owner"));
        }
        Ok(session)
    }

    async fn route(&self, path: &[&str]) -> Result<Response> {
        let (state, project) = (&self.door.hub.state, self.param("project").unwrap_or(USUAL_POOL));
        let done = |()| OK.to_owned();
        Ok(json_response(match (self.head.method.as_str(), path) {
            ("GET", ["events"]) => return self.events(project),
            ("GET", ["agents"]) => state.lock().list(project, self.param("include_explicit") == Some("true")),
            ("POST", ["agents", "register"]) => self.register()?.to_string(),
            ("POST", ["agents", session, "heartbeat"]) => self.heartbeat(self.as_agent(session)?).map(done)?,
            ("DELETE", ["agents", session]) => {
                state.lock().remove(project, self.as_agent(session)?, "shutdown").map(done)?
            }
            ("POST", ["messages"]) => self.send()?.to_string(),
            ("GET", ["messages", id]) => self.view(id)?.to_string(),
            ("GET", ["messages", id, "await"]) => self.wait(id).await?.to_string(),
            ("POST", ["messages", id, "response"]) => self.answer(id).map(done)?,
            ("POST", ["messages", id, "claim"]) => self.claim(id).map(done)?,
            (
                _,
                ["agents", _]
                | ["agents", _, "heartbeat"]
                | ["messages", _]
                | ["messages", _, "await" | "response" | "claim"],
            ) => {
                return Err(Refusal::new(405, "method_not_allowed"));
            }
            _ => return Err(Refusal::new(404, "not_found")),
        }))
    }

    fn register(&self) -> Result<Value> {
        let mut body = self.json()?;
        body["project"] =
            Some(text(&body, "project")?).filter(|project| !project.is_empty()).unwrap_or(USUAL_POOL).into();
        let name = Some(text(&body, "name")?).filter(|name| !name.is_empty()).unwrap_or("agent");
        let (project, session) = (text(&body, "project")?, self.as_agent(text(&body, "session_id")?)?);
        let names = [("name", name), ("project", project), ("session id", session)];
        names.iter().try_for_each(|(what, name)| check_name(what, name)).map_err(Refusal::invalid)?;

        let mut state = self.door.hub.state.lock();
        let card = state.register(parse::<Card>(&body)?, body["instance"].as_str())?;
        let mut events = form_urlencoded::Serializer::for_suffix("/v1/events?".to_owned(), "/v1/events?".len());
        let sse_url = events.append_pair("project", project).append_pair("session_id", session).finish();
        let heartbeat = state.limits.heartbeat.as_millis() as u64;
        Ok(json!({"ok": true, "agent": card, "heartbeat_interval_ms": heartbeat, "sse_url": sse_url, "pihost": true}))
    }

    fn events(&self, project: &str) -> Result<Response> {
        /// Dropped with the connection.
        struct Reader(Arc<Hub>, String, String, u64);

        impl Drop for Reader {
            fn drop(&mut self) {
                self.0.state.lock().lose_stream(&self.1, &self.2, self.3);
            }
        }

        let session = self.as_agent(self.param("session_id").ok_or(Refusal::new(400, "missing_session_id"))?)?;
        let outlet = self.door.hub.state.lock().open_stream(project, session, self.door.hang_up.clone())?;
        let reader = Reader(self.door.hub.clone(), project.into(), session.into(), outlet.serial);
        let chunks = stream::poll_fn(move |context| {
            let _held = &reader;
            outlet.poll(context)
        });
        let headers = [
            ("content-type", "text/event-stream; charset=utf-8"),
            ("cache-control", "no-cache, no-transform"),
            ("x-accel-buffering", "no"),
        ];
        Ok(respond(StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk)))).boxed_unsync(), &headers))
    }

    fn heartbeat(&self, session: &str) -> Result<()> {
        let body = self.json()?;
        let (Card { context_used_pct, queue_depth, model, status, .. }, has) =
            (parse(&body)?, |field| !body[field].is_null());
        let pulse = Pulse {
            context_used_pct: has("context_used_pct").then_some(context_used_pct),
            queue_depth: has("queue_depth").then_some(queue_depth),
            model: Some(model).filter(|model| !model.is_empty()),
            status,
        };
        self.door.hub.state.lock().beat(project_in(&body).unwrap_or(USUAL_POOL), session, pulse)
    }

    fn send(&self) -> Result<Value> {
        let body = self.json()?;
        let (to, letter): (Addressing, Letter) = (parse(&body)?, parse(&body)?);
        self.as_agent(&to.sender_session)?;
        if letter.size() > MAX_TEXT_BYTES {
            return Err(Refusal::too_large(MAX_TEXT_BYTES));
        }
        self.door.hub.state.lock().post(project_in(&body).unwrap_or(USUAL_POOL), &to, letter)
    }

    fn view(&self, id: &str) -> Result<Value> {
        let (sender, view) =
            self.door.hub.state.lock().view(id, self.param("project"), self.param("sender_session"))?;
        self.as_agent(&sender)?;
        self.door.hub.state.lock().mark_told(id);
        Ok(view)
    }

    async fn wait(&self, id: &str) -> Result<Value> {
        let (view, state) = (self.view(id)?, &self.door.hub.state);
        let Some(ended) = state.lock().watch(id) else { return Ok(view) };
        let asked = self.param("timeout_ms").and_then(|limit| limit.parse::<f64>().ok());
        let asked = asked.map_or(USUAL_WAIT, |limit| Duration::from_millis(limit as u64));
        // A message that lives out its time is answered by its expiry.
        let timed_out = || json!({"msg_id": id, "status": "timeout", "response": null, "error": "timeout"});
        Ok(timeout(asked, ended).await.ok().and_then(Result::ok).unwrap_or_else(timed_out))
    }

    fn answer(&self, id: &str) -> Result<()> {
        let body = self.json()?;
        let responder = self.as_agent(text(&body, "responder_session")?)?;
        let reply = parse(&body)?;
        self.door.hub.state.lock().respond(id, project_in(&body), responder, reply)
    }

    fn claim(&self, id: &str) -> Result<()> {
        let body = self.json()?;
        let (responder, instance) = (self.as_agent(text(&body, "responder_session")?)?, text(&body, "instance")?);
        check_name("instance", instance).map_err(Refusal::invalid)?;
        self.door.hub.state.lock().claim(id, project_in(&body), responder, instance)
    }
}
