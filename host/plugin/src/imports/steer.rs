//! The `steer` interface.

use std::path::Path;

use pihost_agent::ToolChoice;
use pihost_agent::{self as agent, Event, Level};
use pihost_bundle::digest;
use pihost_config::{Skill, Template};
use pihost_model::{Block, Message, now_ms};
use pihost_session::Record;
use pihost_workspace::write_in_place;

use super::{Result, State, failed, invalid, label, parse_json};
use crate::bindings::wit::steer::{CustomMessage, Delivery, Draft, FileChange, Hook, Host, Turn};
use crate::plugin::{Handle, MailKind, TaskKind, Topic};
use crate::request::Answer;

impl From<Delivery> for agent::Delivery {
    fn from(delivery: Delivery) -> Self {
        match delivery {
            Delivery::Steer => Self::Steer,
            Delivery::FollowUp => Self::FollowUp,
            Delivery::Quiet => Self::Quiet,
        }
    }
}

impl State {
    fn choose_tools(&mut self, names: Vec<String>, choice: fn(Vec<String>) -> ToolChoice) -> Result<()> {
        self.may_steer("choose the active tools", 0)?;
        let all = self.agent.offers().all_tools();
        if let Some(unknown) =
            names.iter().find(|name| !name.contains('*') && all.iter().all(|tool| tool.spec.name != **name))
        {
            return Err(invalid(format!("there is no tool {:?}", label(unknown))));
        }
        self.tool_choice = Some(self.agent.offers().choices.add(choice(names)));
        Ok(())
    }

    /// `bytes` is the size of what it hands over.
    fn may_steer(&mut self, attempt: &str, bytes: usize) -> Result<()> {
        self.require(self.plugin.capabilities().steer, attempt, "steer")?;
        self.spend("messages and other steering", bytes)
    }

    /// Work that outlives the plugin, as a reload must. Print mode waits for it, and the user hears if it fails.
    fn later(&self, work: impl Future<Output = anyhow::Result<()>> + Send + 'static) {
        let (plugin, hold) = (self.plugin.clone(), self.agent.hold());
        tokio::spawn(async move {
            if let Err(error) = work.await {
                plugin.notify(Level::Error, format!("{error:#}"));
            }
            drop(hold);
        });
    }

    fn custom_message(&mut self, message: CustomMessage) -> Result<Message> {
        self.may_steer("send a message", message.text.len() + message.details.as_ref().map_or(0, String::len))?;
        Ok(Message::Custom(pihost_model::CustomMessage {
            custom_type: label(&message.kind),
            content: vec![Block::text(message.text)],
            display: message.display,
            details: message.details.as_deref().map(parse_json).transpose()?,
            timestamp: now_ms(),
        }))
    }

    fn offer_skill(&mut self, path: &Path, text: &str) -> Result<()> {
        let skill = Skill::parse(path, text).map_err(invalid)?;
        let skill = self.agent.offers().skills.add(skill);
        self.hold(self.plugin.new_handle(), skill);
        Ok(())
    }
}

impl Host for State {
    fn intercept(&mut self, hook: Hook) -> Result<Handle> {
        self.may_steer("rewrite what the agent sees", 0)?;
        Ok(self.plugin.subscribe(Topic::Hook(match hook {
            Hook::Input => agent::Hook::Input,
            Hook::SystemPrompt => agent::Hook::SystemPrompt,
            Hook::Context => agent::Hook::Context,
            Hook::ToolArguments => agent::Hook::ToolArguments,
            Hook::ToolResult => agent::Hook::ToolResult,
            Hook::Compaction => agent::Hook::Compaction,
        })))
    }

    fn take_draft(&mut self, handle: Handle) -> Option<Draft> {
        self.take(handle)
    }

    fn rewrite(&mut self, reply: Handle, value: String) {
        self.plugin.answer(reply, Answer::Rewrite(value));
    }

    fn send_prompt(&mut self, text: String, delivery: Delivery) -> Result<()> {
        self.may_steer("send a prompt", text.len())?;
        let agent = self.agent.clone();
        self.later(async move {
            agent.hooks().ready().await;
            agent.send_prompt(&text, Vec::new(), delivery.into()).await
        });
        Ok(())
    }

    fn send_message(&mut self, message: CustomMessage, delivery: Delivery) -> Result<()> {
        let message = self.custom_message(message)?;
        self.agent.enqueue(message, delivery.into()).map(drop).map_err(failed)
    }

