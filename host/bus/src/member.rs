//! A place in a pool, over any transport.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use pihost_model::http::Http;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::client::HubLink;
use crate::desk::{Desk, Sent};
use crate::identity::{Identity, new_id};
use crate::message::{Answer, Event, Inbound, Letter, MAX_TEXT_BYTES, Receipt};
use crate::nats::NatsLink;
use crate::peer::{Card, Health, check_name, color_of, is_color, one_line, timestamp};
use crate::settings::{Limits, SERVER_VARIABLE, TOKEN_VARIABLE, USUAL_POOL, socket_root, variable};
use crate::sockets::SocketLink;

/// How long a call waits for a connection, ours or the other peer's, to come back.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);
const CHECK_PERIOD: Duration = Duration::from_secs(1);
const POOL_PERIOD: Duration = Duration::from_millis(200);
const FAREWELL: Duration = Duration::from_secs(1);
const NAMES_IN_AN_ERROR: usize = 30;

/// One transport. An error from any of these is worth trying again, unless it is from `send`.
#[async_trait]
pub(crate) trait Link: Send + Sync {
    /// Joins, and passes what arrives to the desk until the connection is lost.
    async fn stay(&self) -> Result<Infallible>;
    async fn peers(&self, pool: &str) -> Result<Vec<Card>>;
    /// Gives the receipt, and its [`Sent::mark`].
    async fn send(&self, id: &str, target: &str, letter: &Letter) -> Result<(Receipt, u64), Unsent>;
    /// Whether the prompt is ours to run.
    async fn claim(&self, inbound: &Inbound) -> Result<bool>;
    async fn reply(&self, inbound: &Inbound, answer: &Answer) -> Result<()>;
    /// The prompt's outcome, if it has one that did not reach us, or will never have one.
    async fn check(&self, sent: &Sent) -> Result<Option<Answer>>;
    async fn leave(&self);

    /// Returns when the pool may have changed, for a transport that is not told.
    async fn pool_may_have_changed(&self) {
        std::future::pending().await
    }
}

pub(crate) enum Unsent {
    /// No such peer is there. With `true`, it may be reconnecting.
    Absent(bool),
    /// It has not gone, and could at another try.
    Interrupted(anyhow::Error),
    /// It may have gone. Sending again under the same id cannot make it run twice.
    Unconfirmed(anyhow::Error),
    Refused(anyhow::Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Sockets,
    Network,
}

/// What the user has set up.
#[derive(Clone)]
pub struct Surroundings {
    pub home: PathBuf,
    /// Where identities are kept.
    pub keys: PathBuf,
    /// These two come before their variables.
    pub server: Option<String>,
    pub token: Option<String>,
    pub http: Arc<Http>,
}

/// `wit/bus.wit` describes most of these.
pub struct Joining {
    /// Members with different owners are different peers, whatever their names.
    pub owner: String,
    pub transport: Transport,
    pub pool: Option<String>,
    pub color: Option<String>,
    pub card: Card,
    pub watches: bool,
    pub starts_hub: bool,
    pub awaited: Vec<Receipt>,
}

pub struct Member {
    desk: Arc<Desk>,
    link: Arc<dyn Link>,
    reconnect: Arc<Notify>,
    replies: TaskTracker,
    upkeep: AbortOnDropHandle<()>,
}

impl Member {
    /// Connects in the background.
    pub fn join(joining: Joining, mut around: Surroundings) -> Result<(Self, mpsc::UnboundedReceiver<Event>)> {
        let Joining { owner, transport, pool, color, card, watches, starts_hub, awaited } = joining;
        let is_networked = transport == Transport::Network;
        let pool =
            pool.or_else(|| variable("PI_COMS_NET_PROJECT").filter(|_| is_networked)).unwrap_or(USUAL_POOL.into());
        check_name("pool's name", &pool)?;
        check_name("peer's name", &card.name)?;
        if let Some(color) = color.as_ref().filter(|color| !is_color(color)) {
            bail!("{color:?} is not a colour: write it as #RRGGBB");
        }
        around.server = around.server.or_else(|| variable(SERVER_VARIABLE)).filter(|_| is_networked);
        around.token = around.token.or_else(|| variable(TOKEN_VARIABLE));

        // A server learns the key, so it must be of no use at any other.
        let place = format!("{owner}\n{transport:?}\n{}\n{pool}", around.server.as_deref().unwrap_or_default());
        let identity = Identity::take(&around.keys, &place, &card.name)?;
        let card = Card {
            session_id: identity.session.clone(),
            color: color.unwrap_or_else(|| color_of(&identity.session)),
            purpose: one_line(&card.purpose),
            project: pool,
            started_at: timestamp(),
            ..card
        };
        let limits = if is_networked { Limits::of_network()? } else { Limits::of_sockets()? };
        let (events, receiver) = mpsc::unbounded_channel();
        let desk = Arc::new(Desk::new(identity, limits, card, events));
        awaited.into_iter().for_each(|receipt| desk.expect(receipt, 0));

        let replies = TaskTracker::new();
        let link: Arc<dyn Link> = match &around.server {
            _ if !is_networked => Arc::new(SocketLink::new(desk.clone(), socket_root(&around.home))?),
            Some(url) if NatsLink::serves(url) => Arc::new(NatsLink::new(desk.clone(), url, around.token)?),
            _ => Arc::new(HubLink::new(desk.clone(), around, starts_hub)?),
        };
        let reconnect = Arc::new(Notify::new());
        let upkeep = tokio::spawn(upkeep(desk.clone(), link.clone(), reconnect.clone(), watches));
        Ok((Self { desk, link, reconnect, replies, upkeep: AbortOnDropHandle::new(upkeep) }, receiver))
    }

