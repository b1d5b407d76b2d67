//! The damage-control plugin: both of them, which differ only in what a block does to the run.

use pihost_sdk::guard::{self, Question, Then, ToolCall, Verdict};
use pihost_sdk::runtime::{self, Mode};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::{Result, Shared, Value, bail, commands, json, session, view};

use crate::paths::Places;
use crate::rule::{Severity, Source};
use crate::rulebook::{Finding, Rulebook};
use crate::{foreign, report, yaml};

const NAME: &str = "damage-control";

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
    crate::confinement::exemptions(&book.places).try_for_each(|(commands, paths)| guard::exempt(commands, paths))?;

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
    let entry = json!({ "tool": tool, "input": attempt, "rule": rule.name, "file": rule.source.file() });
    if rule.severity == Severity::Block {
        record(entry, "blocked")?;
        return Ok(Verdict::Block { reason: refusal, then });
    }
    let question =
        Question::new(format!("It would {attempt}.\n{}", report::rules(&findings))).refusal(refusal).then(then);
    Ok(Verdict::Ask(question.on_outcome(move |allowed| {
        let refused = if runtime::about().has_ui { "blocked_by_user" } else { "blocked" };
        record(entry, if allowed { "confirmed_by_user" } else { refused })
    })))
}

fn record(mut entry: Value, action: &str) -> Result {
    if action != "confirmed_by_user" {
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        let notice = format!("blocked an attempt to {} (rule `{}` in {})", text("input"), text("rule"), text("file"));
        ui::warning(notice);
        ui::show(Slot::Status, NAME, view::line(view::span(format!("blocked: {}", text("input"))).color("warning")))?;
    }
    entry["action"] = action.into();
    session::save("damage-control-log", &entry)
}

fn check(book: &Rulebook, arguments: &[String]) -> Result<u8> {
    let script = match arguments {
        [verb, script] if verb == "check" => script,
        _ => bail!("usage: pihost {NAME} check 'COMMAND' (the command is one argument, so quote it)"),
    };
    commands::print(report::check(&book.judge(&guard::describe(script)?, script)));
    Ok(0)
}
