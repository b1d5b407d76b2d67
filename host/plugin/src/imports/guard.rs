//! The `guard` interface.

use std::sync::Arc;

use pihost_agent::{Question, Refusal, Ticket, ToolLimit, Verdict};
use pihost_workspace::{self as workspace, LimitRequest, Patterns, Writer, shell};
use tokio::sync::oneshot;

use super::{Result, State, invalid, label};
use crate::bindings::wit::guard::{
    Access, Action, Command, Doubt, DoubtKind, Effects, GitWriters, Host, Policy, Prompt, Then, ToolCall, WriteLimit,
};
use crate::bindings::wit::runtime::Mode;
use crate::plugin::{Handle, TaskKind, Topic};
use crate::request::Answer;

const MAX_POLICIES: usize = 64;
const MAX_PATTERNS: usize = 5000;

impl From<&workspace::Effects> for Effects {
    fn from(effects: &workspace::Effects) -> Self {
        let position = |at: Option<usize>| at.map(|at| at as u32);
        let command = |ours: &workspace::Command| Command { words: ours.words.clone(), input: ours.input.clone() };
        let access = |ours: &workspace::Access| Access {
            action: match ours.action {
                workspace::Action::List => Action::List,
                workspace::Action::Read => Action::Read,
                workspace::Action::Write => Action::Write,
                workspace::Action::Delete => Action::Delete,
            },
            path: ours.path.to_string_lossy().into(),
            named: ours.named.to_string_lossy().into(),
            recursive: ours.recursive,
            exists: ours.exists,
            is_directory: ours.is_directory,
            command: position(ours.command),
        };
        let doubt = |ours: &workspace::Doubt| Doubt {
            kind: match ours.kind {
                workspace::DoubtKind::Syntax => DoubtKind::Syntax,
                workspace::DoubtKind::Program => DoubtKind::Program,
                workspace::DoubtKind::Script => DoubtKind::Script,
                workspace::DoubtKind::Read => DoubtKind::Read,
                workspace::DoubtKind::Write => DoubtKind::Write,
                workspace::DoubtKind::Delete => DoubtKind::Delete,
                workspace::DoubtKind::RecursiveDelete => DoubtKind::RecursiveDelete,
            },
            text: ours.text.clone(),
            command: position(ours.command),
        };
        Self {
            commands: effects.commands.iter().map(command).collect(),
            paths: effects.paths.iter().map(access).collect(),
            doubts: effects.doubts.iter().map(doubt).collect(),
        }
    }
}

impl State {
    fn may_restrict(&mut self, attempt: &str) -> Result<()> {
        self.require(self.plugin.capabilities().restrict, attempt, "restrict")
    }

    fn publish_wishes(&mut self) {
        let workspace = &self.agent.workspace;
        self.wishes.rule_files = self.plugin.package.rule_files(&workspace.dirs);
        if !self.wishes.rule_files.is_empty() || !self.wishes.policies.is_empty() {
            workspace.confinement.policies.set(self.plugin.name(), self.wishes.clone());
        }
    }

    fn write_limit(&mut self, limit: WriteLimit) -> Result<workspace::WriteLimit> {
        let WriteLimit { reason, roots, except, by_products, git, sealed: is_sealed } = limit;
        if roots.len() + except.len() + by_products.len() > MAX_PATTERNS {
            return Err(invalid(format!("a limit may have up to {MAX_PATTERNS} patterns")));
        }
        let git_from = match git {
            GitWriters::Nobody => None,
            GitWriters::Plugins => Some(Writer::Program),
            GitWriters::Commands => Some(Writer::Command),
        };
        let request = LimitRequest { reason: label(&reason), roots, by_products, except, git_from, is_sealed };
        workspace::WriteLimit::new(request, &self.agent.workspace.dirs.places).map_err(invalid)
    }

    fn refusal(&self, reason: &str, then: Then) -> Refusal {
        Refusal { guard: self.plugin.name().into(), reason: label(reason), ends_run: then == Then::EndRun }
    }
}

impl Host for State {
    fn on_tool_call(&mut self) -> Result<Handle> {
        self.may_restrict("judge tool calls")?;
        self.plugin.books.lock().is_guard = true;
        // After a reload, the policies of the guard's last instance stay until it has made its own.
        if !self.agent.workspace.confinement.policies.has(self.plugin.name()) {
            self.publish_wishes();
        }
        Ok(self.plugin.subscribe(Topic::ToolCall))
    }

    fn on_main_tool_call(&mut self) -> Result<Handle> {
        self.may_restrict("judge tool calls").map(|()| self.plugin.subscribe(Topic::MainToolCall))
    }

    fn take_tool_call(&mut self, handle: Handle) -> Option<ToolCall> {
        self.take(handle)
    }

    fn on_prompt(&mut self) -> Result<Handle> {
        self.may_restrict("judge prompts").map(|()| self.plugin.subscribe(Topic::Prompt))
    }

