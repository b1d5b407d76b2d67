//! `/team inbox`: the members' packets, and then whatever waits for the user's decision.

use naming::Stamp;
use pihost_sdk::{Result, detached, runtime, ui};

use super::{Lead, for_each};
use crate::packet::{Packet, State};
use crate::picture::{Member, Picture, Standing};

/// How many packets that have been seen already are shown again.
const RECENT: usize = 5;
const MOST_SHOWN: usize = 40;

impl Lead {
    pub async fn inbox(&self, name: &str) -> Result {
        let picture = self.picture()?;
        let members: Vec<&Member> =
            if name.is_empty() { picture.members.iter().collect() } else { vec![picture.member(name)?] };
        self.show_packets(&picture, &members)?;
        for member in &members {
            let name = &member.seat.name;
            match (member.standing, &member.status.outcome) {
                (Standing::Reported(State::Question), Some((_, question))) => {
                    ui::warning(format!(
                        "{name} waits for an answer to: {question}\nAnswer with /team send {name} ANSWER"
                    ));
                }
                (Standing::Approval, _) if !runtime::about().has_ui => {
                    ui::warning(format!(
                        "{name} waits for an approval, which needs a terminal: {}",
                        member.task(&picture.run)
                    ));
                }
                (Standing::Approval, _) => {
                    let is_answered = detached::present(&picture.run.agent_id(name)).await?;
                    ui::info(if is_answered {
                        format!("{name} has your answer.")
                    } else {
                        format!("{name} was not answered.")
                    });
                }
                _ => {}
            }
        }
        if picture.is_over_limit() { self.offer_to_spend_more(&picture).await } else { Ok(()) }
    }

    fn show_packets(&self, picture: &Picture, members: &[&Member]) -> Result {
        let mut packets = Vec::new();
        for Member { seat, .. } in members {
            let own = Packet::load_all(&picture.run, &seat.name)?.into_iter();
            packets.extend(own.map(|(number, packet)| (number >= seat.seen, &seat.name, number, packet)));
        }
        packets.sort_by_key(|(.., packet)| packet.at);
        let (old, new): (Vec<_>, Vec<_>) = packets.into_iter().partition(|(is_new, ..)| !is_new);
        let (shown, left) = new.split_at(new.len().min(MOST_SHOWN));
        for (is_new, name, _, packet) in old.iter().skip(old.len().saturating_sub(RECENT)).chain(shown) {
            let time = Stamp::at(packet.at).readable();
            ui::info(format!("{time}{} {}", if *is_new { " (new)" } else { "" }, packet.describe(name)));
        }
        match left.len() {
            0 if old.is_empty() && new.is_empty() => ui::info("No packets yet."),
            0 => {}
            more => ui::info(format!("{more} more are new. Run /team inbox again for those.")),
        }
        self.update(|run| {
            for (_, name, number, _) in shown {
                run.seat_mut(name).into_iter().for_each(|seat| seat.seen = seat.seen.max(number + 1));
            }
        })
    }

    async fn offer_to_spend_more(&self, picture: &Picture) -> Result {
        let (allowance, title) =
            (picture.run.allowance, format!("The team has spent {}, and is paused.", picture.spending()));
        if !ui::confirm(&title, &format!("Allow another ${allowance:.2}?")).await {
            ui::info(title);
            return Ok(());
        }
        let now = self.picture()?;
        self.update(|run| run.limit = now.spent() + allowance)?;
        ui::info(format!("The limit is now ${:.2}.", self.run().limit));
        let paused = now.names(|member| member.standing == Standing::Reported(State::Paused));
        for_each(&paused, async |name| self.send(name, "The spending limit has been raised. Carry on.").await).await?;
        self.deliver_backlog().await
    }
}
