//! A pool in NATS JetStream.

mod streams;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::jetstream::consumer::pull;
use async_nats::{Client, ConnectOptions, Request, ServerAddr, jetstream};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use streams::{Kind, Streams, token};
use tokio::sync::OnceCell;
use tokio::time::sleep;

use crate::desk::{Desk, Reception, Sent};
use crate::link::{Link, Unsent};
use crate::message::{Answer, Inbound, Letter, Receipt, Reply};
use crate::peer::{Card, Health, check_name, numbered};
use crate::settings::{number, variable};

const REQUEST_PATIENCE: Duration = Duration::from_secs(2);
/// How soon a prompt that was handed out, and not taken, is handed out again.
const REDELIVERY: Duration = Duration::from_secs(5);
const QUICKEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// After an outage every peer is missing for a moment, so one must be missed this many times in a row.
const MISSES: u64 = 5;
/// Room for the headers, within the server's limit on a message.
const HEADER_BYTES: usize = 512;

pub(crate) struct NatsLink {
    desk: Arc<Desk>,
    servers: Vec<ServerAddr>,
    token: Option<String>,
    /// The client reconnects by itself, to any server of the cluster.
    connection: OnceCell<(Client, Streams)>,
}

#[derive(Serialize, Deserialize)]
struct Resident {
    #[serde(flatten)]
    card: Card,
    instance: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    /// By this instance of the peer.
    Taken(String),
    Ended(Reply),
}

fn work_key(asker: &str, id: &str) -> String {
    format!("{}.{}", token(asker), token(id))
}

impl NatsLink {
    pub fn serves(url: &str) -> bool {
        ["nats://", "tls://"].iter().any(|scheme| url.trim().to_lowercase().starts_with(scheme))
    }

    /// `urls` has commas between the servers of a cluster.
    pub fn new(desk: Arc<Desk>, urls: &str, token: Option<String>) -> Result<Self> {
        let servers = urls.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>();
        Ok(Self {
            desk,
            servers: servers.context("the NATS server's URL is invalid")?,
            token,
            connection: OnceCell::new(),
        })
    }

    async fn connect(&self) -> Result<(Client, Streams)> {
        let decoded = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut options = ConnectOptions::new().name("pihost").ping_interval(Duration::from_secs(10));
        options = options.require_tls(self.servers.iter().any(ServerAddr::tls_required));
        options = match (variable("NATS_CREDS"), self.servers[0].username(), self.servers[0].password(), &self.token) {
            (Some(path), ..) => {
                options.credentials_file(&path).await.with_context(|| format!("cannot use NATS_CREDS, {path}"))?
            }
            (_, Some(user), Some(password), _) => options.user_and_password(decoded(user), decoded(password)),
            (_, Some(token), None, _) => options.token(decoded(token)),
            (.., Some(token)) => options.token(token.clone()),
            _ => options,
        };
        let client =
            options.connect(&self.servers).await.map_err(|error| anyhow!("cannot connect to NATS: {error}"))?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(REQUEST_PATIENCE);
        Ok((client, Streams::new(jetstream, &self.desk.card().project)))
    }

    fn connection(&self) -> Result<&(Client, Streams)> {
        self.connection.get().context("not connected to NATS")
    }

    fn streams(&self) -> Result<&Streams> {
        Ok(&self.connection()?.1)
    }

    fn fits(&self, message: &impl Serialize) -> Result<bool> {
        Ok(serde_json::to_vec(message)?.len() + HEADER_BYTES <= self.connection()?.0.server_info().max_payload)
    }

    /// Writes our card under the first name that is free or ours, and gives that name.
    async fn register(&self) -> Result<String> {
        let (streams, card) = (self.streams()?, self.desk.card());
        for name in numbered(&card.name) {
            let (holder, revision) = streams.read::<Resident>(Kind::Peers, &token(&name)).await?;
            if holder.is_none_or(|holder| holder.card.session_id == card.session_id) {
                let own =
                    Resident { card: Card { name, ..card.clone() }, instance: self.desk.identity.instance.clone() };
                ensure!(streams.swap(Kind::Peers, &token(&own.card.name), &own, revision).await?, "its name was taken");
                return Ok(own.card.name);
            }
        }
        bail!("every name is taken")
    }

    async fn health(&self, streams: &Streams, session: &str) -> Result<Health> {
        let request = Request::new().timeout(Some(2 * REQUEST_PATIENCE));
        Ok(match self.connection()?.0.send_request(streams.doorbell(session), request).await {
            Ok(_) => Health::Online,
            Err(error) if error.kind() == async_nats::RequestErrorKind::NoResponders => Health::Offline,
            Err(_) => Health::Stale,
        })
    }

