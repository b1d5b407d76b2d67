//! The lead's messages. Each is put on record, and then sent through the hub until its member has taken it.

use pihost_sdk::bus::{Event, Health, Letter};
use pihost_sdk::task::join_all;
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Result, bail, detached, runtime};

use super::{Lead, for_each};
use crate::packet::Status;
use crate::picture::{Member, Standing, last_words};
use crate::run::Message;
use crate::words::check_length;

/// Long enough for a hub that has died to be replaced, and for both sides to join it.
const PATIENCE_MS: u64 = 90_000;
/// A hub that dies takes the messages in it along, so one that it has accepted is sent again after this long.
const REPEAT_MS: u64 = 2000;
const JOINING_MS: u64 = 60_000;
const SEND_LIMIT: Duration = Duration::from_secs(5);
const KEPT_MESSAGES: usize = 8;

/// Sleeps, and gives the next pause.
async fn back_off(milliseconds: u64) -> u64 {
    time::sleep(Duration::from_millis(milliseconds)).await;
    (milliseconds + milliseconds / 3).min(500)
}

impl Lead {
    pub(super) fn note_connection(&self, event: &Event) {
        match event {
            Event::Joined(_) => self.noticed.borrow_mut().hub_problem = None,
            Event::Lost(why) => self.noticed.borrow_mut().hub_problem = Some(why.clone()),
            _ => {}
        }
    }

    pub fn hub_problem(&self) -> Option<String> {
        self.noticed.borrow().hub_problem.clone()
    }

    /// Gives the names of the peers that are there.
    pub(super) async fn wait_for_hub(&self) -> Result<Vec<String>> {
        let started = time::now();
        loop {
            let problem = match time::timeout(SEND_LIMIT, self.link.peers(None)).await {
                Some(Ok(peers)) => {
                    return Ok(peers
                        .into_iter()
                        .filter(|peer| peer.health == Health::Online)
                        .map(|peer| peer.name)
                        .collect());
                }
                Some(Err(error)) => error.message,
                None => self.hub_problem().unwrap_or("it does not answer".into()),
            };
            if time::now().saturating_sub(started) > JOINING_MS || !self.is_leading() {
                bail!("the hub cannot be reached: {problem}");
            }
            time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Waits a while for all who are starting to be in the pool, since a member's first act may be to ask another.
    pub(super) async fn wait_for_company(&self, name: &str) -> Result {
        let (started, mut pause) = (time::now(), 5);
        while time::now().saturating_sub(started) < JOINING_MS && self.is_alive(name)? {
            let present = self.wait_for_hub().await?;
            if self.starting.names().iter().all(|expected| present.contains(expected)) {
                break;
            }
            pause = back_off(pause).await;
        }
        Ok(())
    }

    fn is_alive(&self, name: &str) -> Result<bool> {
        let id = self.run.borrow().agent_id(name);
        Ok(detached::running()?.iter().any(|agent| agent.id == id))
    }

    pub async fn send(&self, name: &str, text: &str) -> Result<String> {
        self.check_limit()?;
        check_length(text)?;
        let picture = self.picture()?;
        let member = picture.member(name)?;
        let (name, message) =
            (&member.seat.name, Message { id: format!("{:016x}", runtime::random()), text: text.trim().into() });
        if message.text.is_empty() {
            bail!("the message is empty");
        }
        if matches!(member.standing, Standing::Dead | Standing::Stopped) {
            bail!("{name} is {}, so nothing was sent. Replace it with refresh first", member.standing.word());
        }
        let is_unheard = |message: &&Message| !message.id.is_empty() && !member.status.has_heard(&message.id);
        if member.seat.messages.iter().filter(is_unheard).count() >= KEPT_MESSAGES {
            bail!("{name} has yet to take {KEPT_MESSAGES} earlier messages, so nothing was sent");
        }
        self.update(|run| {
            run.seat_mut(name).map(|seat| {
                let oldest = seat.messages.iter().position(|message| !is_unheard(&message));
                oldest.filter(|_| seat.messages.len() >= KEPT_MESSAGES).map(|at| seat.messages.remove(at));
                seat.messages.push(message.clone());
            })
        })?;
        // A member takes the first message that it hears for its assignment.
        let mut pause = 5;
        while self.starting.names().contains(name) {
            pause = back_off(pause).await;
        }
        if let Some(assignment) = &self.run().seat(name)?.assignment {
            self.deliver(name, assignment).await?;
        }
        self.deliver(name, &message).await.map(|()| format!("Delivered to {name}."))
    }

    pub async fn broadcast(&self, text: &str) -> Result<String> {
        let names = self.picture()?.names(|member| !member.seat.is_stopped);
        if names.is_empty() {
            bail!("the team has no members");
        }
        for_each(&names, async |name| self.send(name, text).await.map(|_| "delivered".into())).await
    }

    /// Sends what an earlier lead put on record for live members, and did not live to deliver.
    pub(super) async fn deliver_backlog(&self) -> Result {
        let picture = self.picture()?;
        let catch_up = async |member: &Member| {
            for message in member.seat.all_messages().filter(|message| !message.id.is_empty()) {
                self.deliver(&member.seat.name, message).await?;
            }
            Ok(())
        };
        let live = picture.members.iter().filter(|member| member.agent.is_some() && !picture.is_over_limit());
        join_all(live.map(catch_up)).await.into_iter().collect()
    }

    /// A member takes a message once, however often it arrives.
    pub(super) async fn deliver(&self, name: &str, message: &Message) -> Result {
        let (_calling, run, started) = (self.calling.add(name), self.run(), time::now());
        let letter = Letter { conversation: Some(message.id.clone()), ..Letter::new(&message.text) };
        let (mut pause, mut sent_at, mut problem) = (5, None, None);
        loop {
            let (status, now) = (Status::load(&run, name)?, time::now());
            if status.has_heard(&message.id) {
                return Ok(());
            }
            if !self.is_alive(name)? {
                bail!("{name} ended before it took the message. {}", last_words(&run, name)?.unwrap_or_default());
            }
            if now.saturating_sub(started) > PATIENCE_MS || !self.is_leading() {
                let why = self.hub_problem().or(problem).unwrap_or("it does not answer".into());
                bail!("the message has not reached {name}: {why}. It is kept, and /team resend tries again");
            }
            if let Some(address) =
                status.address.filter(|_| sent_at.is_none_or(|at| now.saturating_sub(at) > REPEAT_MS))
            {
                match time::timeout(SEND_LIMIT, self.link.send(&address, &letter)).await {
                    Some(Ok(_)) if sent_at.is_none() => (sent_at, pause) = (Some(now), 5),
                    Some(Ok(_)) => sent_at = Some(now),
                    Some(Err(error)) => problem = Some(error.message),
                    None => {}
                }
            }
            pause = back_off(pause).await;
        }
    }
}
