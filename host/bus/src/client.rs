//! A member's link to a hub, pihost's or Pi's.

use std::convert::Infallible;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use pihost_model::SseParser;
use pihost_model::http::causes;
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::desk::{Desk, Reception, Sent};
use crate::discovery::HubFiles;
use crate::hub::KEY_HEADER;
use crate::member::{Link, PATIENCE, Surroundings, Unsent};
use crate::message::{Answer, Event, Inbound, Letter, MAX_BODY_BYTES, Receipt, Reply, from_json};
use crate::peer::{Card, check_name, one_line};
use crate::settings::{TOKEN_VARIABLE, USUAL_POOL, variable};

const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
/// Three of the comments that a hub sends on an idle stream.
const SILENCE: Duration = Duration::from_secs(45);
/// The mark of a prompt whose peer has left a hub that will not say so.
const DESERTED: u64 = u64::MAX;
const QUICKEST_HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) struct HubLink {
    desk: Arc<Desk>,
    around: Surroundings,
    starts_hub: bool,
    /// The hub that was last found.
    address: Mutex<Option<Arc<Address>>>,
    /// Whether it knows pihost's additions to the protocol.
    is_pihost: AtomicBool,
    hub_started_at: Mutex<Option<Instant>>,
}

struct Address {
    url: Url,
    token: String,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the hub refused the token. Give the right one in {TOKEN_VARIABLE}")]
    Unauthorized,
    #[error("the hub refused it: {}", one_line(&format!("{code} {}", Some(details).filter(|details| !details.is_null()).map(Value::to_string).unwrap_or_default())).trim_end())]
    Refused { code: String, details: Value },
    /// The request was not acted on.
    #[error("cannot reach the hub: {0}")]
    Unreachable(String),
    /// The request may have been acted on.
    #[error("the hub did not answer: {0}")]
    Cut(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        (if error.is_connect() { Self::Unreachable } else { Self::Cut })(causes(&error.without_url()))
    }
}

impl HubLink {
    pub fn new(desk: Arc<Desk>, around: Surroundings, starts_hub: bool) -> Result<Self> {
        around.server.iter().try_for_each(|url| parse_url(url).map(drop))?;
        let (address, is_pihost, hub_started_at) = Default::default();
        Ok(Self { desk, around, starts_hub, address, is_pihost, hub_started_at })
    }

    /// Reads the files again each time, since a restarted hub has a new port and token.
    fn locate(&self, pool: &str) -> Result<Address> {
        let (Surroundings { home, server, token, .. }, mut lacks_token) = (&self.around, false);
        let chosen = server.as_deref().map(parse_url).transpose()?;
        if let (Some(url), Some(token)) = (&chosen, token) {
            return Ok(Address { url: url.clone(), token: token.clone() });
        }
        for files in [pool, USUAL_POOL].map(|pool| HubFiles::of(home, pool)) {
            let announced = files.live().and_then(|hub| parse_url(&hub.local_url).ok());
            // A hub's secret goes to that hub alone.
            let Some(url) = announced.filter(|url| chosen.as_ref().is_none_or(|chosen| chosen == url)) else {
                continue;
            };
            // One that was restarted by hand with its old token has no file for it.
            let last = || self.address.lock().as_ref().filter(|last| last.url == url).map(|last| last.token.clone());
            match token.clone().or_else(|| files.token()).or_else(last) {
                Some(token) => return Ok(Address { url, token }),
                None => lacks_token = true,
            }
        }
        if self.starts_hub && chosen.is_none() {
            self.start_hub(pool).context("cannot start a hub")?;
            bail!("starting a hub");
        }
        ensure!(chosen.is_none() && !lacks_token, "the hub needs a token. Give it in {TOKEN_VARIABLE}");
        bail!("no hub is running. Start one with `pihost hub`, or give --server-url")
    }

