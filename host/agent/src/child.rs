//! One child agent: starting it, and following it to its end.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pihost_model::{Block, Delta, Message, Scoped, Usage, text_of};
use pihost_session::{Header, Record, Session};
use pihost_workspace::real_path;
use tokio::sync::watch;

use crate::agent::{Agent, Hold};
use crate::event::{Event, Level, Outcome};
use crate::family::Member;
use crate::input::Delivery;
use crate::offers::{Offers, is_listed};
use crate::prompt::Section;
use crate::text::head;
use crate::tool::ToolEntry;
use crate::tools::{describe_call, is_built_in_tool};
use crate::turn::answer_of;

const RECENT_CALLS: usize = 10;
const WRITING_TOOLS: [&str; 3] = ["edit", "write", "bash"];

/// `wit/children.wit` describes each field.
#[derive(Default)]
pub struct Brief {
    pub name: String,
    pub prompt: String,
    pub persona: String,
    pub model: Option<String>,
    pub tools: Vec<String>,
    pub read_only: bool,
    pub folder: Option<String>,
    pub resume: Option<String>,
    pub max_turns: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    #[default]
    Running,
    Done,
    Failed,
    Stopped,
}

#[derive(Clone, Default)]
pub struct Report {
    pub standing: Standing,
    pub conversation: String,
    pub model: String,
    pub notes: Vec<String>,
    pub text: String,
    pub problem: Option<String>,
    pub recent_calls: Vec<String>,
    pub turns: u32,
    pub tool_calls: u32,
    /// With its descendants'.
    pub usage: Usage,
    pub context: u64,
    pub context_window: u64,
}

pub(crate) struct Child {
    pub parent: Arc<Agent>,
    pub report: watch::Sender<Report>,
    pub max_turns: Option<u32>,
    id: String,
    name: String,
    depth: usize,
    persona: String,
    tools: Vec<String>,
}

/// Dropping it stops the child. Until then, [`Agent::quiet`] waits.
pub struct Running {
    pub reports: watch::Receiver<Report>,
    agent: Arc<Agent>,
    _hold: Hold,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.agent.abort();
    }
}

impl Agent {
    /// `None` for the main agent.
    pub fn child_name(&self) -> Option<&str> {
        self.child.as_ref().map(|child| child.name.as_str())
    }

    pub(crate) fn main(&self) -> &Self {
        self.child.as_ref().map_or(self, |child| child.parent.main())
    }

    pub fn start_child(self: &Arc<Self>, brief: Brief) -> Result<Running> {
        self.start_child_after(Vec::new(), brief)
    }

    /// The child's conversation begins with `history`.
    pub(crate) fn start_child_after(self: &Arc<Self>, history: Vec<Arc<Message>>, brief: Brief) -> Result<Running> {
        let (limits, depth) = (&self.settings().pihost.agents, self.child.as_ref().map_or(1, |child| child.depth + 1));
        ensure!(
            depth <= limits.max_depth,
            "agents may be only {} deep (pihost.agents.maxDepth). Do this yourself",
            limits.max_depth
        );
        ensure!(
            self.family.running() < limits.max_running,
            "{} agents are running already (pihost.agents.maxRunning). Wait for one to end",
            limits.max_running
        );
        ensure!(!brief.prompt.trim().is_empty(), "the task is empty");
        let is_ending = self.running.borrow().as_ref().is_some_and(|cancel| cancel.is_cancelled());
        ensure!(!is_ending && (self.child.is_none() || !self.is_idle()), "its parent has been stopped");

        let mut workspace = self.workspace.clone();
        let cannot_write =
            self.child.as_ref().is_some_and(|own| own.tools.iter().all(|tool| !WRITING_TOOLS.contains(&&**tool)));
        workspace.is_read_only |= brief.read_only || cannot_write;
        if let Some(folder) = &brief.folder {
            let real = real_path(&workspace.dirs.places.absolute(folder));
            ensure!(
                real.is_dir() && real.starts_with(&self.main().workspace.dirs.places.cwd),
                "{folder} is not a folder within the project"
            );
            workspace.dirs.places.cwd = real;
        }
        let (mut notes, mut session) =
            (Vec::new(), self.child_session(brief.resume.as_deref(), &workspace.dirs.places.cwd)?);
        history.into_iter().try_for_each(|message| session.append(Record::Message(message)))?;
        let (model, level) = self.child_model(brief.model.as_deref()).unwrap_or_else(|why| {
            notes.push(format!(
                "It uses {} in place of {}: {why:#}",
                self.model().reference(),
                brief.model.unwrap_or_default()
            ));
            (self.model(), None)
        });
        let known = self.offers().all_tools();
        let exists = |name: &String| known.iter().any(|tool| is_listed(std::slice::from_ref(name), &tool.spec.name));
        let unknown: Vec<_> = brief.tools.iter().filter(|name| !exists(name)).cloned().collect();
        notes.extend(
            (!unknown.is_empty()).then(|| format!("It goes without {}: there is no such tool.", unknown.join(", "))),
        );

        let Brief { name, prompt, persona, tools, max_turns, .. } = brief;
        let (id, conversation, context_window) =
            (session.header().id.clone(), bookmark(&session), model.context_window);
        let (report, reports) = watch::channel(Report {
            conversation,
            model: model.reference(),
            context_window,
            notes: notes.clone(),
            ..Report::default()
        });
        let child = Child {
            parent: self.clone(),
            report,
            max_turns,
            id: id.clone(),
            name: name.clone(),
            depth,
            persona,
            tools,
        };
        let thinking = level.unwrap_or(self.state.lock().thinking);
        let agent = Self::assemble(workspace, session, (model, thinking), Some(child), self.shared.clone());
        let unsaved = Arc::default();
        self.family.add(Member {
            id,
            name,
            depth,
            prompt: head(&prompt, 500).into(),
            report: reports.clone(),
            agent: Arc::downgrade(&agent),
            unsaved,
        });
        notes.into_iter().for_each(|note| agent.notify(Level::Warning, note));
        agent.enqueue(Message::user(vec![Block::text(prompt)]), Delivery::Steer)?;
        self.screen.redraw();
        Ok(Running { reports, _hold: self.hold(), agent })
    }