    fn on_session_change(&mut self) -> Result<Handle> {
        self.may_restrict("judge session changes").map(|()| self.plugin.subscribe(Topic::SessionChange))
    }

    fn take_prompt(&mut self, handle: Handle) -> Option<Prompt> {
        self.take(handle)
    }

    fn block(&mut self, reply: Handle, reason: String, then: Then) {
        self.plugin.answer(reply, Answer::Verdict(Verdict::Block(self.refusal(&reason, then))));
    }

    fn question(&mut self, reply: Handle, reason: String, refusal: String, then: Then) -> Handle {
        let (outcome, decided) = oneshot::channel();
        let question = Question { reason: label(&reason), if_refused: self.refusal(&refusal, then), outcome };
        self.plugin.answer(reply, Answer::Verdict(Verdict::Ask(question)));
        self.plugin.spawn(TaskKind::Background, |outbox| async move { outbox.finish(decided.await == Ok(true)) })
    }

    fn take_outcome(&mut self, handle: Handle) -> Option<bool> {
        self.take(handle)
    }

    fn narrow_tools(&mut self, names: Option<Vec<String>>) -> Result<()> {
        self.may_restrict("narrow the tool set")?;
        let limit = names.map(|names| ToolLimit(names.iter().take(MAX_PATTERNS).map(|name| label(name)).collect()));
        let remains = &mut self.plugin.books.lock().remains;
        remains.retain(|kept| !kept.is::<Ticket<ToolLimit>>());
        if let Some(limit) = limit {
            let limit = self.agent.offers().limits.add(limit);
            remains.push(limit);
        }
        Ok(())
    }

    fn confine(&mut self, policy: Policy) -> Result<()> {
        self.may_restrict("hide files")?;
        if self.wishes.policies.len() >= MAX_POLICIES || policy.hidden.len() + policy.except.len() > MAX_PATTERNS {
            return Err(invalid(format!(
                "a plugin may add {MAX_POLICIES} policies, of up to {MAX_PATTERNS} patterns each"
            )));
        }
        let (hidden, except) =
            (Patterns::new(policy.hidden).map_err(invalid)?, Patterns::new(policy.except).map_err(invalid)?);
        self.wishes.policies.push(Arc::new(workspace::Policy { hidden, except }));
        self.publish_wishes();
        Ok(())
    }

    fn exempt(&mut self, commands: Vec<String>, paths: Vec<String>) -> Result<()> {
        self.may_restrict("exempt a program")?;
        if self.wishes.exemptions.len() >= MAX_POLICIES || commands.len() + paths.len() > MAX_PATTERNS {
            return Err(invalid(format!(
                "a plugin may add {MAX_POLICIES} exemptions, of up to {MAX_PATTERNS} entries each"
            )));
        }
        self.wishes
            .exemptions
            .push(Arc::new(workspace::Exemption { commands, paths: Patterns::new(paths).map_err(invalid)? }));
        self.publish_wishes();
        Ok(())
    }

    fn limit_writes(&mut self, limit: Option<WriteLimit>) -> Result<()> {
        self.may_restrict("limit writes")?;
        let limit = limit.map(|limit| self.write_limit(limit)).transpose()?;
        self.agent.workspace.confinement.limits.set(self.plugin.name(), limit);
        Ok(())
    }

    fn beyond_limit(&mut self, limit: WriteLimit, paths: Vec<Access>, by_command: bool) -> Result<Vec<String>> {
        self.may_restrict("judge paths by a limit")?;
        let (limit, places) = (self.write_limit(limit)?, &self.agent.workspace.dirs.places);
        let allowance = limit.for_writer(if by_command { Writer::Command } else { Writer::FileTool });
        let ours = |Access { action, path, named, recursive, exists, is_directory, .. }| {
            let action = match action {
                Action::Write => workspace::Action::Write,
                Action::Delete => workspace::Action::Delete,
                Action::List | Action::Read => return None,
            };
            let (path, named) = (path.into(), named.into());
            Some(workspace::Access { action, path, named, recursive, exists, is_directory, command: None })
        };
        let beyond = paths.into_iter().filter_map(ours).filter(|access| !allowance.permits(access));
        let names: std::collections::BTreeSet<_> = beyond.map(|access| places.short(&access.path)).collect();
        Ok(names.into_iter().collect())
    }

    fn describe(&mut self, script: String) -> Result<Effects> {
        self.may_restrict("describe a script")?;
        if self.plugins.options.mode != Mode::Subcommand {
            return Err(invalid("describe works only while a subcommand runs"));
        }
        // Other variables stay unknown, or this would be a way to read them.
        let variable = |name: &str| {
            std::env::var(name).ok().filter(|_| name == "TMPDIR").or((name == "PIHOST").then(pihost_agent::own_path))
        };
        Ok((&shell::analyze(&script, &self.agent.workspace.dirs.places, &variable)).into())
    }
}
