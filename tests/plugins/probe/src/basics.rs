//! Steps for `runtime`, `session` and `commands`, and those that arrange other steps.

use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::runtime::{self, Level};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::time::{self, Duration};
use pihost_sdk::{Result, Value, json, task, ui};

use crate::{JOURNAL, Step, case_name, nothing, react};

const MOMENTS: &[Moment] = &[
    Moment::SessionStart,
    Moment::SessionEnd,
    Moment::RunStart,
    Moment::RunEnd,
    Moment::TurnStart,
    Moment::TurnEnd,
    Moment::ToolStart,
    Moment::ToolEnd,
    Moment::ModelChanged,
    Moment::Compacted,
    Moment::ThemeChanged,
];

pub async fn run(step: Step<'_>) -> Result<Value> {
    let milliseconds = |position| step.get(position).map(Duration::from_millis);
    Ok(match step.name() {
        "journal" => journal(step.get::<Option<usize>>(1)?.unwrap_or(0)).await,
        "timeout" => json!(time::timeout(milliseconds(1)?, crate::run(&step.value(2), step.within)).await),
        "race" => {
            let (first, second) = (step.value(1), step.value(2));
            json!(task::race(crate::run(&first, step.within), crate::run(&second, step.within)).await)
        }

        "runtime.about" => {
            let about = runtime::about();
            json!({
                "cwd": about.cwd, "home": about.home, "agent_dir": about.agent_dir, "temp_dir": about.temp_dir,
                "mode": case_name(about.mode), "has_ui": about.has_ui, "project_trusted": about.project_trusted,
            })
        }
        "runtime.log" => {
            runtime::log(Level::Info, step.text(1));
            Value::Null
        }
        "runtime.now" => json!(time::now()),
        "runtime.utc-offset" => json!(time::utc_offset(step.get(1)?)),
        "runtime.random" => json!(runtime::random()),
        "runtime.flag" => json!(runtime::flag(step.text(1))),
        "runtime.variable" => json!(runtime::variable(step.text(1))?),
        "runtime.after" => json!(time::sleep(milliseconds(1)?).await),
        "runtime.every" => {
            let steps = step.value(2);
            nothing(time::every(milliseconds(1)?, async move || react(json!("tick"), &steps).await))
        }

        "session.on" => {
            let (moment, steps) = (step.case(1, MOMENTS)?, step.value(2));
            nothing(session::on(moment, async move |detail| react(json!([case_name(moment), detail]), &steps).await))
        }
        "session.model" => {
            json!(session::model().map(|model| (model.provider, model.id, model.thinking, model.context_window)))
        }
        "session.totals" => {
            let usage = session::totals();
            json!({
                "input": usage.input, "output": usage.output, "cost": usage.cost, "context": usage.context,
                "tool_calls": usage.tool_calls,
            })
        }
        "session.is-idle" => json!(session::is_idle()),
        "session.name" => json!(session::name()),
        "session.git-branch" => json!(session::git_branch()),
        "session.save" => nothing(session::save(step.text(1), &step.value(2))?),
        "session.saved" => json!(session::saved::<Value>(step.text(1))?),
        "session.last-saved" => json!(session::last_saved::<Value>(step.text(1))?),

        "commands.add" => nothing(add_command(step.text(1), step.value(2))?),
        "commands.add-key" => {
            let steps = step.value(2);
            nothing(commands::add_key(step.text(1), "Probe", async move || react(json!("key"), &steps).await)?)
        }
        "commands.on-completion" => nothing(commands::on_completion(step.text(1), async |typed| {
            Ok(vec![Suggestion::new(format!("{typed}-completed"), "from the probe")])
        })?),
        "commands.on-subcommand" => nothing(commands::on_subcommand(step.text(1), subcommand)?),
        "commands.all" => commands::all().into_iter().map(|command| command.value).collect(),
        _ => return step.unknown(),
    })
}

/// Waits until it holds that many entries, and empties it.
async fn journal(at_least: usize) -> Value {
    while JOURNAL.with_borrow(Vec::len) < at_least {
        time::sleep(Duration::from_millis(10)).await;
    }
    JOURNAL.take().into()
}

/// The command runs the steps in its arguments, or else `default`, and shows the results as a notice.
fn add_command(name: &str, default: Value) -> Result<pihost_sdk::Subscription> {
    commands::add_calling_tools(name, "Run steps", async move |arguments, invocation| {
        let steps = if arguments.is_empty() { default.clone() } else { arguments.parse()? };
        ui::info(format!("results: {}", json!(crate::run(&steps, Some(invocation)).await)));
        Ok(())
    })
}

/// Takes the steps and an exit code.
async fn subcommand(arguments: Vec<String>) -> Result<u8> {
    let [steps, code] = arguments.as_slice() else { pihost_sdk::bail!("expected steps and an exit code") };
    commands::print(json!(crate::run(&steps.parse()?, None).await).to_string());
    Ok(code.parse()?)
}
