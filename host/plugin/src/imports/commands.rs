//! The `commands` interface.

use std::io::Write;

use pihost_agent::text::without_controls;
use pihost_agent::{BUILT_IN_COMMANDS, Command, Completer, Trigger};

use super::{Result, State, invalid, label};
use crate::bindings::wit::commands::{Completion, Host, Invocation, Subcommand, Suggestion};
use crate::bindings::wit::runtime::Mode;
use crate::plugin::{Handle, Outbox, Topic};
use crate::request::{Answer, Job};

const RESERVED_KEYS: &str =
    "ctrl+c ctrl+d ctrl+g ctrl+j ctrl+k ctrl+l ctrl+o ctrl+p ctrl+t ctrl+z ctrl+shift+p alt+enter";
const MAX_SUGGESTIONS: usize = 200;

impl State {
    fn offer_command(&mut self, trigger: Trigger, description: &str) -> Handle {
        let Outbox { plugin, handle } = self.plugin.outbox();
        let run = move |arguments| {
            let mut pending = plugin.request(handle, Some(Job::new()), |reply| Invocation { reply, arguments });
            Box::pin(async move {
                match pending.answer().await {
                    Answer::Done => Ok(()),
                    other => Err(other.into_problem()),
                }
            }) as _
        };
        let command = Command {
            owner: Some(self.plugin.name().into()),
            trigger,
            description: label(description),
            run: Box::new(run),
        };
        let command = self.agent.offers().commands.add(command);
        self.hold(handle, command)
    }

    /// Checks that `/name` is free for this plugin to take.
    pub(super) fn check_command_name(&self, name: &str) -> Result<()> {
        let is_plain = (1..=64).contains(&name.len())
            && name.chars().all(|letter| letter.is_alphanumeric() || "-_:.".contains(letter));
        match self.agent.offers().command(&Trigger::Slash(name.into())).and_then(|command| command.owner.clone()) {
            _ if !is_plain => Err(invalid(format!(
                "{:?} is not a command name: use letters, digits and hyphens, with no slash",
                label(name)
            ))),
            _ if BUILT_IN_COMMANDS.contains(&name) => Err(invalid(format!("/{name} is a built-in command"))),
            Some(owner) => Err(invalid(format!("/{name} already belongs to the plugin {owner}"))),
            None => Ok(()),
        }
    }
}

/// A key in lower case, with its modifiers in the order in which the terminal front end names them.
fn canonical_key(written: &str) -> Option<String> {
    let written = written.to_lowercase();
    let (modifiers, key) = written.rsplit_once('+').unwrap_or(("", &written));
    let held: Vec<&str> = ["ctrl", "shift", "alt"]
        .into_iter()
        .filter(|known| modifiers.split('+').any(|given| given == *known))
        .collect();
    let is_function_key = key.strip_prefix('f').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_bindable = is_function_key || !key.is_empty() && held.iter().any(|modifier| *modifier != "shift");
    (is_bindable && held.len() == modifiers.split_terminator('+').count())
        .then(|| [&held[..], &[key]].concat().join("+"))
}

impl Host for State {
    fn add_command(&mut self, name: String, description: String) -> Result<Handle> {
        self.check_command_name(&name)?;
        Ok(self.offer_command(Trigger::Slash(name), &description))
    }

    fn add_key(&mut self, key: String, description: String) -> Result<Handle> {
        let key = label(&key);
        match canonical_key(&key) {
            Some(key) if RESERVED_KEYS.split(' ').any(|reserved| reserved == key) => {
                Err(invalid(format!("{key} is one of pihost's own keys")))
            }
            Some(key) => Ok(self.offer_command(Trigger::Key(key), &description)),
            None => Err(invalid(format!("{key:?} cannot be bound: use ctrl or alt with a key, or a function key"))),
        }
    }

    fn take_invocation(&mut self, handle: Handle) -> Option<Invocation> {
        self.take(handle)
    }

    fn on_completion(&mut self, trigger: String) -> Result<Handle> {
        // A completer sees what is typed, so it may have only its own command's arguments, or words that opt in.
        let owner = trigger
            .strip_prefix('/')
            .and_then(|name| self.agent.offers().command(&Trigger::Slash(name.into()))?.owner.clone());
        let is_mark = trigger.len() == 1 && "#$%&+:^".contains(&trigger);
        if owner.as_deref() != Some(self.plugin.name()) && !is_mark {
            return Err(invalid(
                "a trigger is one of the plugin's own commands, added first and given as \"/name\", or one of # $ % & \
                 + : ^",
            ));
        }
        let Outbox { plugin, handle } = self.plugin.outbox();
        let complete = move |prefix| {
            let mut pending = plugin.request(handle, None, |reply| Completion { reply, prefix });
            Box::pin(async move {
                if let Some(Answer::Suggestions(found)) = pending.answer_or_silence().await {
                    found
                } else {
                    Vec::new()
                }
            }) as _
        };
        let completer = Completer { trigger, complete: Box::new(complete) };
        let completer = self.agent.offers().completers.add(completer);
        Ok(self.hold(handle, completer))
    }

    fn take_completion(&mut self, handle: Handle) -> Option<Completion> {
        self.take(handle)
    }

    fn suggest(&mut self, reply: Handle, suggestions: Vec<Suggestion>) {
        let ours = |given: &Suggestion| pihost_agent::Suggestion {
            value: label(&given.value),
            description: label(&given.description),
        };
        self.plugin.answer(reply, Answer::Suggestions(suggestions.iter().take(MAX_SUGGESTIONS).map(ours).collect()));
    }

    fn on_subcommand(&mut self, name: String) -> Result<Handle> {
        if !self.plugin.package.manifest.subcommands.iter().any(|declared| declared.name == name) {
            return Err(invalid(format!("{:?} is not under `subcommands` in plugin.yaml", label(&name))));
        }
        Ok(self.plugin.subscribe(Topic::Subcommand(name)))
    }

    fn take_subcommand(&mut self, handle: Handle) -> Option<Subcommand> {
        self.take(handle)
    }

    fn print(&mut self, text: String) {
        if self.plugins.options.mode != Mode::Subcommand {
            return self.plugin.log.lock().add("printed", &text);
        }
        // A reader that has gone, as `head` does, wants no more.
        let _ = std::io::stdout().write_all(without_controls(&text).as_bytes());
    }

    fn exit(&mut self, reply: Handle, code: u8) {
        self.plugin.answer(reply, Answer::Exit(code));
    }

    fn all(&mut self) -> Vec<Suggestion> {
        let all = self.agent.offers().slash_commands();
        all.into_iter().map(|command| Suggestion { value: command.value, description: command.description }).collect()
    }
}