    /// Takes what `--model` takes, or a tier. `None` means this agent's own.
    pub fn child_model(&self, wanted: Option<&str>) -> Result<Scoped> {
        let (own, settings) = (self.model(), self.settings());
        match wanted.map(|wanted| settings.pihost.agents.tiers.get(wanted).map_or(wanted, String::as_str)) {
            Some(tier @ ("fast" | "strongest")) => {
                // Price stands in for strength, since the parent may be on a better model than the provider's usual one.
                let listed = self.registry().of_tier(&own.provider, tier);
                Ok((
                    listed.filter(|listed| tier == "fast" || listed.cost.output >= own.cost.output).unwrap_or(own),
                    None,
                ))
            }
            Some(pattern) => self.find_model(pattern),
            None => Ok((own, None)),
        }
    }

    /// A new session, or an earlier one at the entry that `resume` names.
    fn child_session(&self, resume: Option<&str>, cwd: &std::path::Path) -> Result<Session> {
        let (id, leaf) = resume.map(|mark| mark.split_once(':').unwrap_or((mark, ""))).unwrap_or_default();
        let earlier = self.family.member(id);
        ensure!(earlier.as_ref().is_none_or(|member| !member.is_running()), "it is still working on its last task");
        let path = |id: &str| self.shelf.as_ref().map(|shelf| shelf.path_for_child(id));
        let mut session = match (earlier.and_then(|member| member.unsaved.lock().take()), path(id)) {
            (Some(session), _) => session,
            (_, Some(path)) if !id.is_empty() && path.exists() => Session::open(&path, cwd)?.0,
            _ => {
                ensure!(leaf.is_empty(), "its earlier conversation is gone");
                let header = Header { parent_session: self.session().path().map(Into::into), ..Header::new(cwd, None) };
                let path = path(&header.id);
                return Ok(Session::create(header, path));
            }
        };
        // One that was cut off before it had reported any entry goes on from wherever it got to.
        if !leaf.is_empty() {
            session.move_to(Some(session.position(leaf).context("its earlier conversation is damaged")?))?;
        }
        Ok(session)
    }
}

fn bookmark(session: &Session) -> String {
    format!("{}:{}", session.header().id, session.leaf().map_or("", |at| &session.entries()[at].id))
}

impl Child {
    pub fn tools_among(&self, offers: &Offers, is_read_only: bool) -> Vec<Arc<ToolEntry>> {
        // A plugin's own `bash` is beyond our confinement.
        let could_write = |tool: &ToolEntry| {
            ["edit", "write"].contains(&&*tool.spec.name) || tool.owner.is_some() && is_built_in_tool(&tool.spec.name)
        };
        let is_given = |tool: &Arc<ToolEntry>| {
            is_listed(&self.tools, &tool.spec.name)
                && offers.permits(&tool.spec.name)
                && offers.selection.leaves_to_children(tool)
        };
        offers.all_tools().into_iter().filter(|tool| is_given(tool) && !(is_read_only && could_write(tool))).collect()
    }