    pub fn describe(&self, provider: &str, model: &str, context_used_pct: u32) {
        let card = &mut *self.desk.card.lock();
        if (&*card.provider, &*card.model, card.context_used_pct) != (provider, model, context_used_pct) {
            (card.provider, card.model, card.context_used_pct) = (provider.into(), model.into(), context_used_pct);
            self.desk.card_changed.notify_one();
        }
    }

    pub fn reconnect(&self) {
        self.reconnect.notify_one();
    }

    async fn connected(&self) -> Result<()> {
        let mut connection = self.desk.connection.subscribe();
        let _ = timeout(PATIENCE, connection.wait_for(|now| now.since.is_some())).await;
        let now = connection.borrow();
        ensure!(
            now.since.is_some(),
            "not connected: {}",
            now.problem.as_deref().unwrap_or("the server has not answered")
        );
        Ok(())
    }

    pub async fn peers(&self, pool: Option<&str>) -> Result<Vec<Card>> {
        pool.iter().try_for_each(|pool| check_name("pool's name", pool))?;
        self.connected().await?;
        others(&self.desk, &*self.link, pool).await
    }

    pub async fn send(&self, target: &str, letter: &Letter) -> Result<Receipt> {
        let (own, target, most) = (self.desk.card(), target.trim(), self.desk.limits.max_hops);
        ensure!(letter.hops < most, "the hop limit of {most} is reached. Answer without asking another peer");
        ensure!(!letter.prompt.trim().is_empty(), "the prompt is empty");
        ensure!(
            letter.size() <= MAX_TEXT_BYTES,
            "the prompt is larger than 1 MiB. Put it in a file, and send its path"
        );
        if let Some(schema) = &letter.response_schema {
            jsonschema::validator_for(schema).map_err(|error| anyhow!("the response schema is invalid: {error}"))?;
        }
        let (id, started, mut pause, _sending) = (new_id(), Instant::now(), Backoff::default(), self.desk.sending());
        let mut may_have_gone = false;
        let problem = loop {
            let names_itself = [&self.desk.card().name, &own.session_id].iter().any(|own| *own == target);
            let sending = match self.connected().await {
                Ok(()) if names_itself => bail!("{target} is this agent itself"),
                Ok(()) => self.link.send(&id, target, letter).await,
                Err(error) if may_have_gone => Err(Unsent::Interrupted(error)),
                Err(error) => return Err(error),
            };
            may_have_gone |= matches!(sending, Err(Unsent::Unconfirmed(_)));
            match sending {
                Ok((receipt, mark)) => {
                    self.desk.expect(receipt.clone(), mark);
                    return Ok(receipt);
                }
                Err(Unsent::Absent(true)) if started.elapsed() < PATIENCE => {}
                Err(Unsent::Interrupted(_) | Unsent::Unconfirmed(_)) if started.elapsed() < 5 * PATIENCE => {}
                Err(Unsent::Absent(_)) if may_have_gone => break anyhow!("{target} has gone"),
                Err(Unsent::Absent(_)) => break self.absence(target).await,
                Err(Unsent::Interrupted(error) | Unsent::Unconfirmed(error) | Unsent::Refused(error)) => break error,
            }
            pause.wait().await;
        };
        Err(if may_have_gone { anyhow!("{problem:#}. The prompt may or may not run") } else { problem })
    }

    async fn absence(&self, target: &str) -> anyhow::Error {
        let peers = others(&self.desk, &*self.link, None).await.unwrap_or_default();
        let live = peers.iter().filter(|peer| peer.status != Health::Offline && !peer.explicit);
        let names: Vec<_> = live.take(NAMES_IN_AN_ERROR).map(|peer| peer.name.as_str()).collect();
        let there =
            if names.is_empty() { "No other peer is live".into() } else { format!("Live peers: {}", names.join(", ")) };
        anyhow!("no live peer {target:?} is in the pool {}, so nothing was sent. {there}", self.desk.card().project)
    }

    /// Whether to act on an inbound prompt.
    pub async fn accept(&self, id: &str) -> bool {
        let Some(inbound) = self.desk.inbound(id) else { return false };
        // Past that, its asker has been told that it timed out.
        let left = self.desk.limits.lifetime.saturating_sub(inbound.arrived.map_or(Duration::ZERO, |at| at.elapsed()));
        let is_ours = persist(left, || self.link.claim(&inbound)).await == Some(true);
        if !is_ours {
            self.desk.close(id);
        }
        is_ours
    }

