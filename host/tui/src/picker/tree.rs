//! `/tree`: every branch of the session, to move among.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use pihost_agent::describe_call;
use pihost_agent::text::head;
use pihost_config::TreeFilter;
use pihost_model::{Message, text_of};
use pihost_session::{Entry, Record, Session};

use super::{Flow, Item, List, Picked, Picker};
use crate::app::App;
use crate::bindings::Way;
use crate::fuzzy::Matching;

const ACTIONS: &[(&str, &str)] = &[
    ("app.tree.editLabel", "labels"),
    ("app.tree.foldOrUp", "folds"),
    ("app.tree.unfoldOrDown", "unfolds"),
    ("app.tree.filter.cycleForward", "filters"),
    ("app.tree.toggleLabelTimestamp", ""),
    ("app.tree.filter.cycleBackward", ""),
    ("app.tree.filter.default", ""),
    ("app.tree.filter.noTools", ""),
    ("app.tree.filter.userOnly", ""),
    ("app.tree.filter.labeledOnly", ""),
    ("app.tree.filter.all", ""),
];
/// Each filter, the end of its action's id, and what the title says.
const FILTERS: [(TreeFilter, &str, &str); 5] = [
    (TreeFilter::Default, "default", ""),
    (TreeFilter::NoTools, "noTools", ": no tools"),
    (TreeFilter::UserOnly, "userOnly", ": prompts"),
    (TreeFilter::LabeledOnly, "labeledOnly", ": labelled"),
    (TreeFilter::All, "all", ": everything"),
];
const LABEL_BYTES: usize = 400;
/// Of deeper branches, only this many levels are drawn.
const MAX_LEVELS: usize = 6;

#[derive(Default)]
struct Tree {
    filter: TreeFilter,
    /// Positions whose descendants are hidden.
    folded: HashSet<usize>,
    shows_times: bool,
    /// For each listed position, the first of its stretch without a fork.
    stretches: HashMap<usize, usize>,
}

/// An entry whose row is still to be made.
struct Node {
    at: usize,
    /// The lines drawn before its own row, and before those of its descendants.
    lead: String,
    rails: String,
    /// Where its stretch without a fork starts.
    stretch: usize,
}

/// `siblings`, last first, under a parent with these `rails` and this `stretch`.
fn fan_out(siblings: &[usize], rails: &str, stretch: Option<usize>) -> Vec<Node> {
    let node = |(number, &at): (usize, &usize)| {
        let (joint, below, stretch) = match siblings.len() {
            1 => ("", "", stretch.unwrap_or(at)),
            count if number + 1 == count => ("└ ", "  ", at),
            _ => ("├ ", "│ ", at),
        };
        let deeper = format!("{rails}{below}");
        let too_deep = deeper.chars().count().saturating_sub(2 * MAX_LEVELS);
        Node { at, lead: format!("{rails}{joint}"), rails: deeper.chars().skip(too_deep).collect(), stretch }
    };
    siblings.iter().enumerate().rev().map(node).collect()
}

/// By the call's id.
fn described_calls(entries: &[Entry]) -> HashMap<&str, String> {
    let mut described = HashMap::new();
    for message in entries.iter().filter_map(Entry::message) {
        let Message::Assistant(reply) = &**message else { continue };
        for call in reply.calls() {
            let (name, subject) = describe_call(&call.name, &call.arguments);
            described.insert(call.id.as_str(), format!("{name} {}", head(&subject, LABEL_BYTES)));
        }
    }
    described
}

fn time_of(entry: &Entry) -> Option<String> {
    let time = jiff::Timestamp::from_millisecond(entry.record.said()?.timestamp() as i64).ok()?;
    Some(time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(" %b %d %H:%M").to_string())
}

/// Who speaks, the token for that, and what is said.
fn summary(entry: &Entry, calls: &HashMap<&str, String>) -> (String, &'static str, String) {
    let aside = |kind: &str, text: &str| (kind.into(), "dim", text.into());
    let Some(message) = entry.record.said() else {
        return match &entry.record {
            Record::ModelChange { provider, id } => aside("model", &format!("{provider}/{id}")),
            Record::ThinkingChange(level) => aside("thinking", level.name()),
            Record::Custom { kind, .. } => aside("saved", kind),
            Record::Spending { kind, .. } => aside("usage", kind),
            Record::Label { label, .. } => aside("label", label.as_deref().unwrap_or_default()),
            Record::Name(name) => aside("name", name),
            Record::System(_) => aside("system", "the prompt and tools"),
            _ => aside("other", ""),
        };
    };
    let text = || {
        head(message.content().iter().find_map(|block| block.as_text()).unwrap_or_default().trim(), LABEL_BYTES)
            .to_owned()
    };
    match &**message {
        Message::User(_) => ("you".into(), "accent", text()),
        Message::Assistant(reply) if text().is_empty() => {
            ("reply".into(), "success", reply.error_message.clone().unwrap_or("(calls tools)".into()))
        }
        Message::ToolResult(result) => aside("tool", calls.get(&*result.tool_call_id).unwrap_or(&result.tool_name)),
        Message::BashExecution(run) => aside("!", &run.command),
        Message::Custom(custom) => (custom.custom_type.clone(), "customMessageLabel", text()),
        Message::BranchSummary(summary) | Message::CompactionSummary(summary) => {
            ("summary".into(), "warning", head(&summary.summary, LABEL_BYTES).into())
        }
        Message::Assistant(_) | Message::System(_) => (
            "reply".into(),
            "success",
            text().replace("**", "").replace("## ", "").trim_start_matches('#').replace('`', ""),
        ),
    }
}

