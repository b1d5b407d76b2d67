//! A prompt's way from the editor to the agent, and back if it is not sent.

use pihost_agent::{BUILT_IN_COMMANDS, Delivery, Level, Trigger, slash_command};
use pihost_model::{Block, Message, text_of};

use crate::app::App;

#[derive(Clone)]
pub struct Prompt {
    pub text: String,
    pub images: Vec<Block>,
}

impl From<&Message> for Prompt {
    fn from(message: &Message) -> Self {
        let images = message.content().iter().filter(|block| matches!(block, Block::Image { .. }));
        Self { text: text_of(message.content()), images: images.cloned().collect() }
    }
}

/// `text`, which the editor showed as `shown`. A folded paste is no command whatever it starts with, and a space before
/// it keeps it so wherever it comes back unfolded, as from the history or the queue.
pub fn as_meant(text: &str, shown: &str) -> String {
    let is_command = |text: &str| text.starts_with(['!', '/']);
    if is_command(text) && !is_command(shown) { format!(" {text}") } else { text.into() }
}

/// The first line keeps its indentation.
fn trimmed(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    text[blank.rfind('\n').map_or(0, |feed| feed + 1)..].trim_end()
}

impl App {
    pub fn send_first_prompts(&mut self) {
        let (agent, prompts) = (self.agent.clone(), std::mem::take(&mut self.start.prompts));
        tokio::spawn(async move {
            for Prompt { text, images } in prompts {
                if let Err(error) = agent.submit(&text, images, Delivery::FollowUp).await {
                    agent.notify(Level::Error, format!("{error:#}"));
                }
            }
        });
    }

    pub fn submit(&mut self, delivery: Delivery) {
        if !self.menu.enter(&mut self.editor) || self.editor.shown().trim().is_empty() {
            return;
        }
        let shown = self.editor.shown().to_owned();
        let mut prompt = self.editor.take();
        prompt.text = as_meant(trimmed(&prompt.text), &shown);
        self.history.add(&prompt.text, &self.agent);
        self.transcript.follow();
        self.transcript.clear_selection();
        self.send(prompt, delivery);
    }

    /// Takes what the user typed: a shell command after `!`, a command of the terminal's, or something for the agent.
    fn send(&mut self, prompt: Prompt, delivery: Delivery) {
        if let Some(command) = prompt.text.strip_prefix('!') {
            let (is_private, command) = (command.starts_with('!'), command.trim_start_matches('!').trim().to_owned());
            self.user_commands += 1;
            return self.spawn(|agent| async move {
                let run = agent.run_for_user(&command, is_private, &|_| {}).await;
                Ok(|app: &mut App| {
                    app.user_commands -= 1;
                    run.err().iter().for_each(|error| app.fail(error));
                })
            });
        }
        let is_ours = |name: &str| {
            // Pi has /mcp built in. Here it comes with a plugin, once there is a server.
            let is_reserved = BUILT_IN_COMMANDS.contains(&name) || name == "mcp" && self.agent.hooks().is_ready();
            is_reserved && self.agent.offers().command(&Trigger::Slash(name.into())).is_none()
        };
        if let Some((name, argument)) = slash_command(&prompt.text).filter(|(name, _)| is_ours(name)) {
            return self.run_command(name, argument);
        }
        self.spawn(|agent| async move {
            agent.hooks().ready().await;
            let is_command = agent.is_command(&prompt.text);
            let sent = agent.submit(&prompt.text, prompt.images.clone(), delivery).await;
            Ok(move |app: &mut App| {
                if let Err(error) = sent {
                    app.fail(&error);
                    if !is_command {
                        app.editor.put_first(prompt);
                    }
                }
            })
        });
    }

    /// Puts what is queued back in the editor.
    pub fn take_back_queued(&mut self) {
        self.agent.clear_queues().concat().iter().rev().for_each(|message| self.editor.put_first(message.into()));
        self.menu.ignore(&self.editor);
    }
}
