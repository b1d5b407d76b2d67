//! Peers on one machine, each listening on a Unix socket.

mod line;
mod registry;

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use line::Reader;
use parking_lot::Mutex;
use pihost_workspace::private_folder;
use registry::{Entry, Registry};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use crate::desk::{Desk, Reception, Sent};
use crate::identity::{is_made_before, new_id};
use crate::link::{Link, Unsent};
use crate::local::is_running;
use crate::message::{Answer, Inbound, Letter, Receipt, Reply, Sender};
use crate::peer::{Card, Health, check_name, one_line, timestamp};

const MAX_PATH_BYTES: usize = 103;
const MAX_CONNECTIONS: usize = 256;
const PING_PATIENCE: Duration = Duration::from_secs(5);
const REWRITE_PERIOD: Duration = Duration::from_secs(30);
const GLANCE_PERIOD: Duration = Duration::from_millis(500);
const MALFORMED: &str = "malformed envelope";

pub(crate) struct SocketLink {
    desk: Arc<Desk>,
    registry: Registry,
    endpoint: PathBuf,
    /// The registry's age when the pool was last drawn.
    glanced: Mutex<Option<SystemTime>>,
    /// Holds the socket when the usual path is too long for one.
    elsewhere: Option<TempDir>,
}

/// The fields of every request.
#[derive(Deserialize)]
struct Envelope {
    r#type: String,
    msg_id: String,
    sender_session: String,
    sender_endpoint: String,
}

impl SocketLink {
    pub fn new(desk: Arc<Desk>, root: PathBuf) -> Result<Self> {
        let name = format!("{}.sock", desk.identity.session);
        let usual = root.join("sockets").join(&name);
        let is_too_long = usual.as_os_str().len() > MAX_PATH_BYTES;
        let private =
            || tempfile::Builder::new().prefix("pihost-").permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp");
        let elsewhere = is_too_long.then(private).transpose()?;
        let endpoint = elsewhere.as_ref().map_or(usual, |folder| folder.path().join(name));
        let registry = Registry { root, dead_after: desk.limits.offline_after };
        Ok(Self { desk, registry, endpoint, glanced: Mutex::default(), elsewhere })
    }

    fn listen(&self) -> std::io::Result<UnixListener> {
        let _turn = self.registry.lock()?;
        fs::set_permissions(&self.registry.root, Permissions::from_mode(0o700))?;
        private_folder(&self.registry.root.join("sockets"))?;
        // The identity's lock proves that whoever left it is gone.
        let _ = fs::remove_file(&self.endpoint);
        UnixListener::bind(&self.endpoint)
    }

    /// A request as a line, or `None` if it is too long.
    fn request(&self, kind: &str, id: &str, fields: Value, to: &str) -> Option<String> {
        let mut request = json!({
            "type": kind,
            "msg_id": id,
            "sender_session": self.desk.identity.session,
            "sender_endpoint": self.endpoint,
            "hops": 0,
            "timestamp": timestamp(),
        });
        if let (Value::Object(request), Value::Object(fields)) = (&mut request, fields) {
            request.extend(fields);
        }
        line::encode(&request, Reader::of(to))
    }

    async fn serve(&self, mut stream: UnixStream) -> std::io::Result<()> {
        let request = line::read(&mut stream).await?.unwrap_or_default();
        let id = request["msg_id"].as_str().map(one_line).unwrap_or_default();
        let answer = match self.answer(request) {
            Ok(Some(card)) => json!({"type": "pong", "msg_id": id, "agent_card": card}),
            Ok(None) => json!({"type": "ack", "msg_id": id}),
            Err(error) => json!({"type": "nack", "msg_id": id, "error": error}),
        };
        stream.write_all(line::encode(&answer, Reader::Any).unwrap_or_default().as_bytes()).await?;
        // Closing with input unread would reset the connection, and the caller would miss a refusal.
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
    }

    /// A ping's answer is our card.
    fn answer(&self, request: Value) -> Result<Option<Card>, &'static str> {
        let Envelope { r#type, msg_id, sender_session, sender_endpoint } =
            Envelope::deserialize(&request).or(Err(MALFORMED))?;
        match r#type.as_str() {
            "ping" => Ok(Some(self.desk.card())),
            "response" => {
                let reply = Reply::deserialize(&request).or(Err(MALFORMED))?;
                self.desk.settle(&msg_id, Some(&sender_session), reply.into());
                Ok(None)
            }
            "prompt" if !request["hops"].is_number() => Err("hops exceeded"),
            "prompt" => {
                check_name("message's id", &msg_id).or(Err(MALFORMED))?;
                let said = |field: &str| one_line(request[field].as_str().unwrap_or_default());
                let sender = Sender {
                    session_id: one_line(&sender_session),
                    name: said("sender_name"),
                    cwd: said("sender_cwd"),
                };
                let letter = Letter::deserialize(&request).or(Err(MALFORMED))?;
                let inbound = Inbound { msg_id, sender, letter, return_path: sender_endpoint, arrived: None };
                match self.desk.receive(&inbound) {
                    Reception::Refused(why) => Err(why),
                    Reception::Taken | Reception::Repeat => Ok(None),
                }
            }
            _ => Err("unknown type"),
        }
    }

    async fn ping(&self, Entry { card, endpoint, .. }: Entry) -> Card {
        let ping = self.request("ping", &new_id(), Value::Null, &card.session_id).unwrap_or_default();
        let pong = line::exchange(&endpoint, &ping, PING_PATIENCE).await.unwrap_or_default();
        match Card::deserialize(&pong["agent_card"]) {
            Ok(Card { model, purpose, context_used_pct, queue_depth, .. }) => {
                Card { model, purpose, context_used_pct, queue_depth, status: Health::Online, ..card }
            }
            Err(_) => Card { status: Health::Offline, ..card },
        }
    }
}

