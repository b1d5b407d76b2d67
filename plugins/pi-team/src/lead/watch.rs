//! Follows the members: draws the dashboard, alerts the user, and wakes the lead's model when it has something to do.

use std::collections::BTreeSet;

use delegation::text::first_line;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{Delivery, Message};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::View;
use pihost_sdk::{Result, Shared, Subscription};

use super::{Lead, VIEW_KEY, current};
use crate::dashboard;
use crate::packet::{Packet, State};
use crate::picture::{Member, Picture, Standing, last_words};

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Noticed {
    pub hub_problem: Option<String>,
    drawn: Option<View>,
    /// What the user has been alerted to, of what is still so.
    alerts: BTreeSet<String>,
    failure: Option<String>,
}

pub(super) fn subscribe() -> [Subscription; 3] {
    let counted = Shared::new(session::totals().cost);
    let charge = async move |_| {
        let total = session::totals().cost;
        match (current(), total - counted.replace(total)) {
            (Some(lead), spent) if spent > 0.0 => {
                lead.update(|run| run.lead_cost += spent)?;
                lead.check_limit()
                    .or_else(|over| if session::is_idle() { Ok(()) } else { pihost_sdk::steer::abort().and(Err(over)) })
            }
            _ => Ok(()),
        }
    };
    let recount = async move |_| {
        counted.set(session::totals().cost);
        Ok(())
    };
    let look = async || current().map_or(Ok(()), |lead| lead.look_once());
    [session::on(Moment::TurnEnd, charge), session::on(Moment::SessionStart, recount), time::every(INTERVAL, look)]
}

/// What the user must hear of, with a key that differs from one such event to the next.
fn alert(member: &Member) -> Option<(String, String)> {
    let Member { seat, status, agent, .. } = member;
    let (number, text) =
        match (member.standing, agent.as_ref().and_then(|agent| agent.question.as_ref()), &status.outcome) {
            (Standing::Approval, Some(question), _) => {
                (question.number, format!("needs your approval, in /team inbox: {}", first_line(&question.text)))
            }
            (Standing::Reported(State::Question), _, Some((_, question))) => {
                (status.packets as u64, format!("asks: {question}"))
            }
            (Standing::Dead, ..) => (seat.generation.into(), "has died. /team refresh replaces it.".into()),
            _ => return None,
        };
    Some((format!("{} {:?} {number}", seat.name, member.standing), format!("{} {text}", seat.name)))
}

impl Lead {
    /// A fault that lasts is reported once, not five times a second.
    fn look_once(&self) -> Result {
        let looked = self.look();
        let failure = looked.as_ref().err().map(|error| error.message.clone());
        if std::mem::replace(&mut self.noticed.borrow_mut().failure, failure.clone()) == failure {
            Ok(())
        } else {
            looked
        }
    }

    fn look(&self) -> Result {
        let picture = self.picture()?;
        let view = self.shows_dashboard.then(|| dashboard::view(&picture));
        if let Some(view) = view.filter(|view| self.noticed.borrow().drawn.as_ref() != Some(view)) {
            ui::show(Slot::AboveEditor, VIEW_KEY, view.clone())?;
            self.noticed.borrow_mut().drawn = Some(view);
        }
        self.raise_alerts(&picture);
        if session::is_idle() && self.has_news(&picture)? {
            Message::new("team-inbox", self.take_news(&picture)?).send(Delivery::FollowUp)?;
        }
        Ok(())
    }

    fn raise_alerts(&self, picture: &Picture) {
        let paused =
            || format!("The team has spent {}, and is paused. /team inbox can raise its limit.", picture.spending());
        let limit = picture.is_over_limit().then(|| (format!("limit {}", picture.run.limit), paused()));
        let alerts: Vec<_> = picture.members.iter().filter_map(alert).chain(limit).collect();
        let earlier = std::mem::replace(
            &mut self.noticed.borrow_mut().alerts,
            alerts.iter().map(|(key, _)| key.clone()).collect(),
        );
        for (_, text) in alerts.iter().filter(|(key, _)| !earlier.contains(key)) {
            ui::warning(text);
            ui::alert(text);
        }
    }

    fn untold(picture: &Picture, member: &Member) -> Result<Vec<Packet>> {
        let (told, filed) = (member.seat.told, member.status.packets);
        let all = if told < filed { Packet::load_all(&picture.run, &member.seat.name)? } else { Vec::new() };
        Ok(all.into_iter().filter(|(number, _)| (told..filed).contains(number)).map(|(_, packet)| packet).collect())
    }

    /// Whether the lead's model should be woken. Packets that call for nothing wait until the team has gone quiet.
    fn has_news(&self, picture: &Picture) -> Result<bool> {
        if picture.is_over_limit() {
            return Ok(false);
        }
        for member in &picture.members {
            let untold = Self::untold(picture, member)?;
            let is_due =
                |packet: &Packet| packet.state.is_pressing() || packet.state == State::Waiting && picture.is_quiet();
            // Only a member whose turn is over can be sent more work without it crossing the packet.
            if is_unmourned(member) || !member.standing.is_busy() && untold.iter().any(is_due) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the lead's model has not been told, which from now on it has.
    pub(super) fn take_news(&self, picture: &Picture) -> Result<String> {
        let mut news = Vec::new();
        for member in &picture.members {
            let (name, untold) = (&member.seat.name, Self::untold(picture, member)?);
            // Progress that a later packet supersedes would only fill the lead's context.
            let is_current = |(at, packet): &(usize, &Packet)| {
                packet.state != State::Progress || at + 1 == untold.len() || !packet.commits.is_empty()
            };
            news.extend(untold.iter().enumerate().filter(is_current).map(|(_, packet)| packet.describe(name)));
            if is_unmourned(member) {
                let words = last_words(&picture.run, name)?.map(|words| format!(" It {words}")).unwrap_or_default();
                news.push(format!("{name} has died, and team_refresh would replace it.{words}"));
            }
        }
        self.update(|run| {
            for (seat, member) in run.seats.iter_mut().zip(&picture.members) {
                seat.told = member.status.packets;
                seat.mourned = if member.standing == Standing::Dead { seat.generation } else { seat.mourned };
            }
        })?;
        let standings: Vec<_> =
            picture.members.iter().map(|member| format!("{} {}", member.seat.name, member.standing.word())).collect();
        let news = if news.is_empty() { "No new packets.".into() } else { news.join("\n\n") };
        Ok(format!("{news}\n\nThe team now: {}.", standings.join(", ")))
    }

    /// Waits until the run has ended, or nothing more can happen without the user.
    pub async fn settle(&self) -> Result {
        while self.is_leading() {
            let picture = self.picture()?;
            if picture.is_quiet() && session::is_idle() && !self.has_news(&picture)? {
                self.raise_alerts(&picture);
                ui::info(picture.describe());
                break;
            }
            time::sleep(INTERVAL).await;
        }
        Ok(())
    }
}

fn is_unmourned(member: &Member) -> bool {
    member.standing == Standing::Dead && member.seat.mourned < member.seat.generation
}
