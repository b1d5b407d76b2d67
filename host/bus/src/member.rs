//! A place in a pool, over any transport.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail, ensure};
use pihost_model::http::Http;
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::client::HubLink;
use crate::desk::Desk;
use crate::identity::{Identity, new_id};
use crate::link::{Link, PATIENCE, Unsent};
use crate::message::{Answer, Event, Letter, MAX_TEXT_BYTES, Receipt};
use crate::nats::NatsLink;
use crate::peer::{Card, Health, check_name, color_of, is_color, one_line, timestamp};
use crate::settings::{Limits, SERVER_VARIABLE, TOKEN_VARIABLE, USUAL_POOL, network_pool, socket_root, variable};
use crate::sockets::SocketLink;
use crate::upkeep::{Backoff, others, persist, upkeep};

const FAREWELL: Duration = Duration::from_secs(1);
const NAMES_IN_AN_ERROR: usize = 30;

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
        let pool = if is_networked { network_pool(pool) } else { pool.unwrap_or(USUAL_POOL.into()) };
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

        let link: Arc<dyn Link> = match &around.server {
            _ if !is_networked => Arc::new(SocketLink::new(desk.clone(), socket_root(&around.home))?),
            Some(url) if NatsLink::serves(url) => Arc::new(NatsLink::new(desk.clone(), url, around.token)?),
            _ => Arc::new(HubLink::new(desk.clone(), around, starts_hub)?),
        };
        let (reconnect, replies) = (Arc::new(Notify::new()), TaskTracker::new());
        let upkeep = tokio::spawn(upkeep(desk.clone(), link.clone(), reconnect.clone(), watches));
        Ok((Self { desk, link, reconnect, replies, upkeep: AbortOnDropHandle::new(upkeep) }, receiver))
    }

    pub fn describe(&self, provider: &str, model: &str, context_used_pct: u32) {
        self.desk.describe(provider, model, context_used_pct);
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
        letter.validator().map_err(Error::msg)?;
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
                Err(Unsent::Away) if started.elapsed() < PATIENCE => {}
                Err(Unsent::Interrupted(_) | Unsent::Unconfirmed(_)) if started.elapsed() < 5 * PATIENCE => {}
                Err(Unsent::Absent | Unsent::Away) if may_have_gone => break anyhow!("{target} has gone"),
                Err(Unsent::Absent | Unsent::Away) => break self.absence(target).await,
                Err(Unsent::Interrupted(error) | Unsent::Unconfirmed(error) | Unsent::Refused(error)) => break error,
            }
            pause.wait().await;
        };
        Err(if may_have_gone { anyhow!("{problem:#}. The prompt may or may not run") } else { problem })
    }

    async fn absence(&self, target: &str) -> Error {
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
        let answer = answer.and_then(|response| inbound.letter.judge(response));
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