    pub fn role(&self, is_read_only: bool) -> Section {
        let limit = if is_read_only {
            " You are read-only: you cannot change any file, and commands have no network."
        } else {
            ""
        };
        let duty =
            "Another agent has given you a task, and will read only your last message, so put your whole answer there.";
        ("role", format!("<role>\n{}\n</role>", format!("{duty}{limit}\n\n{}", self.persona).trim()))
    }

    /// Takes an event of the child `agent`'s, in the place of the plugins and the front end.
    pub fn take(&self, event: Event, agent: &Agent) {
        let main = agent.main();
        match &event {
            Event::Notice { level, text, .. } => return main.notify(*level, format!("Agent {}: {text}", self.name)),
            Event::MessageUpdate { assistant_message_event: Delta::TextStart { .. }, .. } => {
                self.report.send_modify(|report| report.text.clear())
            }
            Event::MessageUpdate { assistant_message_event: Delta::TextDelta { delta, .. }, .. } => {
                self.report.send_modify(|report| report.text += delta)
            }
            Event::ToolExecutionStart { tool_name, args, .. } => self.report.send_modify(|report| {
                let (name, subject) = describe_call(tool_name, args);
                report.recent_calls.push(format!("{name} {}", head(subject.lines().next().unwrap_or_default(), 200)));
                report.recent_calls.drain(..report.recent_calls.len().saturating_sub(RECENT_CALLS));
                report.tool_calls += 1;
            }),
            Event::MessageEnd { message } => self.note_message(message, agent),
            Event::CompactionEnd { result: Some(result), .. } => {
                self.charge(&serde_json::from_value(result["usage"].clone()).unwrap_or_default(), agent)
            }
            Event::AgentSettled { outcome, .. } => self.end(outcome, agent),
            _ => {}
        }
        if agent.family.watched.lock().as_ref() == Some(&self.id) {
            main.emit(Event::Watched { id: self.id.clone(), event: event.into() });
        }
    }

    fn note_message(&self, message: &Message, agent: &Agent) {
        let (conversation, context) =
            Some(agent.session()).map(|session| (bookmark(&session), session.context_tokens())).unwrap_or_default();
        self.report.send_modify(|report| (report.conversation, report.context) = (conversation, context));
        if let Message::Assistant(reply) = message {
            let text = Some(text_of(&reply.content)).filter(|text| !text.trim().is_empty());
            self.report.send_modify(|report| {
                report.turns += 1;
                text.into_iter().for_each(|text| report.text = text);
            });
            self.charge(&reply.usage, agent);
        }
    }

    /// Adds to this child's report, to those above it, and to the main session.
    fn charge(&self, usage: &Usage, agent: &Agent) {
        if usage.tokens() == 0 && usage.cost.total == 0.0 {
            return;
        }
        let lineage = std::iter::successors(Some(self), |child| child.parent.child.as_ref());
        lineage.for_each(|child| child.report.send_modify(|report| report.usage += usage));
        agent.family.spend(usage.cost.total);
        let (main, model) = (agent.main(), agent.model());
        let (kind, provider, model) = (format!("agent:{}", self.name), model.provider.clone(), model.id.clone());
        let saved = main.session().append(Record::Spending { kind, provider, model, usage: usage.clone().into() });
        saved.unwrap_or_else(|error| main.notify(Level::Error, format!("{error:#}")));
        main.emit(Event::Spent);
    }

    fn end(&self, outcome: &Outcome, agent: &Agent) {
        agent.family.children_of(agent).iter().for_each(|child| child.abort());
        // Its file is let go at once, since whoever hears of the end may carry the conversation on.
        let session = std::mem::replace(
            &mut *agent.session(),
            Session::create(Header::new(&agent.workspace.dirs.places.cwd, None), None),
        );
        let problem = answer_of(outcome, session.context()).err();
        let standing = match outcome {
            Outcome::Aborted => Standing::Stopped,
            _ if problem.is_some() => Standing::Failed,
            _ => Standing::Done,
        };
        let conversation = bookmark(&session);
        if let Some(member) = agent.family.member(&self.id) {
            *member.unsaved.lock() = Some(session).filter(|session| session.path().is_none());
        }
        self.report.send_modify(|report| {
            (report.standing, report.problem, report.conversation) = (standing, problem, conversation)
        });
        agent.family.note_end();
        agent.screen.redraw();
    }
}
