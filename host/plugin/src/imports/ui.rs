//! The `ui` interface.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pihost_agent::screen::{self, Dialog, Form, Overlay, Placed};
use pihost_agent::{Audience, Event, Rendering, ToolOutput};
use pihost_config::Theme;
use pihost_model::Message;
use serde_json::Value;

use super::{Result, State, invalid, label, view};
use crate::bindings::wit::types::Level;
use crate::bindings::wit::ui::{Host, KeyPress, Node, Question, RenderRequest, Slot};
use crate::plugin::{Entry, Handle, MailKind, Plugin, TaskKind, Topic};
use crate::request::Answer;

const MAX_VIEWS: usize = 64;
const MAX_OPTIONS: usize = 5000;
/// How far back a new renderer is asked to draw, after a resume or a reload.
const REDRAWN_MESSAGES: usize = 200;

impl From<Slot> for screen::Slot {
    fn from(slot: Slot) -> Self {
        match slot {
            Slot::Header => Self::Header,
            Slot::Footer => Self::Footer,
            Slot::Status => Self::Status,
            Slot::AboveEditor => Self::AboveEditor,
            Slot::BelowEditor => Self::BelowEditor,
            Slot::Working => Self::Working,
        }
    }
}

impl State {
    /// Subscribes a renderer, and has it draw what is already in the transcript.
    fn add_renderer(&mut self, topic: Topic) -> Handle {
        let handle = self.plugin.subscribe(topic.clone());
        self.plugin.redraw_history(handle, &topic);
        handle
    }
}

impl Plugin {
    pub(crate) fn redraw_history(self: &Arc<Self>, handle: Handle, topic: &Topic) {
        let recent: Vec<_> = self.agent.session().context().iter().rev().take(REDRAWN_MESSAGES).cloned().collect();
        for (at, message) in recent.iter().enumerate() {
            let output = || ToolOutput::from(&**message);
            match (&**message, topic) {
                (Message::Custom(custom), Topic::RenderMessage(kind)) if custom.custom_type == *kind => {
                    self.render(handle, &Rendering::key(message), &Value::Null, Some(&output()));
                }
                (Message::ToolResult(result), Topic::RenderTool(name)) if result.tool_name == *name => {
                    let replies = recent[at..].iter().filter_map(|earlier| {
                        if let Message::Assistant(reply) = &**earlier { Some(reply) } else { None }
                    });
                    if let Some(call) =
                        replies.flat_map(|reply| reply.calls()).find(|call| call.id == result.tool_call_id)
                    {
                        self.render(handle, &call.id, &call.arguments, Some(&output()));
                    }
                }
                _ => {}
            }
        }
    }
}

impl Host for State {
    fn notify(&mut self, level: Level, text: String) {
        if self.plugin.may_send("notices", text.len()) {
            self.plugin.notify(level.into(), label(&text));
        }
    }

    fn alert(&mut self, text: String) {
        if self.plugin.may_send("alerts", text.len()) {
            self.agent.screen.change().alert = Some(format!("{}: {}", self.plugin.name(), label(&text)));
        }
    }

    fn set_title(&mut self, title: String) {
        self.agent.screen.change().title = Some(label(&title));
    }

