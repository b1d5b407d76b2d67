//! The plugin inside a member: it takes the lead's messages, keeps its status up to date, and holds it to the limit.

mod claims;
mod commit;
mod report;

use std::cell::{Cell, RefCell};

use delegation::text::first_line;
use pihost_sdk::bus::{self, Event, Inbound, Membership, Transport};
use pihost_sdk::guard::{self, Then, ToolCall, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{Delivery, Message};
use pihost_sdk::{Context, Result, Value, conversation, runtime};

use crate::assignment;
use crate::git::Git;
use crate::packet::{Packet, Status};
use crate::run::{Run, Seat};

const MESSAGE_KIND: &str = "team-lead";
const REMEMBERED_MESSAGES: usize = 64;

struct Member {
    agent_id: String,
    name: String,
    /// As it was when this process started.
    run: Run,
    /// At the top of the worktree.
    git: Git,
    status: RefCell<Status>,
    /// What earlier generations spent.
    inherited_cost: f64,
    /// Whether the model has read a message from the lead, and has filed no packet since.
    owes_packet: Cell<bool>,
    /// How many times it has claimed files.
    claimings: Cell<u64>,
}

pub fn start(agent_id: &str) -> Result {
    let (run, name) = agent_id.split_once('.').context("this agent belongs to no run")?;
    let (run, cwd) = (Run::load(run)?, runtime::about().cwd);
    let top = format!("{cwd}/").strip_suffix(&run.prefix).unwrap_or(&cwd).trim_end_matches('/').to_owned();
    let earlier = Status::load(&run, name)?;
    // An earlier generation may have been killed between its two notes.
    let packets = Packet::load_all(&run, name)?.last().map_or(0, |(number, _)| number + 1);
    let member: &Member = Box::leak(Box::new(Member {
        agent_id: agent_id.into(),
        name: name.into(),
        git: Git(top),
        inherited_cost: earlier.cost,
        status: Status { claims: earlier.claims, commits: earlier.commits, packets, ..Status::default() }.into(),
        run,
        owes_packet: Cell::default(),
        claimings: Cell::default(),
    }));
    member.update(|_| {})?;

    report::add_tool(member)?;
    commit::add_tool(member)?;
    delegation::instruct(report::TOOL, || assignment::member_prompt(&member.run, &member.name))?;
    guard::on_tool_call(async move |call| member.judge(&call))?;
    guard::on_prompt(async move |_| Ok(member.refusal_to_spend()?.map_or(Verdict::Allow, Verdict::block)))?;
    conversation::on_message(async move |message| {
        member.owes_packet.set(member.owes_packet.get() || message.source.as_deref() == Some(MESSAGE_KIND));
        member.update(|_| {})
    })?;
    session::on(Moment::RunStart, async move |_| member.update(|status| status.is_working = true));
    session::on(Moment::Spent, async move |_| member.update(|_| {}));
    session::on(Moment::TurnEnd, async move |_| member.release_claims().await);
    session::on(Moment::RunEnd, async move |outcome| member.end_turn(&outcome).await);

    // The name itself is taken by coms-net, for the other members.
    let link = Membership::new(Transport::Network, format!("{name}-link"));
    let link = Membership { pool: Some(member.run.id.clone()), explicit: true, starts_hub: true, ..link };
    link.join(async move |link, event| match event {
        Event::Joined(presence) => member.update(|status| status.address = Some(presence.id)),
        Event::Inbound(inbound) => member.receive(link, inbound).await,
        _ => Ok(()),
    })?;
    Ok(())
}

impl Member {
    /// Changes the status, and publishes it with fresh figures.
    fn update(&self, change: impl FnOnce(&mut Status)) -> Result {
        let (mut status, totals) = (self.status.borrow_mut(), session::totals());
        let before = status.clone();
        change(&mut status);
        (status.context, status.cost) = (totals.context, self.inherited_cost + totals.cost);
        if let Some(model) = session::model() {
            (status.model, status.context_window) = (format!("{}/{}", model.provider, model.id), model.context_window);
        }
        if *status == before { Ok(()) } else { status.save(&self.agent_id) }
    }

    fn others<'a>(&self, run: &'a Run) -> Result<Vec<(&'a Seat, Status)>> {
        let others = run.seats.iter().filter(|seat| seat.name != self.name);
        others.map(|seat| Ok((seat, Status::load(run, &seat.name)?))).collect()
    }

    /// Members hold themselves to the limit, since there may be no lead to do it.
    fn refusal_to_spend(&self) -> Result<Option<String>> {
        let (run, own) = (Run::load(&self.run.id)?, self.inherited_cost + session::totals().cost);
        let spent = own + run.lead_cost + self.others(&run)?.iter().map(|(_, status)| status.cost).sum::<f64>();
        Ok((spent >= run.limit).then(|| format!("The run has spent ${spent:.2}, and its limit is ${:.2}.", run.limit)))
    }

    fn judge(&self, call: &ToolCall) -> Result<Verdict> {
        if call.tool == report::TOOL {
            return Ok(Verdict::Allow);
        }
        if let Some(reason) = self.refusal_to_spend()? {
            return Ok(Verdict::Block { reason, then: Then::EndRun });
        }
        let subject = match call.effects.paths.first().filter(|_| call.tool != "bash") {
            Some(access) => self.within(&access.path).unwrap_or(&access.path).into(),
            None => first_line(call.arguments.parse::<Value>()?["command"].as_str().unwrap_or_default()),
        };
        self.update(|status| status.activity = format!("{} {subject}", call.tool))?;
        Ok(self.keep_apart(&call.effects)?.map_or(Verdict::Allow, Verdict::block))
    }

    /// Anybody with the hub's token can send under any name, so a message counts only if the lead has it on record.
    async fn receive(&self, link: bus::Member, Inbound { id, letter, .. }: Inbound) -> Result {
        if !link.accept(&id).await? {
            return Ok(());
        }
        let run = Run::load(&self.run.id)?;
        let mut recorded = run.seat(&self.name)?.all_messages().filter(|known| !known.id.is_empty());
        let Some(message) =
            recorded.find(|known| Some(&known.id) == letter.conversation.as_ref() && known.text == letter.text)
        else {
            return link.refuse(&id, &format!("only the lead writes to this address. Send to {} instead", self.name));
        };
        if !self.status.borrow().has_heard(&message.id) {
            Message::new(MESSAGE_KIND, format!("From your team's lead:\n\n{}", message.text)).send(Delivery::Steer)?;
            self.update(|status| {
                status.heard.push(message.id.clone());
                // The first is its assignment, which must never look undelivered.
                if status.heard.len() > REMEMBERED_MESSAGES {
                    status.heard.remove(1);
                }
                (status.is_working, status.outcome, status.activity) = (true, None, String::new());
            })?;
        }
        link.reply(&id, "taken")
    }
}
