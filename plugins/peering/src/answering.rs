//! Inbound prompts, each answered in a turn of its own, in the order that they came.

use pihost_sdk::bus::Inbound;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{Delivery, Message, TurnNews};
use pihost_sdk::task::{Turn, Turns};
use pihost_sdk::view::{column, line, markdown, span};
use pihost_sdk::{Context, Result, Shared, Value, json, runtime, ui};

use crate::audit::Happening;
use crate::{Coms, plugin_name, tool_name, wording};

const DELIVERED: &str = "The note was delivered.";

#[derive(Clone, Copy)]
pub(crate) struct Answering {
    queue: Turns,
    tools: Shared<Option<Vec<String>>>,
    running: Shared<Vec<Running>>,
    /// The most hops of any note in the current run.
    noted_hops: Shared<Option<u32>>,
}

struct Running {
    id: String,
    hops: u32,
    is_beside: bool,
}

impl Answering {
    pub fn new(tools: Option<Vec<String>>) -> Self {
        let (queue, running, noted_hops) = Default::default();
        Self { queue, tools: Shared::new(tools), running, noted_hops }
    }

    /// For a prompt that the running tool sends. A child could be working for any of the open turns.
    pub fn next_hops(self) -> u32 {
        let is_child = runtime::caller().is_some();
        let most = |running: &Vec<Running>| {
            running.iter().filter(|turn| is_child || !turn.is_beside).map(|turn| turn.hops).max()
        };
        self.running.with(most).max(self.noted_hops.get()).map_or(0, |hops| hops + 1)
    }
}

impl Coms {
    fn inbound_kind(self) -> String {
        format!("{}-inbound", plugin_name(self.transport))
    }

    pub(crate) fn follow_turns(self) {
        session::on(Moment::RunEnd, async move |_| {
            // A note that came too late for that run has started another.
            if session::is_idle() {
                self.answering.noted_hops.set(None);
            }
            Ok(())
        });
        ui::on_render_message(&self.inbound_kind(), |text, details| {
            let details: Value = details.map(|details| details.parse()).transpose()?.unwrap_or_default();
            let said = |field: &str| details[field].as_str().unwrap_or_default().to_owned();
            let heading = [
                span(format!("◀ {}", said("sender_name"))).color("accent").bold(),
                span(format!("  {}", said("sender_cwd"))).color("dim"),
            ];
            let words = wording::unframe(&text);
            Ok(column([line(heading), markdown(&words[..words.floor_char_boundary(200_000)])]))
        });
    }

    pub(crate) async fn answer(self, inbound: Inbound) -> Result {
        let (member, Answering { queue, tools, .. }, id) = (self.member()?, self.answering, &inbound.id);
        let (sender, hops) = (&inbound.sender_name, inbound.letter.hops);
        self.audit.note(
            Happening::PromptIn,
            json!({"msg_id": id, "sender": sender, "sender_session": inbound.sender_id, "hops": hops}),
        );
        // A note joins a run that the guards have let start. No limit on tools could hold there.
        let joins_run = inbound.letter.is_note && !session::is_idle() && tools.with(Option::is_none);
        let place = if joins_run { None } else { Some(queue.wait().await) };
        if self.member().is_err() || !member.accept(id).await? {
            self.audit.note(Happening::Other("prompt_withdrawn"), json!({"msg_id": id}));
            return Ok(());
        }
        let answer = match place {
            Some(place) => self.run_turn(&inbound, place).await,
            None => self.pass_note(&inbound),
        };
        self.audit.note(Happening::ResponseOut, json!({"msg_id": id, "target": sender, "failed": answer.is_err()}));
        // Leaving has answered whatever was open.
        let Ok(member) = self.member() else { return Ok(()) };
        answer.map_or_else(|error| member.refuse(id, &error.message), |reply| member.reply(id, &reply))
    }

    fn message(self, inbound: &Inbound) -> Result<Message> {
        let details = json!({
            "msg_id": inbound.id,
            "sender_name": inbound.sender_name,
            "sender_cwd": inbound.sender_cwd,
            "hops": inbound.letter.hops,
        });
        Message::new(self.inbound_kind(), wording::frame(inbound, &tool_name(self.transport, "send")))
            .with_details(&details)
    }

    fn pass_note(self, inbound: &Inbound) -> Result<Value> {
        self.answering.noted_hops.update(|most| *most = Some(inbound.letter.hops).max(*most));
        self.message(inbound)?.send(Delivery::Steer).map(|()| DELIVERED.into())
    }

    /// The next prompt may queue once this one has begun, so that it can run if this one waits for a peer.
    async fn run_turn(self, inbound: &Inbound, place: Turn) -> Result<Value> {
        let (Answering { tools, running, .. }, mut place) = (self.answering, Some(place));
        let mut turn = self.message(inbound)?.run_turn(tools.get().as_deref())?;
        let answer = loop {
            match turn.next().await.context("the turn was lost")? {
                TurnNews::Began(is_beside) => {
                    running.update(|running| {
                        running.push(Running { id: inbound.id.clone(), hops: inbound.letter.hops, is_beside })
                    });
                    if inbound.letter.is_note {
                        self.member()?.reply(&inbound.id, DELIVERED)?;
                    }
                    if is_beside {
                        ui::info(format!("Answering {} in a side turn. /agents shows it.", inbound.sender_name));
                    }
                    drop(place.take());
                }
                TurnNews::Ended(answer) => break answer,
            }
        };
        running.update(|running| running.retain(|turn| turn.id != inbound.id));
        let text = answer.context("the peer's turn failed")?;
        match inbound.letter.schema {
            Some(_) => wording::json_in(&text).context("response not valid JSON"),
            None => Ok(text.into()),
        }
    }
}