    fn ask(&mut self, title: String, question: Question, timeout: Option<u32>) -> Handle {
        let (size, form) = match question {
            Question::Confirm(message) => (0, Form::Confirm(label(&message))),
            Question::Input(placeholder) => (0, Form::Input(label(&placeholder))),
            Question::Editor(text) => (text.len(), Form::Editor(text)),
            Question::Select(options) => {
                (options.iter().map(String::len).sum(), Form::Select(options.into_iter().take(MAX_OPTIONS).collect()))
            }
        };
        self.plugin.may_send("dialogs", size);
        let dialog = Dialog::new(Some(self.plugin.name()), &label(&title), form)
            .within(timeout.map(|ms| Duration::from_millis(ms.into())));
        self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            match outbox.plugin.agent.screen.ask(dialog).await {
                Some(answer) => outbox.finish(answer),
                None => outbox.finish(()),
            }
        })
    }

    fn take_answer(&mut self, handle: Handle) -> Option<String> {
        self.take(handle)
    }

    fn show(&mut self, slot: Slot, key: String, nodes: Vec<Node>) -> Result<()> {
        let new =
            Placed { owner: self.plugin.name().into(), slot: slot.into(), key: label(&key), view: view::build(nodes)? };
        let views = &mut self.agent.screen.change().views;
        let held = views.iter().filter(|placed| placed.owner == new.owner).count();
        match views
            .iter_mut()
            .find(|placed| (&placed.owner, placed.slot, &placed.key) == (&new.owner, new.slot, &new.key))
        {
            _ if self.plugin.stopped.is_cancelled() => {}
            Some(placed) => *placed = new,
            None if held >= MAX_VIEWS => return Err(invalid(format!("a plugin may show at most {MAX_VIEWS} views"))),
            None => views.push(new),
        }
        Ok(())
    }

    fn hide(&mut self, slot: Slot, key: String) {
        let hidden = (self.plugin.name(), slot.into(), key.as_str());
        self.agent
            .screen
            .change()
            .views
            .retain(|placed| (placed.owner.as_str(), placed.slot, placed.key.as_str()) != hidden);
    }

    fn open_overlay(&mut self, nodes: Vec<Node>) -> Result<Handle> {
        self.spend("overlays", 0)?;
        let (view, outbox) = (view::build(nodes)?, self.plugin.outbox());
        let handle = outbox.handle;
        let on_key = move |key: String, field| {
            let kind = if key == "closed" { MailKind::Last } else { MailKind::News };
            outbox.post(KeyPress { key, field }, kind);
        };
        let overlay =
            Arc::new(Overlay { owner: self.plugin.name().into(), view: Mutex::new(view), on_key: Box::new(on_key) });
        if self.agent.screen.audience == Audience::Terminal {
            self.agent.screen.change().overlays.push(Arc::downgrade(&overlay));
        } else {
            (overlay.on_key)("closed".into(), None);
        }
        Ok(self.hold(handle, overlay))
    }

    fn update_overlay(&mut self, overlay: Handle, nodes: Vec<Node>) -> Result<()> {
        let view = view::build(nodes)?;
        if let Some(Entry::Held(held)) = self.plugin.books.lock().entries.get(&overlay)
            && let Some(overlay) = held.downcast_ref::<Overlay>()
        {
            *overlay.view.lock() = view;
            self.agent.screen.redraw();
        }
        Ok(())
    }

    fn take_key(&mut self, overlay: Handle) -> Option<KeyPress> {
        self.take(overlay)
    }

    fn on_render_tool(&mut self, name: String) -> Result<Handle> {
        let tools = self.agent.offers().all_tools();
        let is_own =
            tools.iter().any(|tool| tool.spec.name == name && tool.owner.as_deref() == Some(self.plugin.name()));
        self.require(
            is_own || self.plugin.capabilities().conversation,
            &format!("draw {name}, which is not its own tool"),
            "conversation",
        )?;
        Ok(self.add_renderer(Topic::RenderTool(label(&name))))
    }

    fn on_render_message(&mut self, kind: String) -> Handle {
        // Only a plugin that can steer has messages of its own; any other would be reading somebody else's.
        let wants = self.plugin.capabilities();
        match self.require(wants.steer || wants.conversation, "draw messages", "steer") {
            Ok(()) => self.add_renderer(Topic::RenderMessage(label(&kind))),
            Err(_) => self.plugin.new_handle(),
        }
    }

    fn take_render_request(&mut self, handle: Handle) -> Option<RenderRequest> {
        self.take(handle)
    }

    fn render(&mut self, reply: Handle, collapsed: Vec<Node>, expanded: Option<Vec<Node>>) -> Result<()> {
        let collapsed = view::build(collapsed)?;
        let expanded = expanded.map_or_else(|| Ok(collapsed.clone()), view::build)?;
        self.plugin.answer(reply, Answer::Rendering(Rendering { collapsed, expanded }));
        Ok(())
    }

    fn size(&mut self) -> (u16, u16) {
        self.agent.screen.read().size
    }

    fn themes(&mut self) -> Vec<String> {
        self.agent.screen.read().theme_names()
    }

    fn theme(&mut self) -> String {
        self.agent.screen.read().theme.name.clone()
    }

    fn set_theme(&mut self, name: String) -> Result<()> {
        if name != self.theme() {
            self.spend("theme changes", 0)?;
            self.agent.screen.change().use_theme(&label(&name)).map_err(invalid)?;
            self.agent.emit(Event::ThemeChanged);
        }
        Ok(())
    }

    fn add_theme(&mut self, json: String) -> Result<()> {
        let theme = Theme::parse(&label(&json)).map_err(invalid)?;
        self.agent.screen.read().add_theme(theme).map_err(invalid)
    }
}
