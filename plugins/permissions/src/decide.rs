//! Judges each part of a call. The strictest decision wins.

use guard_rules::foreign::BUILT_IN_TOOLS;
use guard_rules::line::Line;
use guard_rules::paths::{PathPattern, Places, Target, beneath};
use guard_rules::wildcard::is_among;
use pihost_sdk::guard::{Access, Command, DoubtKind, Effects};

use crate::approvals::{self, Approval, Approvals};
use crate::rules::{Level, PROJECT_FILE, Rule, Rules, USER_FILE, is_change};

const DANGEROUS: &str = "rm rmdir shred dd mkfs* truncate mv ln chmod chown chgrp sudo doas su kill pkill killall shutdown reboot \
                         crontab systemctl mount umount sh bash zsh dash ksh fish eval exec source . env xargs curl wget ssh scp \
                         rsync nc";
/// Programs that only look, whatever their arguments, so that one approval can cover every use.
const HARMLESS: &str = "ls cat head tail wc grep echo pwd which stat du df diff ps cd";
/// Verbs that mean nothing without the next word, as in `npm run build`.
const OPEN_VERBS: &str = "run exec x dlx compose pr issue repo stash remote submodule";
/// Changing these changes what is allowed or run, so no blanket approval covers them.
const SENSITIVE_FOLDERS: [&str; 2] = [".pi", ".git"];

#[derive(Debug, PartialEq)]
pub enum Decision {
    Allow,
    /// `offer` is what the user could approve beyond this one call.
    Ask {
        reason: String,
        offer: Option<Approval>,
    },
    Deny(String),
}

impl Decision {
    fn ask(reason: impl Into<String>) -> Self {
        Self::Ask { reason: reason.into(), offer: None }
    }

    fn by(rule: &Rule) -> Self {
        match rule.level {
            Level::Allow => Self::Allow,
            Level::Ask => Self::ask(format!("{rule} asks for approval")),
            Level::Deny => Self::Deny(format!("{rule} denies this")),
        }
    }

    fn strictness(&self) -> u8 {
        match self {
            Self::Allow => 0,
            Self::Ask { offer: Some(_), .. } => 1,
            Self::Ask { offer: None, .. } => 2,
            Self::Deny(_) => 3,
        }
    }
}

pub struct Call<'a> {
    pub tool: &'a str,
    pub effects: &'a Effects,
    pub script: &'a str,
    pub places: &'a Places,
    pub rules: &'a Rules,
    pub approvals: &'a Approvals,
}

