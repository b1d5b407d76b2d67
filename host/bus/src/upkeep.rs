//! What a member does in the background: staying connected, following its pool, and chasing its prompts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::desk::{Desk, Sent};
use crate::link::Link;
use crate::message::Event;
use crate::peer::{Card, one_line};

const CHECK_PERIOD: Duration = Duration::from_secs(1);
const POOL_PERIOD: Duration = Duration::from_millis(200);

pub(crate) async fn others(desk: &Desk, link: &dyn Link, pool: Option<&str>) -> Result<Vec<Card>> {
    let mut peers = link.peers(pool.unwrap_or(&desk.card().project)).await?;
    peers.retain(|peer| peer.session_id != desk.identity.session);
    peers.iter_mut().for_each(|peer| peer.session_id = one_line(&peer.session_id));
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(peers)
}

/// Tries until it works, or for that long.
pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(limit: Duration, attempt: impl Fn() -> F) -> Option<T> {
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
pub(crate) struct Backoff(u32);

impl Backoff {
    /// From 25 ms to about 2 s, and uneven, so that a pool does not rejoin all at once.
    pub async fn wait(&mut self) {
        let base = 25 << self.0.min(6);
        self.0 += 1;
        sleep(Duration::from_millis(base + fastrand::u64(..base / 2))).await;
    }
}

pub(crate) async fn upkeep(desk: Arc<Desk>, link: Arc<dyn Link>, reconnect: Arc<Notify>, watches: bool) {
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