    fn run_turn(&mut self, message: CustomMessage, tools: Option<Vec<String>>) -> Result<Handle> {
        let (message, agent) = (self.custom_message(message)?, self.agent.clone());
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let began = |is_beside| outbox.post(Turn::Began(is_beside), MailKind::News);
            outbox.finish(Turn::Ended(agent.run_turn(message, tools, began).await));
        }))
    }

    fn take_turn(&mut self, handle: Handle) -> Option<Turn> {
        self.take(handle)
    }

    fn stand_by(&mut self) -> Result<Handle> {
        self.may_steer("let turns run beside the agent", 0)?;
        Ok(self.hold(self.plugin.new_handle(), self.agent.stand_by().into()))
    }

    fn add_prompt(&mut self, name: String, template: String) -> Result<()> {
        self.may_steer("add a prompt template", template.len())?;
        self.check_command_name(&name)?;
        let template = Template::parse(&name, &template).map_err(invalid)?;
        let template = self.agent.offers().templates.add(template);
        self.hold(self.plugin.new_handle(), template);
        Ok(())
    }

    fn add_skill_file(&mut self, path: String) -> Result<()> {
        self.may_steer("add a skill", 0)?;
        let (real, bytes) = self.read_file(&path)?;
        self.offer_skill(&real, &String::from_utf8_lossy(&bytes))
    }

    fn add_skill(&mut self, text: String) -> Result<()> {
        self.may_steer("add a skill", text.len())?;
        // The model reads a skill from a file. A name made from the text keeps the system prompt stable.
        let folder = self.agent.workspace.dirs.skill_cache().join(&digest(text.as_bytes())[..16]);
        let path = folder.join(self.plugin.name()).join("SKILL.md");
        write_in_place(&path, text.as_bytes()).map_err(failed)?;
        self.offer_skill(&path, &text)
    }

    fn on_file_change(&mut self) -> Result<Handle> {
        self.may_steer("add to the results of edits", 0)?;
        Ok(self.plugin.subscribe(Topic::FileChange))
    }

    fn take_file_change(&mut self, handle: Handle) -> Option<FileChange> {
        self.take(handle)
    }

    fn set_active_tools(&mut self, names: Vec<String>) -> Result<()> {
        self.choose_tools(names, ToolChoice::Exactly)
    }

    fn add_active_tools(&mut self, names: Vec<String>) -> Result<()> {
        self.choose_tools(names, ToolChoice::Also)
    }

    fn set_model(&mut self, pattern: String) -> Result<()> {
        self.may_steer("switch the model", 0)?;
        self.agent.set_model(&label(&pattern)).map_err(invalid)
    }

    fn set_thinking(&mut self, level: String) -> Result<()> {
        self.may_steer("set the thinking level", 0)?;
        self.agent.set_thinking(level.parse().map_err(invalid)?);
        Ok(())
    }

    fn set_editor_text(&mut self, text: String) -> Result<()> {
        self.may_steer("set the editor's text", text.len())?;
        self.agent.screen.change().editor_text = Some(text);
        Ok(())
    }

    fn set_session_name(&mut self, name: String) -> Result<()> {
        self.may_steer("name the session", 0)?;
        self.agent.set_name(&label(&name)).map_err(failed)
    }

    fn set_label(&mut self, text: Option<String>) -> Result<()> {
        self.may_steer("label a message", 0)?;
        let mut session = self.agent.session();
        let newest = session.branch().rfind(|entry| entry.message().is_some()).map(|entry| entry.id.clone());
        let target = newest.ok_or_else(|| invalid("there is no message to label"))?;
        session.append(Record::Label { target, label: text.as_deref().map(label) }).map_err(failed)
    }

    fn propose_plugin(&mut self, path: String) -> Result<Handle> {
        self.may_steer("propose a plugin", 0)?;
        let package =
            self.plugins.options.library.open(&self.agent.workspace.dirs.places.absolute(&path)).map_err(invalid)?;
        let plugins = self.plugins.clone();
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            outbox.finish(plugins.propose(package).await.map_err(failed))
        }))
    }

    fn take_decision(&mut self, handle: Handle) -> Option<Result<bool>> {
        self.take(handle)
    }

    fn move_to(&mut self, entry: String) -> Result<Handle> {
        self.may_steer("move the conversation", 0)?;
        let agent = self.agent.clone();
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let moved = agent.navigate(&entry, None).await.map_err(failed);
            if let Ok(Some(prompt)) = &moved {
                agent.screen.change().editor_text = Some(pihost_model::text_of(prompt.content()));
            }
            outbox.finish(moved.map(drop));
        }))
    }

    fn take_move(&mut self, handle: Handle) -> Option<Result<()>> {
        self.take(handle)
    }

    fn abort(&mut self) -> Result<()> {
        self.may_steer("abort the run", 0).map(|()| self.agent.abort())
    }

    fn compact(&mut self, instructions: Option<String>) -> Result<()> {
        self.may_steer("compact the conversation", 0)?;
        let agent = self.agent.clone();
        self.later(async move {
            // How it went is an event of its own.
            let _ = agent.compact(instructions.as_deref()).await;
            Ok(())
        });
        Ok(())
    }

    fn new_session(&mut self, first_prompt: Option<String>) -> Result<()> {
        self.may_steer("start a new session", 0)?;
        let agent = self.agent.clone();
        self.later(async move {
            agent.idle().await;
            agent.new_session(None).await?;
            match first_prompt {
                Some(text) => agent.send_prompt(&text, Vec::new(), agent::Delivery::Steer).await,
                None => Ok(()),
            }
        });
        Ok(())
    }

    fn reload(&mut self) -> Result<()> {
        self.may_steer("reload the plugins", 0)?;
        let plugins = self.plugins.clone();
        self.later(async move {
            plugins.agent.idle().await;
            plugins.reload_everything().await
        });
        Ok(())
    }

    fn quit(&mut self) -> Result<()> {
        self.may_steer("quit pihost", 0)?;
        let agent = self.agent.clone();
        self.later(async move {
            agent.idle().await;
            agent.emit(Event::Quit);
            Ok(())
        });
        Ok(())
    }
}