#[async_trait]
impl Link for SocketLink {
    async fn stay(&self) -> Result<Infallible> {
        let listener = self.listen().with_context(|| format!("cannot listen on {}", self.endpoint.display()))?;
        let register = || self.registry.enter(self.desk.card(), &self.endpoint).context("cannot write to the registry");
        self.desk.joined(register()?, self.registry.root.display().to_string());
        let renew = async {
            loop {
                self.desk.next_heartbeat(GLANCE_PERIOD, REWRITE_PERIOD).await;
                ensure!(self.endpoint.exists(), "its socket was removed");
                ensure!(register()? == self.desk.card().name, "its name was taken");
            }
        };
        let accept = async {
            let mut open = FuturesUnordered::new();
            loop {
                tokio::select! {
                    accepted = listener.accept(), if open.len() < MAX_CONNECTIONS => {
                        open.push(timeout(line::PATIENCE, self.serve(accepted?.0)));
                    }
                    Some(_) = open.next() => {}
                }
            }
        };
        tokio::select! {
            lost = renew => lost,
            lost = accept => lost,
        }
    }

    async fn peers(&self, pool: &str) -> Result<Vec<Card>> {
        let others = self.registry.entries(pool).into_iter().filter(|entry| entry.endpoint != self.endpoint);
        Ok(stream::iter(others.map(|entry| self.ping(entry)).collect::<Vec<_>>()).buffer_unordered(64).collect().await)
    }

    async fn send(&self, id: &str, target: &str, letter: &Letter) -> Result<(Receipt, u64), Unsent> {
        let own = self.desk.card();
        let Entry { card: peer, endpoint, pid, .. } = self.registry.find(&own.project, target).ok_or(Unsent::Absent)?;
        let mut fields = json!(letter);
        (fields["sender_name"], fields["sender_cwd"]) = (own.name.into(), own.cwd.into());
        let too_long = || anyhow!("the prompt is {}. Put it in a file, and send its path", line::too_long());
        let request =
            self.request("prompt", id, fields, &peer.session_id).ok_or_else(|| Unsent::Refused(too_long()))?;
        match line::exchange(&endpoint, &request, line::PATIENCE).await {
            Ok(answer) if answer["type"] == "ack" => Ok((
                Receipt { id: id.into(), peer_id: peer.session_id, peer_name: peer.name, delivered: true },
                pid as u64,
            )),
            Ok(answer) => {
                let why = one_line(answer["error"].as_str().unwrap_or("it gave no reason"));
                Err(Unsent::Refused(anyhow!("{} refused the prompt: {why}", peer.name)))
            }
            Err(error) if line::is_deserted(&error) => Err(Unsent::Absent),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                Err(Unsent::Interrupted(anyhow!("{} takes no more connections", peer.name)))
            }
            Err(error) => Err(Unsent::Refused(anyhow!(
                "{} did not confirm the prompt, and may or may not run it: {error}",
                peer.name
            ))),
        }
    }

    async fn claim(&self, _: &Inbound) -> Result<bool> {
        Ok(true)
    }

    async fn reply(&self, inbound: &Inbound, answer: &Answer) -> Result<()> {
        let asker = &inbound.sender.session_id;
        let encode = |answer: Answer| self.request("response", &inbound.msg_id, json!(Reply::from(answer)), asker);
        let too_long = || format!("the reply is {}. Ask for it in a file", line::too_long());
        let request = encode(answer.clone()).or_else(|| encode(Err(too_long()))).unwrap_or_default();
        match line::exchange(inbound.return_path.as_ref(), &request, line::PATIENCE).await {
            // An asker that has been restarted may listen somewhere else.
            Err(error) if line::is_deserted(&error) => {
                let moved = self.registry.with_id(asker).ok_or(error)?;
                Ok(line::exchange(&moved.endpoint, &request, line::PATIENCE).await.map(drop)?)
            }
            sent => Ok(sent.map(drop)?),
        }
    }

    /// The mark is the peer's pid.
    async fn check(&self, Sent { receipt, mark, .. }: &Sent) -> Result<Option<Answer>> {
        let find = || {
            let named = self.registry.find(&self.desk.card().project, &receipt.peer_name);
            named
                .filter(|entry| entry.card.session_id == receipt.peer_id)
                .or_else(|| self.registry.with_id(&receipt.peer_id))
        };
        let has_ended = match find() {
            // We have been restarted, and so may the peer have been.
            Some(entry) if *mark == 0 => {
                self.desk.set_mark(&receipt.id, entry.pid as u64);
                entry.card.started_at.parse().is_ok_and(|started| is_made_before(&receipt.id, started))
            }
            Some(entry) if entry.pid as u64 != *mark => true,
            // One that is only reconnecting soon listens again.
            Some(entry) if entry.is_deserted() => {
                sleep(PING_PATIENCE).await;
                entry.is_deserted()
            }
            Some(_) => false,
            // A live peer writes a deleted entry again.
            None => !is_running(*mark as i32),
        };
        Ok(has_ended.then(|| Err(format!("{} ended before it answered", receipt.peer_name))))
    }

    async fn leave(&self) {
        self.registry.withdraw(&self.desk.card());
        let _ = fs::remove_file(&self.endpoint);
        self.elsewhere.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }

    async fn pool_may_have_changed(&self) {
        let (started, pool) = (Instant::now(), self.desk.card().project);
        while started.elapsed() < self.desk.limits.heartbeat {
            let now = self.registry.changed_at(&pool);
            if std::mem::replace(&mut *self.glanced.lock(), now) != now {
                return;
            }
            sleep(GLANCE_PERIOD.min(self.desk.limits.heartbeat)).await;
        }
    }
}