impl Call<'_> {
    pub fn decide(&self) -> Decision {
        let for_tool = self.rules.for_tool(self.tool);
        let is_trusted = for_tool.is_some_and(|rule| rule.level == Level::Allow);
        let mut decisions = Vec::from_iter(for_tool.map(Decision::by));
        let by_rule = |rule: Option<&Rule>, default: &dyn Fn() -> Decision| match rule {
            Some(rule) => Decision::by(rule),
            None if is_trusted => Decision::Allow,
            None => default(),
        };
        for command in &self.effects.commands {
            decisions.push(by_rule(self.rules.for_command(command), &|| self.command(command)));
        }
        let for_paths: Vec<_> =
            self.effects.paths.iter().map(|access| self.rules.for_path(self.tool, access, self.places)).collect();
        for (access, rule) in self.effects.paths.iter().zip(&for_paths) {
            decisions.push(by_rule(*rule, &|| self.path(access)));
            if is_change(access) && self.is_control(access) {
                decisions.push(Decision::Deny("only the user may change pihost's rules and settings".into()));
            }
        }
        let has_rules =
            !for_paths.is_empty() && for_paths.iter().all(|rule| rule.is_some_and(|rule| rule.names(self.tool)));
        decisions.push(by_rule(None, &|| self.whole(has_rules)));
        decisions.into_iter().rev().max_by_key(Decision::strictness).unwrap_or(Decision::Allow)
    }

    /// What no single command or path shows. `has_rules` says that rules for this tool cover all its paths.
    fn whole(&self, has_rules: bool) -> Decision {
        let tool = Approval::Tool(self.tool.into());
        if !BUILT_IN_TOOLS.contains(&self.tool) && !has_rules && !self.approvals.any(|approval| *approval == tool) {
            Decision::Ask { reason: format!("{tool} needs approval"), offer: Some(tool) }
        } else if self.effects.doubts.iter().any(|doubt| doubt.kind != DoubtKind::Read) {
            Decision::ask("only running it would tell what it does")
        } else if self.sets_variable() {
            Decision::ask("it sets a variable, which can change what a command does")
        } else {
            Decision::Allow
        }
    }

    /// The host's words leave assignments out, so this looks at how each command starts, erring towards asking.
    fn sets_variable(&self) -> bool {
        let is_keyword = |word: &&str| {
            is_among("if then elif else do while until ! time -p", word)
                || word.contains(['<', '>']) && !word.contains('=')
        };
        let parts = self.script.split([';', '&', '|', '(', ')', '{', '\n', '`']);
        let mut starts = parts.filter_map(|part| part.split_whitespace().find(|word| !is_keyword(word)));
        starts.any(|word| word.split_once('=').is_some_and(|(name, _)| is_variable(name.trim_end_matches('+'))))
    }

    fn is_control(&self, access: &Access) -> bool {
        let controls = [USER_FILE, PROJECT_FILE, approvals::FILE, "$AGENT_DIR"]
            .map(|path| PathPattern::new(&self.places.absolute(path), self.places));
        Target::all(access, self.places).iter().any(|target| controls.iter().any(|control| control.covers(target)))
    }

    fn command(&self, command: &Command) -> Decision {
        let (line, words) = (Line::new(command), &command.words);
        let is_compound = self.effects.commands.len() > 1 || self.script.contains(['<', '>', '$', '`', '&']);
        let is_approved = |approval: &Approval| match approval {
            Approval::CommandsLike(start) => words.starts_with(start),
            Approval::Command(whole) => words == whole,
            _ => false,
        };
        if is_among(DANGEROUS, line.program) {
            Decision::ask(format!("`{}` can do harm", line.program))
        } else if words[0].contains('/') && !words[0].starts_with('/')
            || words.iter().any(|word| word.split(['/', '=']).any(|part| part == ".."))
        {
            Decision::ask("it runs a program by a relative path, or reaches outside its folder")
        } else if self.approvals.any(is_approved) {
            Decision::Allow
        } else if is_compound || self.tool != "bash" {
            Decision::ask(format!("`{}` needs approval, as part of a compound command", line.summary()))
        } else {
            Decision::Ask { reason: format!("`{}` needs approval", line.summary()), offer: Some(like(&line, words)) }
        }
    }

    fn path(&self, access: &Access) -> Decision {
        // What a command does to its own arguments is approved with it. A redirection is a write of its own.
        let is_direct = ["write", "edit"].contains(&self.tool);
        if !is_change(access) || !is_direct && !self.script.contains('>') {
            return Decision::Allow;
        }
        let inside = beneath(&access.path, &self.places.project);
        let is_ordinary = inside.is_some_and(|inside| !inside.split('/').any(|part| SENSITIVE_FOLDERS.contains(&part)));
        let file = Approval::File(access.path.clone());
        if self.approvals.any(|approval| *approval == file || *approval == Approval::ProjectWrites && is_ordinary) {
            return Decision::Allow;
        }
        Decision::Ask {
            reason: format!("a write to {} needs approval", self.places.short(&access.path)),
            offer: is_direct.then_some(file),
        }
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Approving `git status` must not approve every git verb, nor `python a.py` every script.
fn like(line: &Line, words: &[String]) -> Approval {
    let is_verb = |at: usize| words.get(at).is_some_and(|word| !word.starts_with('-'));
    let has_verb = line.has_verbs() && is_verb(1);
    let length = if is_among(HARMLESS, line.program) {
        1
    } else if has_verb && !is_among(OPEN_VERBS, &words[1]) {
        2
    } else if has_verb && is_verb(2) {
        3
    } else {
        return Approval::Command(words.to_vec());
    };
    Approval::CommandsLike(words[..length].to_vec())
}
