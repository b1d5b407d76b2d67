//! Holds one call's effects against rules.

use std::cell::OnceCell;

use pihost_sdk::guard::{Access, Action, Doubt, DoubtKind, Effects};

use crate::line::Line;
use crate::paths::{PathPattern, Places, Target, Zone, beneath};
use crate::regex::Regex;
use crate::rule::{Protection, Rule, Source, Test};
use crate::rulebook::Finding;
use crate::shape::{Script, Shape};
use crate::spellings::Spellings;

pub struct Call<'a> {
    effects: &'a Effects,
    script: Script<'a>,
    places: &'a Places,
    lines: Vec<Line<'a>>,
    /// For each command, the paths that it touches.
    touched: Vec<Vec<&'a Access>>,
    paths: Vec<Path<'a>>,
}

struct Path<'a> {
    access: &'a Access,
    /// The real path first.
    targets: Vec<Target>,
    zone: Zone,
}

impl<'a> Call<'a> {
    pub fn new(effects: &'a Effects, script: &'a str, places: &'a Places) -> Self {
        let mut touched = vec![Vec::new(); effects.commands.len()];
        for access in &effects.paths {
            access.command.and_then(|at| touched.get_mut(at as usize)).into_iter().for_each(|list| list.push(access));
        }
        let path = |access| Path { access, targets: Target::all(access, places), zone: places.zone(&access.path) };
        let lines = effects.commands.iter().map(Line::new).collect();
        let paths = effects.paths.iter().map(path).collect();
        Self { effects, script: Script::new(script), places, lines, touched, paths }
    }