    /// Several members may do this at once. All the hubs but one then end.
    fn start_hub(&self, pool: &str) -> std::io::Result<()> {
        let mut started = self.hub_started_at.lock();
        if started.is_some_and(|started| started.elapsed() < Duration::from_secs(1)) {
            return Ok(());
        }
        *started = Some(Instant::now());
        let is_setting =
            |name: &str| name.starts_with("PI_COMS_NET_") && !["HOST", "PORT"].iter().any(|end| name.ends_with(end));
        let settings = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting));
        let mut hub = tokio::process::Command::new(std::env::current_exe()?);
        hub.args(["hub", &format!("--project={pool}"), "--until-idle"]).current_dir("/");
        hub.env_clear().envs(settings).env("HOME", &self.around.home);
        hub.envs(self.around.token.iter().map(|token| (TOKEN_VARIABLE, token)));
        hub.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
    }

    fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> Result<RequestBuilder, Failure> {
        let address = self.address.lock().clone().ok_or_else(|| Failure::Unreachable("none has been found".into()))?;
        let mut url = address.url.clone();
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut segments| _ = segments.pop_if_empty().push("v1").extend(path));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let client = self.around.http.client(&url).map_err(Failure::Unreachable)?;
        Ok(client.request(method, url).bearer_auth(&address.token).header(KEY_HEADER, &self.desk.identity.key))
    }

    async fn post(&self, path: &[&str], mut body: Value) -> Result<Value, Failure> {
        body["project"] = self.desk.card().project.into();
        let request = self.request(Method::POST, path, &[])?.header("content-type", "application/json");
        finish(request.body(body.to_string())).await
    }

    /// Whether the hub took a request about a message. An error is one that could pass.
    async fn about(&self, inbound: &Inbound, what: &str, mut body: Value) -> Result<bool> {
        body["responder_session"] = self.desk.identity.session.clone().into();
        match self.post(&["messages", &inbound.msg_id, what], body).await {
            Ok(_) => Ok(true),
            Err(Failure::Refused { code, .. })
                if ["message_not_found", "already_terminal", "not_target"].contains(&&*code) =>
            {
                Ok(false)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn listen(&self, mut stream: reqwest::Response, name: String, server: String) -> Result<Infallible> {
        let (mut parser, mut greeting) = (SseParser::default(), Some((name, server)));
        loop {
            let chunk = timeout(SILENCE, stream.chunk()).await.context("the hub has gone silent")?;
            let chunk = chunk.ok().flatten().context("the connection to the hub was lost")?;
            let mut refused = Vec::new();
            parser.feed(&chunk, &mut |event, data| {
                if let Some((name, server)) = greeting.take() {
                    let hello: Value = serde_json::from_slice(data).unwrap_or_default();
                    let id = one_line(hello["server_id"].as_str().unwrap_or("unknown"));
                    self.desk.joined(name, format!("{server} (protocol version 1, server id {id})"));
                }
                refused.extend(self.hear(event, data));
                Ok(())
            })?;
            for (inbound, why) in refused {
                self.reply(&inbound, &Err(why.into())).await?;
            }
        }
    }

    /// Gives a prompt that must be refused, and why.
    fn hear(&self, event: &[u8], data: &[u8]) -> Option<(Inbound, &'static str)> {
        match event {
            b"prompt" => {
                let id = || from_json::<Value>(data)?["msg_id"].as_str().map(Into::into);
                let Some(inbound) = from_json::<Inbound>(data) else {
                    return Some((Inbound { msg_id: id()?, ..Inbound::default() }, "malformed envelope"));
                };
                check_name("message's id", &inbound.msg_id).ok()?;
                if let Reception::Refused(why) = self.desk.receive(&inbound) {
                    return Some((inbound, why));
                }
            }
            b"response" => {
                let view: Value = from_json(data)?;
                self.desk.settle(view["msg_id"].as_str()?, None, Reply::deserialize(&view).ok()?.into());
            }
            b"server_shutdown" if variable("PI_COMS_NET_EXIT_ON_SERVER_SHUTDOWN").is_none_or(|exits| exits != "0") => {
                self.desk.tell(Event::Dismissed)
            }
            b"agent_left" => {
                self.desk.pool_changed.notify_one();
                let news: Value = from_json(data)?;
                if news["reason"] != "connection_closed" && !self.is_pihost.load(Ordering::Relaxed) {
                    let owed =
                        self.desk.unsettled().into_iter().filter(|sent| news["session_id"] == sent.receipt.peer_id);
                    owed.for_each(|sent| self.desk.set_mark(&sent.receipt.id, DESERTED));
                }
            }
            _ if event.starts_with(b"agent_") => self.desk.pool_changed.notify_one(),
            _ => {}
        }
        None
    }

    async fn beat(&self, period: Duration) -> Result<Infallible> {
        let pause = QUICKEST_HEARTBEAT.min(period);
        loop {
            let Card { session_id, model, context_used_pct, queue_depth, .. } = self.desk.card();
            let news = json!({"model": model, "context_used_pct": context_used_pct, "queue_depth": queue_depth});
            // The stream tells soon enough whether a hub that did not answer is gone.
            if let Err(refusal @ (Failure::Refused { .. } | Failure::Unauthorized)) =
                self.post(&["agents", &session_id, "heartbeat"], news).await
            {
                return Err(refusal.into());
            }
            sleep(pause).await;
            let _ = timeout(period - pause, self.desk.card_changed.notified()).await;
        }
    }
}

#[async_trait]
impl Link for HubLink {
    async fn stay(&self) -> Result<Infallible> {
        let card = self.desk.card();
        let address = Arc::new(self.locate(&card.project)?);
        *self.address.lock() = Some(address.clone());
        let mut registration = json!(card);
        registration["instance"] = self.desk.identity.instance.clone().into();
        let welcome = self.post(&["agents", "register"], registration).await;
        // After a crash, the announced pid may have become another program's.
        if matches!(welcome, Err(Failure::Unreachable(_))) && self.starts_hub && self.around.server.is_none() {
            self.start_hub(&card.project).context("cannot start a hub")?;
        }
        let welcome = welcome?;
        self.is_pihost.store(welcome["pihost"] == true, Ordering::Relaxed);
        let name = Card::deserialize(&welcome["agent"]).context("the server is not a coms-net hub")?.name;
        let period = welcome["heartbeat_interval_ms"].as_u64().filter(|period| *period >= 10);
        let period = period.map_or(self.desk.limits.heartbeat, Duration::from_millis);

        let opening =
            self.request(Method::GET, &["events"], &[("project", &card.project), ("session_id", &card.session_id)])?;
        let stream = timeout(REQUEST_PATIENCE, opening.send()).await.context("the hub did not open its stream")?;
        let stream = stream.and_then(reqwest::Response::error_for_status).map_err(Failure::from)?;
        let server = address.url.origin().ascii_serialization();
        tokio::select! {
            lost = self.listen(stream, name, server) => lost,
            lost = self.beat(period) => lost,
        }
    }

    async fn peers(&self, pool: &str) -> Result<Vec<Card>> {
        ensure!(pool != "*", "a hub lists one pool at a time. Name one");
        let listing =
            finish(self.request(Method::GET, &["agents"], &[("project", pool), ("include_explicit", "true")])?).await?;
        let cards = listing["agents"].as_array().context("the hub sent no list of agents")?;
        Ok(cards.iter().filter_map(|card| Card::deserialize(card).ok()).collect())
    }

    /// The mark counts our connections: whatever happens on this one, we hear of.
    async fn send(&self, id: &str, target: &str, letter: &Letter) -> Result<(Receipt, u64), Unsent> {
        let (connection, is_pihost) = (self.desk.connection.borrow().clone(), self.is_pihost.load(Ordering::Relaxed));
        let mut message = json!(letter);
        (message["sender_session"], message["target"]) = (self.desk.identity.session.clone().into(), target.into());
        message["msg_id"] = id.into();
        let accepted = match self.post(&["messages"], message).await {
            Ok(accepted) => accepted,
            Err(Failure::Refused { code, details }) if code == "target_not_found" => {
                let is_pool_regathering =
                    connection.count > 1 && connection.since.is_none_or(|since| since.elapsed() < PATIENCE);
                return Err(Unsent::Absent(is_pool_regathering || details["reason"] == "disconnected"));
            }
            Err(failure) => {
                return Err(match &failure {
                    Failure::Refused { code, .. }
                        if !["sender_not_registered", "agent_not_found"].contains(&&**code) =>
                    {
                        Unsent::Refused(failure.into())
                    }
                    // Only our own hub knows a repeat when it sees one.
                    Failure::Cut(_) if !is_pihost => {
                        Unsent::Refused(anyhow!("{failure}. The prompt may or may not run"))
                    }
                    Failure::Cut(_) => Unsent::Unconfirmed(failure.into()),
                    _ => Unsent::Interrupted(failure.into()),
                });
            }
        };
        let said = |field: &str| accepted[field].as_str().map(one_line);
        let receipt = Receipt {
            id: said("msg_id").ok_or_else(|| Unsent::Refused(anyhow!("the hub gave the prompt no id")))?,
            peer_id: said("target_session").unwrap_or_default(),
            peer_name: said("target_name").unwrap_or(target.into()),
            delivered: accepted["status"] != "queued",
        };
        Ok((receipt, connection.count))
    }

    async fn claim(&self, inbound: &Inbound) -> Result<bool> {
        if !self.is_pihost.load(Ordering::Relaxed) {
            return Ok(true);
        }
        self.about(inbound, "claim", json!({"instance": self.desk.identity.instance})).await
    }

    async fn reply(&self, inbound: &Inbound, answer: &Answer) -> Result<()> {
        let mut reply = json!(Reply::from(answer.clone()));
        if reply.to_string().len() > MAX_BODY_BYTES - 4096 {
            reply = json!(Reply::from(Err("the reply is too large for the hub".into())));
        }
        self.about(inbound, "response", reply).await.map(drop)
    }

    async fn check(&self, Sent { receipt, mark, .. }: &Sent) -> Result<Option<Answer>> {
        let (connection, own) = (self.desk.connection.borrow().count, self.desk.card());
        if *mark == connection {
            return Ok(None);
        }
        let query = [("project", &*own.project), ("sender_session", &*own.session_id)];
        match finish(self.request(Method::GET, &["messages", &receipt.id], &query)?).await {
            Ok(view) if view["status"] == "complete" || view["status"] == "error" => {
                Ok(Some(Reply::deserialize(&view)?.into()))
            }
            Ok(_) if *mark == DESERTED => Ok(Some(Err(format!("{} left before it answered", receipt.peer_name)))),
            Ok(_) => {
                self.desk.set_mark(&receipt.id, connection);
                Ok(None)
            }
            Err(Failure::Refused { code, .. }) if code == "message_not_found" => {
                Ok(Some(Err("the hub no longer has this prompt: it expired, or was lost in a restart".into())))
            }
            Err(Failure::Refused { code, .. }) if code == "not_sender" || code == "not_owner" => {
                Ok(Some(Err("it was sent under another name, whose holder gets the reply".into())))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn leave(&self) {
        let own = self.desk.card();
        if let Ok(request) = self.request(Method::DELETE, &["agents", &own.session_id], &[("project", &own.project)]) {
            let _ = finish(request).await;
        }
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.context("the server's URL must start with http://, https://, nats:// or tls://")
}

async fn finish(request: RequestBuilder) -> Result<Value, Failure> {
    let (mut response, mut bytes) = (request.timeout(REQUEST_PATIENCE).send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len() > 4 * MAX_BODY_BYTES {
            return Err(Failure::Cut("its answer is larger than 16 MiB".into()));
        }
    }
    let mut body: Value = from_json(&bytes).filter(Value::is_object).unwrap_or_else(|| json!({}));
    match response.status() {
        status if status.is_success() => Ok(body),
        StatusCode::UNAUTHORIZED => Err(Failure::Unauthorized),
        status => {
            let code = body["error"].as_str().map_or_else(|| status.to_string(), Into::into);
            Err(Failure::Refused { code, details: body["details"].take() })
        }
    }
}