    async fn residents(streams: &Streams) -> Result<Vec<Card>> {
        let read = |key: String| async move { streams.read::<Resident>(Kind::Peers, &key).await };
        let all: Vec<_> = stream::iter(streams.keys(Kind::Peers).await?).map(read).buffered(64).try_collect().await?;
        Ok(all.into_iter().filter_map(|(resident, _)| Some(resident?.card)).collect())
    }

    async fn collect_mail(&self, inbox: jetstream::consumer::PullConsumer) -> Result<Infallible> {
        loop {
            let mut batch = inbox.batch().max_messages(100).expires(REDELIVERY).messages().await?;
            while let Some(message) = batch.next().await {
                let message = message.map_err(|error| anyhow!("cannot read the inbox: {error}"))?;
                let return_path = message.reply.as_deref().unwrap_or_default().to_owned();
                let inbound = serde_json::from_slice(&message.payload).ok();
                match inbound.filter(|inbound: &Inbound| check_name("message's id", &inbound.msg_id).is_ok()) {
                    Some(inbound) => self.receive(Inbound { return_path, ..inbound }).await?,
                    None => self.acknowledge(&return_path).await?,
                }
            }
        }
    }

    async fn receive(&self, inbound: Inbound) -> Result<()> {
        match self.desk.receive(&inbound) {
            Reception::Refused(why) => self.reply(&inbound, &Err(why.into())).await,
            Reception::Repeat if self.desk.inbound(&inbound.msg_id).is_none() => {
                self.acknowledge(&inbound.return_path).await
            }
            // It stays in the stream until it is taken, for our next start if need be.
            Reception::Repeat | Reception::Taken => Ok(()),
        }
    }

    async fn acknowledge(&self, return_path: &str) -> Result<()> {
        Ok(self.connection()?.0.publish(return_path.to_owned(), "".into()).await?)
    }

    /// Ends a prompt, unless it has ended already, and gives the answer that stands.
    async fn end(&self, key: &str, answer: Answer) -> Result<Answer> {
        let streams = self.streams()?;
        match streams.read(Kind::Work, key).await? {
            (Some(Work::Ended(earlier)), _) => Ok(earlier.into()),
            (_, revision) => {
                ensure!(
                    streams.swap(Kind::Work, key, &Work::Ended(answer.clone().into()), revision).await?,
                    "it changed meanwhile"
                );
                Ok(answer)
            }
        }
    }
}

#[async_trait]
impl Link for NatsLink {
    async fn stay(&self) -> Result<Infallible> {
        let (client, streams) = self.connection.get_or_try_init(|| self.connect()).await?;
        let (Desk { identity, limits, .. }, server) = (&*self.desk, client.server_info());
        let is_clustered = server.cluster.is_some_and(|cluster| !cluster.is_empty());
        streams.create(limits, number("PI_COMS_NET_REPLICAS", if is_clustered { 3 } else { 1 })?).await?;
        let inbox = pull::Config {
            durable_name: Some(identity.session.clone()),
            filter_subject: streams.subject(Kind::Mail, &identity.session),
            ack_wait: REDELIVERY,
            inactive_threshold: limits.lifetime,
            ..pull::Config::default()
        };
        let inbox = streams.stream(Kind::Mail).await?.get_or_create_consumer(&identity.session, inbox).await?;
        let mut pings = client.subscribe(streams.doorbell(&identity.session)).await?;
        // Only a short cut: `check` finds whatever this misses.
        let mut work = client.subscribe(streams.subject(Kind::Work, &format!("{}.*", identity.session))).await?;
        let address = format!("{}:{} (NATS {})", self.servers[0].host(), self.servers[0].port(), server.version);
        self.desk.joined(self.register().await?, address);

        let beat = async {
            loop {
                self.desk.next_heartbeat(QUICKEST_HEARTBEAT, limits.heartbeat).await;
                ensure!(self.register().await? == self.desk.card().name, "its name was taken");
            }
        };
        let listen = async {
            loop {
                tokio::select! {
                    Some(ping) = pings.next() => self.acknowledge(ping.reply.as_deref().unwrap_or("pihost.nobody")).await?,
                    Some(news) = work.next() => {
                        if let (Ok(Work::Ended(reply)), Some((_, id))) = (serde_json::from_slice(&news.payload), news.subject.rsplit_once('.')) {
                            self.desk.settle(id, None, reply.into());
                        }
                    }
                    else => bail!("the connection to NATS was closed"),
                }
            }
        };
        tokio::select! {
            lost = beat => lost,
            lost = listen => lost,
            lost = self.collect_mail(inbox) => lost,
        }
    }