    /// Sends it in the background, for as long as the asker could still be waiting.
    pub fn reply(&self, id: &str, answer: Answer) {
        let Some(inbound) = self.desk.close(id) else { return };
        let (link, lifetime) = (self.link.clone(), self.desk.limits.lifetime);
        let answer = answer.and_then(|response| fit(response, inbound.letter.response_schema.as_ref()));
        self.replies.spawn(async move { persist(lifetime, || link.reply(&inbound, &answer)).await });
    }

    pub async fn leave(&self) {
        if !self.replies.close() {
            return;
        }
        self.upkeep.abort();
        let why = format!("{} left before it answered", self.desk.card().name);
        self.desk.unanswered().iter().for_each(|id| self.reply(id, Err(why.clone())));
        let _ = timeout(FAREWELL, self.replies.wait()).await;
        let _ = timeout(FAREWELL, self.link.leave()).await;
        self.desk.identity.release();
    }
}

fn fit(response: Value, schema: Option<&Value>) -> Answer {
    if response.as_str().map_or_else(|| response.to_string().len(), str::len) > MAX_TEXT_BYTES {
        return Err("the reply is larger than 1 MiB. Ask for it in a file".into());
    }
    let Some(schema) = schema else { return Ok(response) };
    let validator =
        jsonschema::validator_for(schema).map_err(|error| format!("the response schema is invalid: {error}"))?;
    if let Err(miss) = validator.validate(&response) {
        let at = Some(miss.instance_path().to_string()).filter(|path| !path.is_empty());
        return Err(format!(
            "response did not match schema: {}{}",
            miss.masked(),
            at.map(|path| format!(" at {path}")).unwrap_or_default()
        ));
    }
    Ok(response)
}

async fn others(desk: &Desk, link: &dyn Link, pool: Option<&str>) -> Result<Vec<Card>> {
    let mut peers = link.peers(pool.unwrap_or(&desk.card().project)).await?;
    peers.retain(|peer| peer.session_id != desk.identity.session);
    peers.iter_mut().for_each(|peer| peer.session_id = one_line(&peer.session_id));
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(peers)
}

/// Tries until it works, or for that long.
async fn persist<T, F: Future<Output = Result<T>>>(limit: Duration, attempt: impl Fn() -> F) -> Option<T> {
    let (started, mut pause) = (Instant::now(), Backoff::default());
    while started.elapsed() < limit {
        match attempt().await {
            Ok(done) => return Some(done),
            Err(_) => pause.wait().await,
        }
    }
    None
}

#[derive(Default)]
struct Backoff(u32);

impl Backoff {
    /// From 25 ms to about 2 s, and uneven, so that a pool does not rejoin all at once.
    async fn wait(&mut self) {
        let base = 25 << self.0.min(6);
        self.0 += 1;
        sleep(Duration::from_millis(base + fastrand::u64(..base / 2))).await;
    }
}

async fn upkeep(desk: Arc<Desk>, link: Arc<dyn Link>, reconnect: Arc<Notify>, watches: bool) {
    let connect = async {
        let mut pause = Backoff::default();
        loop {
            let problem = tokio::select! {
                Err(error) = link.stay() => one_line(&format!("{error:#}")),
                () = reconnect.notified() => "reconnecting".into(),
            };
            if desk.connection.borrow().since.is_some_and(|since| since.elapsed() > CHECK_PERIOD / 10) {
                pause = Backoff::default();
            }
            desk.lost(problem);
            pause.wait().await;
        }
    };
    let watch = async {
        let mut known = None;
        loop {
            tokio::select! {
                () = desk.pool_changed.notified() => {}
                () = link.pool_may_have_changed() => {}
            }
            if let Ok(peers) = others(&desk, &*link, None).await
                && known.replace(peers.clone()).as_ref() != Some(&peers)
            {
                desk.tell(Event::Pool(peers));
            }
            sleep(POOL_PERIOD).await;
        }
    };
    tokio::select! {
        () = connect => {}
        () = watch, if watches => {}
        () = chase(&desk, &*link) => {}
    }
}

/// Sees that every prompt of ours ends.
async fn chase(desk: &Desk, link: &dyn Link) {
    loop {
        if desk.unsettled().is_empty() {
            desk.has_sent.notified().await;
        }
        sleep(CHECK_PERIOD.min(desk.limits.lifetime)).await;
        let check = |sent: Sent| async move {
            let is_connected = desk.connection.borrow().since.is_some();
            let found = if is_connected { link.check(&sent).await.ok().flatten() } else { None };
            if let Some(answer) = found.or_else(|| (sent.deadline <= Instant::now()).then(|| Err("timeout".into()))) {
                desk.settle(&sent.receipt.id, None, answer);
            }
        };
        stream::iter(desk.unsettled()).for_each_concurrent(16, check).await;
    }
}
