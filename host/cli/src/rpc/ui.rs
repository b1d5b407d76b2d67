//! Dialogs, notices and plugins' views, as requests to the client.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use pihost_agent::screen::{Dialog, Form, Slot};
use pihost_agent::text::without_controls;
use pihost_agent::{Agent, Event, Outcome};
use pihost_tui::plain_text;
use serde_json::{Value, json};

/// What the client has been told.
#[derive(Default)]
pub struct Client {
    dialogs: HashMap<String, Arc<Dialog>>,
    /// The last request about each status entry and widget, by its slot and key.
    views: HashMap<(bool, String), Value>,
}

/// A request's id, and its line. A null field is left out.
fn request(fields: Value) -> (String, String) {
    let id = format!("{:032x}", fastrand::u128(..));
    let mut line = json!({"type": "extension_ui_request", "id": id});
    let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.for_each(|(name, value)| line[name] = value.clone());
    (id, line.to_string())
}

/// The line for an event that is not one of Pi's, if the client should get one. A failure that
/// `is_in_reply` has reached it already.
pub fn own_line(event: Event, is_in_reply: bool) -> Option<String> {
    let (text, kind) = match event {
        Event::Line(line) => return Some(line),
        Event::Report { text } => (text, "info"),
        Event::AgentSettled { outcome: Outcome::Failed(why), .. } if !is_in_reply => (why, "error"),
        Event::Notice { source, level, text } => (
            source.map_or(text.clone(), |plugin| format!("{plugin}: {text}")),
            ["info", "warning", "error"][level as usize],
        ),
        _ => return None,
    };
    Some(request(json!({"method": "notify", "message": without_controls(&text), "notifyType": kind})).1)
}

fn question(dialog: &Dialog) -> Value {
    let mut fields = match &dialog.form {
        Form::Confirm(message) => json!({"method": "confirm", "message": message}),
        Form::Select(options) => json!({"method": "select", "options": options}),
        Form::Input(placeholder) | Form::Secret(placeholder) => json!({"method": "input", "placeholder": placeholder}),
        Form::Editor(prefill) => json!({"method": "editor", "prefill": prefill}),
    };
    let timeout =
        dialog.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1);
    (fields["title"], fields["timeout"], fields["plugin"]) = (json!(dialog.title), json!(timeout), json!(dialog.asker));
    fields
}

impl Client {
    /// Sends whatever has changed on the screen.
    pub fn catch_up(&mut self, agent: &Agent) {
        let (dialogs, placed, theme, title, text) = {
            let mut screen = agent.screen.read();
            (
                screen.dialogs(),
                screen.views.clone(),
                screen.theme.clone(),
                screen.title.take(),
                screen.editor_text.take(),
            )
        };
        let send = |fields| {
            let (id, line) = request(fields);
            agent.emit(Event::Line(line));
            id
        };
        let mut views = HashMap::new();
        for placed in placed.iter().filter(|placed| !placed.owner.is_empty()) {
            let key =
                if placed.key.is_empty() { placed.owner.clone() } else { format!("{}:{}", placed.owner, placed.key) };
            let text = plain_text(&placed.view, &theme);
            let widget = |placement| json!({"method": "setWidget", "widgetKey": key, "widgetLines": Vec::from_iter(text.lines()), "widgetPlacement": placement});
            let fields = match placed.slot {
                Slot::Status => json!({"method": "setStatus", "statusKey": key, "statusText": text}),
                Slot::AboveEditor => widget("aboveEditor"),
                Slot::BelowEditor => widget("belowEditor"),
                Slot::Header | Slot::Footer | Slot::Working => continue,
            };
            let name = (placed.slot == Slot::Status, key);
            if self.views.remove(&name).as_ref() != Some(&fields) {
                send(fields.clone());
            }
            views.insert(name, fields);
        }
        for (is_status, key) in std::mem::replace(&mut self.views, views).into_keys() {
            send(if is_status {
                json!({"method": "setStatus", "statusKey": key})
            } else {
                json!({"method": "setWidget", "widgetKey": key})
            });
        }
        title.into_iter().for_each(|title| _ = send(json!({"method": "setTitle", "title": title})));
        text.into_iter().for_each(|text| _ = send(json!({"method": "set_editor_text", "text": text})));

        self.dialogs.retain(|_, sent| dialogs.iter().any(|dialog| Arc::ptr_eq(dialog, sent)));
        for dialog in dialogs {
            if !self.dialogs.values().any(|sent| Arc::ptr_eq(sent, &dialog)) {
                self.dialogs.insert(send(question(&dialog)), dialog);
            }
        }
    }

    /// An answer that does not fit the question dismisses it.
    pub fn answer(&mut self, reply: &Value) {
        let Some(dialog) = reply["id"].as_str().and_then(|id| self.dialogs.remove(id)) else { return };
        let answer = match &dialog.form {
            _ if reply["cancelled"] == true => None,
            Form::Confirm(_) => reply["confirmed"].as_bool().map(|is_yes| if is_yes { "yes" } else { "no" }),
            Form::Select(options) => {
                reply["value"].as_str().filter(|value| options.iter().any(|option| option == value))
            }
            _ => reply["value"].as_str(),
        };
        dialog.answer(answer.map(Into::into));
    }
}