    async fn peers(&self, pool: &str) -> Result<Vec<Card>> {
        ensure!(pool != "*", "NATS lists one pool at a time. Name one");
        let streams = &Streams::new(jetstream::new(self.connection()?.0.clone()), pool);
        let examine =
            |card: Card| async move { Ok(Card { status: self.health(streams, &card.session_id).await?, ..card }) };
        let cards = Self::residents(streams).await.with_context(|| format!("cannot list the pool {pool}"))?;
        stream::iter(cards).map(examine).buffered(64).try_collect().await
    }

    /// The mark counts how often in a row the peer has been missed.
    async fn send(&self, id: &str, target: &str, letter: &Letter) -> Result<(Receipt, u64), Unsent> {
        let sending = async {
            let streams = self.streams()?;
            let peer = match streams.read::<Resident>(Kind::Peers, &token(target)).await?.0 {
                Some(named) => Some(named.card),
                None => Self::residents(streams).await?.into_iter().find(|card| card.session_id == target),
            };
            let Some(peer) = peer else { return Ok(Err(Unsent::Absent)) };
            let health = self.health(streams, &peer.session_id).await?;
            let mail = Inbound {
                msg_id: id.into(),
                sender: (&self.desk.card()).into(),
                letter: letter.clone(),
                ..Inbound::default()
            };
            if health == Health::Offline {
                return Ok(Err(Unsent::Away));
            } else if !self.fits(&mail)? {
                return Ok(Err(Unsent::Refused(anyhow!("the prompt is larger than the NATS server's max_payload"))));
            }
            if let Err(error) = streams.add(Kind::Mail, &token(&peer.session_id), &mail, id).await {
                return Ok(Err(Unsent::Unconfirmed(error)));
            }
            let delivered = health == Health::Online;
            Ok(Ok((Receipt { id: id.into(), peer_id: peer.session_id, peer_name: peer.name, delivered }, 0)))
        };
        sending.await.unwrap_or_else(|error| Err(Unsent::Interrupted(error)))
    }

    async fn claim(&self, inbound: &Inbound) -> Result<bool> {
        let (streams, own) = (self.streams()?, &self.desk.identity.instance);
        let key = work_key(&inbound.sender.session_id, &inbound.msg_id);
        // An earlier try of ours may have been stored without our hearing of it.
        let is_ours = streams.swap(Kind::Work, &key, &Work::Taken(own.clone()), 0).await?
            || matches!(streams.read(Kind::Work, &key).await?.0.context("it changed meanwhile")?, Work::Taken(taker) if taker == *own);
        self.acknowledge(&inbound.return_path).await.map(|()| is_ours)
    }

    async fn reply(&self, inbound: &Inbound, answer: &Answer) -> Result<()> {
        let too_large = || Err("the reply is larger than the NATS server's max_payload".into());
        let answer = if self.fits(&json!(answer))? { answer.clone() } else { too_large() };
        let _ = self.end(&work_key(&inbound.sender.session_id, &inbound.msg_id), answer).await?;
        self.acknowledge(&inbound.return_path).await
    }

    async fn check(&self, Sent { receipt, mark, .. }: &Sent) -> Result<Option<Answer>> {
        let (streams, key) = (self.streams()?, work_key(&self.desk.identity.session, &receipt.id));
        let work = streams.read(Kind::Work, &key).await?.0;
        let peer = streams.read::<Resident>(Kind::Peers, &token(&receipt.peer_name)).await?.0;
        let fate = match (work, peer.filter(|peer| peer.card.session_id == receipt.peer_id)) {
            (Some(Work::Ended(reply)), _) => return Ok(Some(reply.into())),
            (Some(Work::Taken(taker)), Some(peer)) if taker != peer.instance => "was restarted while it answered",
            (_, None) if *mark >= MISSES => "left before it answered",
            (_, peer) => {
                self.desk.set_mark(&receipt.id, if peer.is_some() { 0 } else { mark + 1 });
                return Ok(None);
            }
        };
        // Ending it there also keeps it from being run later.
        self.end(&key, Err(format!("{} {fate}", receipt.peer_name))).await.map(Some)
    }

    async fn leave(&self) {
        let (Ok(streams), own) = (self.streams(), self.desk.card()) else { return };
        let key = token(&own.name);
        if let Ok((Some(Resident { card, .. }), revision)) = streams.read(Kind::Peers, &key).await
            && card.session_id == own.session_id
        {
            let _ = streams.swap(Kind::Peers, &key, &Value::Null, revision).await;
        }
    }

    async fn pool_may_have_changed(&self) {
        sleep(self.desk.limits.heartbeat / 4).await;
    }
}