    pub fn breaches<'r>(&self, rules: impl Iterator<Item = &'r Rule>) -> Vec<Finding<'r>> {
        let spellings = OnceCell::new();
        let attempt = |rule: &Rule| match &rule.test {
            Test::Regex(regex) => {
                self.regex(regex, spellings.get_or_init(|| self.lines.iter().map(Spellings::new).collect::<Vec<_>>()))
            }
            Test::Shapes(shapes) => self.shapes(rule, shapes),
            Test::Paths(protection, patterns) => self.protected(rule, *protection, patterns),
            Test::RecursiveDelete { disposable, source } => self.recursive_delete(rule, disposable, source),
            Test::UnknownDelete => self.unknown_delete(rule),
            Test::UnknownCode => self.unknown_code(rule),
        };
        rules.filter_map(|rule| Some(Finding { rule, attempt: attempt(rule)? })).collect()
    }

    fn regex(&self, regex: &Regex, spellings: &[Spellings]) -> Option<String> {
        if let Some(at) = spellings.iter().position(|spellings| spellings.match_with(regex)) {
            return Some(self.running(at));
        }
        let unparsed = || self.effects.doubts.iter().any(|doubt| doubt.kind == DoubtKind::Syntax);
        ((regex.about_syntax || unparsed()) && regex.is_in(self.script.text)).then(|| "run this script".into())
    }

    fn shapes(&self, rule: &Rule, shapes: &[Shape]) -> Option<String> {
        let only_tells = |line: &Line| ["--help", "--dry-run", "--dryrun"].iter().any(|option| line.has(option));
        let breaks = |at: &usize| {
            self.fits(shapes, *at) && !self.fits(&rule.spared_commands, *at) && !only_tells(&self.lines[*at])
        };
        (0..self.lines.len()).find(breaks).map(|at| self.running(at))
    }

    fn protected(&self, rule: &Rule, protection: Protection, patterns: &[PathPattern]) -> Option<String> {
        let forbids = |action: Action| match protection {
            Protection::ZeroAccess => true,
            Protection::ReadOnly => matches!(action, Action::Write | Action::Delete),
            Protection::NoDelete => action == Action::Delete,
        };
        let names = |target: &Target| patterns.iter().any(|pattern| pattern.may_cover(target)) && !spares(rule, target);
        let known = self.paths.iter().find(|path| {
            forbids(path.access.action)
                && (path.targets.iter().any(names) || self.reaches_down_to(path, patterns))
                && !(rule.source == Source::BuiltIn && self.is_everyday(path, protection, patterns))
                && !path.access.command.is_some_and(|at| self.fits(&rule.spared_commands, at as usize))
        });
        known.map(|path| self.touching(path.access)).or_else(|| {
            let (action, doubt) = self.path_doubts().find(|(action, doubt)| {
                forbids(*action) && doubt.text.contains('/') && names(&Target::floating(&doubt.text))
            })?;
            Some(format!("{} .../{}", verb(action), doubt.text.rsplit('/').next()?))
        })
    }

    /// Whether `path` is a folder that takes a protected place along with it.
    fn reaches_down_to(&self, path: &Path, patterns: &[PathPattern]) -> bool {
        let Access { action, recursive, is_directory, .. } = *path.access;
        let reaches = match action {
            Action::List => false,
            // The host hides protected files from its own search tool, and searching the project is everyday work.
            Action::Read => recursive && path.access.command.is_some() && path.zone != Zone::Project,
            Action::Write => recursive,
            Action::Delete => recursive || is_directory,
        };
        let takes_project = || action == Action::Delete && beneath(&self.places.project, &path.access.path).is_some();
        let is_reached = |pattern: &PathPattern| {
            path.targets.iter().any(|target| pattern.lies_beneath(target))
                || pattern.is_bare() && pattern.folders_only && takes_project()
        };
        reaches && patterns.iter().any(is_reached)
    }

    /// What the built-in rules let pass, though a user's rule with the same pattern would not.
    fn is_everyday(&self, path: &Path, protection: Protection, patterns: &[PathPattern]) -> bool {
        let Access { action, exists, is_directory, .. } = *path.access;
        let matching = || patterns.iter().filter(|pattern| path.targets.iter().any(|target| pattern.may_cover(target)));
        let by_name_only = matching().next().is_some() && matching().all(PathPattern::is_bare);
        // A project may live in /usr/src, and a home folder in /var.
        let by_system_folder = matching().next().is_some() && matching().all(|pattern| pattern.from_root);
        let is_whole_project = path.access.path == self.places.project && path.zone == Zone::Project;
        match (protection, action) {
            (Protection::ReadOnly, _) if by_system_folder => path.zone != Zone::Elsewhere,
            // Or in ~/Documents.
            (Protection::NoDelete, _) if path.zone == Zone::Project => !matching().any(PathPattern::is_bare),
            (_, Action::Write) if is_whole_project => true,
            (Protection::ZeroAccess, Action::List) => by_name_only || exists && !is_directory,
            (Protection::ZeroAccess, Action::Write) => by_name_only && !exists,
            (_, Action::Write | Action::Delete) => by_name_only && path.zone == Zone::Scratch,
            _ => false,
        }
    }

    fn recursive_delete(&self, rule: &Rule, disposable: &[PathPattern], source: &[PathPattern]) -> Option<String> {
        let harms = |path: &&Path| {
            let (access, real) = (path.access, &path.targets[0]);
            let is_folder = access.recursive && (access.is_directory || !access.exists);
            let is_output = || path.zone == Zone::Project && any_covers(disposable, real) && !any_covers(source, real);
            access.action == Action::Delete
                && is_folder
                && path.zone != Zone::Scratch
                && !is_output()
                && !spares(rule, real)
        };
        self.paths.iter().find(harms).map(|path| format!("{} and all beneath it", self.touching(path.access)))
    }

    fn unknown_delete(&self, rule: &Rule) -> Option<String> {
        let is_spared = |text: &str| !text.contains("..") && spares(rule, &Target::floating(text));
        let (_, doubt) =
            self.path_doubts().find(|(action, doubt)| *action == Action::Delete && !is_spared(&doubt.text))?;
        Some(self.doubted(doubt))
    }

    fn unknown_code(&self, rule: &Rule) -> Option<String> {
        // A substitution runs just before the command that it feeds.
        let is_spared = |doubt: &Doubt| {
            let feeder = doubt.command.and_then(|at| at.checked_sub(1));
            let is_all = doubt.text.matches(['$', '`', '|', ';', '&']).count() <= 1;
            doubt.kind == DoubtKind::Script
                && is_all
                && feeder.is_some_and(|at| self.fits(&rule.spared_commands, at as usize))
        };
        let is_code = |doubt: &&Doubt| matches!(doubt.kind, DoubtKind::Syntax | DoubtKind::Program | DoubtKind::Script);
        self.effects.doubts.iter().filter(is_code).find(|doubt| !is_spared(doubt)).map(|doubt| self.doubted(doubt))
    }

    fn path_doubts(&self) -> impl Iterator<Item = (Action, &Doubt)> {
        self.effects.doubts.iter().filter_map(|doubt| match doubt.kind {
            DoubtKind::Read => Some((Action::Read, doubt)),
            DoubtKind::Write => Some((Action::Write, doubt)),
            DoubtKind::Delete | DoubtKind::RecursiveDelete => Some((Action::Delete, doubt)),
            DoubtKind::Syntax | DoubtKind::Program | DoubtKind::Script => None,
        })
    }

    fn fits(&self, shapes: &[Shape], at: usize) -> bool {
        self.lines
            .get(at)
            .is_some_and(|line| shapes.iter().any(|shape| shape.fits_within(line, &self.touched[at], &self.script)))
    }

    fn running(&self, at: usize) -> String {
        format!("run `{}`", self.lines[at].summary())
    }

    fn touching(&self, access: &Access) -> String {
        format!("{} {}", verb(access.action), self.places.short(&access.named))
    }

    fn doubted(&self, doubt: &Doubt) -> String {
        match doubt.command.map(|at| at as usize).filter(|at| *at < self.lines.len()) {
            _ if doubt.kind == DoubtKind::Program => "run a program whose name is computed".into(),
            Some(at) => self.running(at),
            None => "run a script that does not parse, or is too large to follow".into(),
        }
    }
}

fn spares(rule: &Rule, target: &Target) -> bool {
    any_covers(&rule.spared_paths, target)
}

fn any_covers(patterns: &[PathPattern], target: &Target) -> bool {
    patterns.iter().any(|pattern| pattern.covers(target))
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::List => "list",
        Action::Read => "read",
        Action::Write => "write",
        Action::Delete => "delete",
    }
}