impl Tree {
    fn is_listed(&self, entry: &Entry, is_labelled: bool) -> bool {
        match (self.filter, entry.record.said().map(|message| &**message)) {
            (TreeFilter::All, _) => true,
            (TreeFilter::LabeledOnly, _) => is_labelled,
            (TreeFilter::UserOnly, message) => matches!(message, Some(Message::User(_))),
            (_, None) | (TreeFilter::NoTools, Some(Message::ToolResult(_))) => is_labelled,
            (_, Some(Message::Assistant(reply))) => {
                is_labelled || reply.failed() || !text_of(&reply.content).trim().is_empty()
            }
            _ => true,
        }
    }

    /// The rows, and for each position the nearest listed one at or above it.
    fn items(&mut self, session: &Session) -> (Vec<Item>, Vec<Option<usize>>) {
        let (entries, labels, branch) = (session.entries(), session.labels(), session.path_to(session.leaf()));
        let (mut nearest, mut roots, mut children) =
            (Vec::<Option<usize>>::new(), Vec::new(), vec![Vec::new(); entries.len()]);
        for (at, entry) in entries.iter().enumerate() {
            let parent = entry.parent.and_then(|parent| nearest[parent]);
            let is_listed = self.is_listed(entry, labels.contains_key(&*entry.id));
            nearest.push(if is_listed { Some(at) } else { parent });
            parent.map_or(&mut roots, |parent| &mut children[parent]).extend(is_listed.then_some(at));
        }
        let (calls, here) = (described_calls(entries), session.leaf().and_then(|leaf| nearest[leaf]));
        let (mut pending, mut items) = (fan_out(&roots, "", None), Vec::new());
        self.stretches.clear();
        while let Some(Node { at, lead, rails, stretch }) = pending.pop() {
            let (entry, is_folded) = (&entries[at], self.folded.contains(&at) && !children[at].is_empty());
            let (who, token, text) = summary(entry, &calls);
            let label = labels.get(&*entry.id).map(|label| format!("[{label}] ")).unwrap_or_default();
            let mark = match branch.binary_search(&at) {
                _ if is_folded => "+ ",
                Ok(_) => "• ",
                Err(_) => "  ",
            };
            let time = self.shows_times.then(|| time_of(entry)).flatten().unwrap_or_default();
            let note = format!("{}{time}", if Some(at) == here { "here" } else { "" });
            items.push(Item {
                lead: (format!("{lead}{mark}{label}{who}: "), token),
                ..Item::new(at.to_string(), text, note)
            });
            self.stretches.insert(at, stretch);
            pending.extend(fan_out(if is_folded { &[] } else { &children[at] }, &rails, Some(stretch)));
        }
        (items, nearest)
    }

    fn show(&mut self, session: &Session, list: &mut List, wanted: Option<usize>) {
        let (items, nearest) = self.items(session);
        list.title = format!(
            "Session tree{}",
            FILTERS.iter().find(|(filter, ..)| *filter == self.filter).map_or("", |(.., name)| name)
        );
        list.set(items);
        wanted.and_then(|at| nearest[at]).into_iter().for_each(|at| _ = list.choose(&at.to_string()));
    }

