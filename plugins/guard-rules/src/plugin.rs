//! The damage-control plugin: both of them, which differ only in what a block does to the run.

use pihost_sdk::guard::{self, Question, Then, ToolCall, Verdict};
use pihost_sdk::runtime::{self, Mode};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, Shared, Value, bail, commands, session, view};
use serde::Serialize;

use crate::paths::Places;
use crate::rule::{Severity, Source};
use crate::rulebook::{Finding, Rulebook};
use crate::{confinement, foreign, report, yaml};

const NAME: &str = "damage-control";

/// A decision, as the session keeps it.
#[derive(Serialize)]
struct Entry {
    tool: String,
    /// What the call tried.
    input: String,
    rule: String,
    file: &'static str,
    action: Action,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Blocked,
    BlockedByUser,
    ConfirmedByUser,
}

pub fn start(then: Then) -> Result {
    let about = runtime::about();
    let places = Places::from(&about);
    let (user, project) = yaml::read_both(Source::User.file(), Source::Project.file(), &places)?;
    let book = Rulebook::new(places, user.as_deref(), project.as_deref())?;
    if book.project_tried_to_relax {
        ui::warning(format!(
            "{}: `relax` is ignored; it counts only in {}",
            Source::Project.file(),
            Source::User.file()
        ));
    }
    if about.has_ui && (user.is_some() || project.is_some()) {
        ui::info(loaded(&book));
    }
    book.policies().iter().filter(|policy| !policy.hidden.is_empty()).try_for_each(guard::confine)?;
    confinement::exemptions(&book.places).try_for_each(|(commands, paths)| guard::exempt(commands, paths))?;

    let book = Shared::new(book);
    guard::on_tool_call(async move |call| book.with(|book| judge(book, call, then)))?;
    if about.mode == Mode::Subcommand {
        commands::on_subcommand(NAME, async move |arguments| book.with(|book| check(book, &arguments)))?;
    }
    Ok(())
}

fn loaded(book: &Rulebook) -> String {
    let counts = [Source::Project, Source::User].map(|source| (book.count(source), source.file()));
    let files = counts.iter().filter(|(count, _)| *count > 0).map(|(count, file)| format!("{count} from {file}, and "));
    format!("rules: {}the built-in ones", files.collect::<String>())
}

fn judge(book: &Rulebook, call: ToolCall, then: Then) -> Result<Verdict> {
    let ToolCall { tool, arguments, effects } = call;
    // These can be large, and their effects say everything.
    let arguments = if ["write", "edit"].contains(&tool.as_str()) { Value::Null } else { arguments.parse()? };
    let described = foreign::describe(&tool, &arguments, effects, &book.places);
    let findings = book.judge(&described.effects, &described.script);
    let Some(Finding { rule, attempt }) = findings.first() else { return Ok(Verdict::Allow) };

    let refusal = report::refusal(&tool, &findings, then);
    let entry = Entry {
        tool,
        input: attempt.clone(),
        rule: rule.name.clone(),
        file: rule.source.file(),
        action: Action::Blocked,
    };
    if rule.severity == Severity::Block {
        entry.record()?;
        return Ok(Verdict::Block { reason: refusal, then });
    }
    let question =
        Question::new(format!("It would {attempt}.\n{}", report::rules(&findings))).refusal(refusal).then(then);
    Ok(Verdict::Ask(question.on_outcome(move |allowed| {
        let refused = if runtime::about().has_ui { Action::BlockedByUser } else { Action::Blocked };
        Entry { action: if allowed { Action::ConfirmedByUser } else { refused }, ..entry }.record()
    })))
}

impl Entry {
    fn record(&self) -> Result {
        let Self { input, rule, file, action, .. } = self;
        if *action != Action::ConfirmedByUser {
            ui::warning(format!("blocked an attempt to {input} (rule `{rule}` in {file})"));
            ui::show(Slot::Status, NAME, view::span(format!("blocked: {input}")).color("warning"))?;
        }
        session::save("damage-control-log", self)
    }
}

fn check(book: &Rulebook, arguments: &[String]) -> Result<u8> {
    let script = match arguments {
        [verb, script] if verb == "check" => script,
        _ => bail!("usage: pihost {NAME} check 'COMMAND' (the command is one argument, so quote it)"),
    };
    commands::print(report::check(&book.judge(&guard::describe(script)?, script)));
    Ok(0)
}
