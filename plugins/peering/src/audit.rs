//! The log in the session: ids, names and hops, but never what was said.

use pihost_sdk::bus::{Presence, Receipt, Transport};
use pihost_sdk::runtime::{self, Level};
use pihost_sdk::{Value, json, session};

use crate::plugin_name;

pub(crate) const HANDED_ON: Happening = Happening::Other("handed_on");
const MAX_AWAITED: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) enum Happening {
    PromptOut,
    PromptIn,
    ResponseOut,
    ResponseIn,
    Other(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Audit(pub Transport);

impl Audit {
    fn kind(self) -> String {
        format!("{}-log", plugin_name(self.0))
    }

    /// Each transport has words of its own.
    fn word(self, happening: Happening) -> &'static str {
        let (over_sockets, over_network) = match happening {
            Happening::PromptOut => ("outbound_prompt", "prompt_out"),
            Happening::PromptIn => ("inbound_prompt", "prompt_in"),
            Happening::ResponseOut => ("outbound_response", "response_out"),
            Happening::ResponseIn => ("inbound_response", "response_in"),
            Happening::Other(word) => (word, word),
        };
        if self.0 == Transport::Sockets { over_sockets } else { over_network }
    }

    /// A session that cannot be written is reported elsewhere, and must not cost a peer its answer.
    pub fn note(self, happening: Happening, mut fields: Value) {
        fields["event"] = self.word(happening).into();
        session::save(&self.kind(), &fields).unwrap_or_else(|error| runtime::log(Level::Error, error.message));
    }

    pub fn boot(self, own: &Presence) {
        self.note(Happening::Other("boot"), json!({"session_id": own.id, "name": own.name, "project": own.pool}));
    }

    /// The name that this session last had, and its prompts that have had no outcome.
    pub fn recall(self) -> (Option<String>, Vec<Receipt>) {
        let (mut name, mut open) = (None, Vec::<Receipt>::new());
        for entry in session::saved::<Value>(&self.kind()).unwrap_or_default() {
            let field = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
            if entry["event"] == "boot" {
                name = Some(field("name"));
            } else if entry["event"] == self.word(Happening::PromptOut) {
                open.push(Receipt {
                    id: field("msg_id"),
                    peer_id: field("target_session"),
                    peer_name: field("target"),
                    delivered: true,
                });
            } else if [Happening::ResponseIn, HANDED_ON].iter().any(|end| entry["event"] == self.word(*end)) {
                open.retain(|receipt| entry["msg_id"] != receipt.id);
            }
        }
        open.drain(..open.len().saturating_sub(MAX_AWAITED));
        (name, open)
    }
}