    /// Gives the position to choose afterwards.
    fn act(&mut self, action: &str, chosen: Option<usize>, list: &List) -> Option<usize> {
        let current = FILTERS.iter().position(|(filter, ..)| *filter == self.filter).unwrap_or(0);
        let stretch = chosen.and_then(|at| self.stretches.get(&at).copied());
        match action.trim_start_matches("app.tree.") {
            "filter.cycleForward" => self.filter = FILTERS[Way::Forward.around(current, FILTERS.len())].0,
            "filter.cycleBackward" => self.filter = FILTERS[Way::Back.around(current, FILTERS.len())].0,
            "toggleLabelTimestamp" => self.shows_times ^= true,
            "foldOrUp" if chosen != stretch => return stretch,
            "foldOrUp" if self.folded.insert(chosen?) => {}
            "unfoldOrDown" if self.folded.remove(&chosen?) => {}
            way @ ("foldOrUp" | "unfoldOrDown") => {
                let listed: Vec<usize> = list.listed().filter_map(|id| id.parse().ok()).collect();
                let (before, after) = listed.split_at(listed.iter().position(|at| Some(*at) == chosen)?);
                let starts = |at: &&usize| self.stretches.get(at) == Some(at);
                return if way == "foldOrUp" {
                    before.iter().rfind(starts)
                } else {
                    after[1..].iter().find(starts).or(after.last())
                }
                .copied()
                .or(chosen);
            }
            named => {
                let (wanted, ..) = FILTERS.iter().find(|(_, name, _)| named.strip_prefix("filter.") == Some(name))?;
                self.filter = if self.filter == *wanted { TreeFilter::Default } else { *wanted };
            }
        }
        chosen
    }
}

/// Whether going to the entry `at` leaves any message of the present branch behind. A prompt goes back to the editor.
fn leaves_messages(session: &Session, at: usize) -> bool {
    let (entries, path) = (session.entries(), session.path_to(Some(at)));
    let is_prompt = entries[at].message().is_some_and(|said| matches!(**said, Message::User(_)));
    let is_left = |own: &usize| path.binary_search(own).is_err() || is_prompt && *own == at;
    session.path_to(session.leaf()).into_iter().filter(is_left).any(|own| entries[own].message().is_some())
}

fn go(app: &mut App, id: String, summary: Option<String>) -> Result<Flow> {
    if summary.is_some() {
        app.set_activity("Summarising the branch");
    }
    app.change_session(|agent| async move {
        let moved = agent.navigate(&id, summary.as_deref()).await;
        Ok(move |app: &mut App| {
            app.activity = app.activity.take().filter(|_| !app.agent.is_idle());
            match moved {
                Ok(prompt) => prompt.into_iter().for_each(|prompt| app.editor.put_first((&*prompt).into())),
                Err(error) => {
                    app.fail(&error);
                    app.take_back_queued();
                }
            }
        })
    });
    Ok(Flow::CloseAll)
}

fn offer_summary(id: String) -> Picker {
    let options = ["Leave it", "Summarise it", "Summarise it, with instructions"];
    Picker::menu("The branch that you are leaving", &options, move |app, choice| {
        let id = id.clone();
        match choice {
            2 => Ok(Flow::Open(Picker::question("What should the summary keep?", "", move |app, focus| {
                go(app, id.clone(), Some(focus.into()))
            }))),
            _ => go(app, id, (choice == 1).then(String::new)),
        }
    })
}

pub fn tree(app: &App) -> Result<Picker> {
    ensure!(
        app.agent.session().entries().iter().any(|entry| entry.message().is_some()),
        "this session has no messages yet"
    );
    let (mut tree, session_id) = (
        Tree { filter: app.agent.settings().tree_filter_mode, ..Tree::default() },
        app.agent.session().header().id.clone(),
    );
    let list = List { actions: ACTIONS, matching: Matching::Words, is_tall: true, ..List::titled("") };
    Ok(Picker::new(list, move |app, list, picked| {
        let (agent, skips_summary) = (app.agent.clone(), app.agent.settings().branch_summary.skip_prompt);
        let (session, mut chosen) = (agent.session(), list.chosen().and_then(|id| id.parse::<usize>().ok()));
        if session.header().id != session_id {
            return Ok(Flow::CloseAll);
        }
        let id = chosen.map(|at| session.entries()[at].id.clone());
        match (picked, chosen.zip(id)) {
            (Picked::Move | Picked::Cancel, _) => return Ok(Flow::Stay),
            (Picked::Confirm, Some((at, id))) => {
                let (branch, leaves_any) = (session.path_to(session.leaf()), leaves_messages(&session, at));
                let is_here = !leaves_any && branch.contains(&at);
                drop(session);
                return match (is_here, leaves_any && !skips_summary) {
                    (true, _) => Ok(Flow::Close),
                    (_, true) => Ok(Flow::Open(offer_summary(id))),
                    _ => go(app, id, None),
                };
            }
            (Picked::Action("app.tree.editLabel"), Some((_, id))) => {
                let present = session.labels().get(&*id).copied().unwrap_or_default().to_owned();
                return Ok(Flow::Open(Picker::question("Label", &present, move |app, label| {
                    let label = Some(label.to_owned()).filter(|label| !label.is_empty());
                    app.agent.session().append(Record::Label { target: id.clone(), label }).map(|()| Flow::Close)
                })));
            }
            (Picked::Action(action), _) => chosen = tree.act(action, chosen, list),
            _ => {}
        }
        tree.show(&session, list, chosen.or(session.leaf()));
        Ok(Flow::Stay)
    }))
}
