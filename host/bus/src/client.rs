//! A member's link to a hub, pihost's or Pi's.

mod answer;
mod finder;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use answer::{Failure, REQUEST_PATIENCE, finish};
use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use finder::Finder;
use pihost_model::SseParser;
use pihost_model::http::Http;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::desk::{Desk, Reception, Sent};
use crate::hub::KEY_HEADER;
use crate::link::{Link, PATIENCE, Unsent};
use crate::member::Surroundings;
use crate::message::{Answer, Event, Inbound, Letter, MAX_BODY_BYTES, Receipt, Reply, from_json};
use crate::peer::{Card, check_name, one_line};
use crate::settings::variable;

/// Three of the comments that a hub sends on an idle stream.
const SILENCE: Duration = Duration::from_secs(45);
/// The mark of a prompt whose peer has left a hub that will not say so.
const DESERTED: u64 = u64::MAX;
const QUICKEST_HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) struct HubLink {
    desk: Arc<Desk>,
    http: Arc<Http>,
    finder: Finder,
    /// Whether the hub knows pihost's additions to the protocol.
    is_pihost: AtomicBool,
}

impl HubLink {
    pub fn new(desk: Arc<Desk>, around: Surroundings, starts_hub: bool) -> Result<Self> {
        let (http, finder) = (around.http.clone(), Finder::new(around, starts_hub)?);
        Ok(Self { desk, http, finder, is_pihost: AtomicBool::default() })
    }

    fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> Result<RequestBuilder, Failure> {
        let address = self.finder.last().ok_or_else(|| Failure::Unreachable("none has been found".into()))?;
        let mut url = address.url.clone();
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut segments| _ = segments.pop_if_empty().push("v1").extend(path));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let client = self.http.client(&url).map_err(Failure::Unreachable)?;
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
        loop {
            let Card { session_id, model, context_used_pct, queue_depth, .. } = self.desk.card();
            let news = json!({"model": model, "context_used_pct": context_used_pct, "queue_depth": queue_depth});
            // The stream tells soon enough whether a hub that did not answer is gone.
            if let Err(refusal @ (Failure::Refused { .. } | Failure::Unauthorized)) =
                self.post(&["agents", &session_id, "heartbeat"], news).await
            {
                return Err(refusal.into());
            }
            self.desk.next_heartbeat(QUICKEST_HEARTBEAT, period).await;
        }
    }
}

#[async_trait]
impl Link for HubLink {
    async fn stay(&self) -> Result<Infallible> {
        let card = self.desk.card();
        let address = self.finder.find(&card.project)?;
        let mut registration = json!(card);
        registration["instance"] = self.desk.identity.instance.clone().into();
        let welcome = self.post(&["agents", "register"], registration).await;
        // After a crash, the announced pid may have become another program's.
        if matches!(welcome, Err(Failure::Unreachable(_))) && self.finder.starts_hub {
            self.finder.start_hub(&card.project)?;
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
        let accepted = self.post(&["messages"], message).await.map_err(|failure| match &failure {
            Failure::Refused { code, details } if code == "target_not_found" => {
                let is_pool_regathering =
                    connection.count > 1 && connection.since.is_none_or(|since| since.elapsed() < PATIENCE);
                if is_pool_regathering || details["reason"] == "disconnected" { Unsent::Away } else { Unsent::Absent }
            }
            Failure::Refused { code, .. } if !["sender_not_registered", "agent_not_found"].contains(&&**code) => {
                Unsent::Refused(failure.into())
            }
            // Only our own hub knows a repeat when it sees one.
            Failure::Cut(_) if !is_pihost => Unsent::Refused(anyhow!("{failure}. The prompt may or may not run")),
            Failure::Cut(_) => Unsent::Unconfirmed(failure.into()),
            _ => Unsent::Interrupted(failure.into()),
        })?;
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
