//! Steps for `conversation`, `guard`, `tools`, `steer`, `models` and `agents`.

use pihost_sdk::agents::Brief;
use pihost_sdk::conversation::{self, Message};
use pihost_sdk::guard::{self, Effects, Policy, Question, Then, Verdict};
use pihost_sdk::steer::{self, Delivery, Hook};
use pihost_sdk::tools::{self, Image, Output, Tool};
use pihost_sdk::{Context, Result, Value, json, models};

use crate::{Step, case_name, nothing, react, record};

const HOOKS: &[Hook] =
    &[Hook::Input, Hook::SystemPrompt, Hook::Context, Hook::ToolArguments, Hook::ToolResult, Hook::Compaction];
const DELIVERIES: &[Delivery] = &[Delivery::Steer, Delivery::FollowUp, Delivery::Quiet];

pub async fn run(step: Step<'_>) -> Result<Value> {
    let (first, optional) = (step.text(1), step.words[1].as_str());
    Ok(match step.name() {
        "conversation.history" => conversation::history(step.get(1)?)?.into_iter().map(message).collect(),
        "conversation.system-prompt" => json!(conversation::system_prompt()?),
        "conversation.on-message" => {
            nothing(conversation::on_message(async |complete| react(message(complete), &Value::Null).await)?)
        }
        "conversation.on-text" => nothing(conversation::on_text(async |text| react(json!(text), &Value::Null).await)?),

        "guard.on-tool-call" => {
            let (tool, decision) = (first.to_owned(), step.text(2).to_owned());
            nothing(guard::on_tool_call(async move |call| {
                if call.tool != tool {
                    return Ok(Verdict::Allow);
                }
                record(json!([call.arguments.parse::<Value>()?, effects(call.effects)]));
                verdict(&decision)
            })?)
        }
        "guard.on-prompt" => {
            let word = first.to_owned();
            nothing(guard::on_prompt(async move |text| verdict(if text.contains(&word) { "block" } else { "allow" }))?)
        }
        "guard.on-session-change" => nothing(guard::on_session_change(async |_| verdict("block"))?),
        "guard.narrow-tools" => nothing(match step.get::<Option<Vec<String>>>(1)? {
            Some(names) => guard::narrow_tools(names),
            None => guard::restore_tools(),
        }?),
        "guard.confine" => nothing(guard::confine(&Policy { hidden: step.get(1)?, except: step.get(2)? })?),
        "guard.exempt" => nothing(guard::exempt(step.get::<Vec<String>>(1)?, step.get::<Vec<String>>(2)?)?),
        "guard.describe" => effects(guard::describe(first)?),

        "tools.add" => nothing(Tool::new(first, "Run steps").optional("steps", json!({ "type": "array" })).add(
            async |arguments: Value, invocation| {
                let results = crate::run(&arguments["steps"], Some(invocation)).await;
                Ok(json!(results).to_string())
            },
        )?),
        "tools.add-final" => {
            let image = Image { data: step.get(2)?, mime_type: "image/png".into() };
            nothing(Tool::new(first, "End the run with a picture").add(async move |_: Value, _| {
                Output { images: vec![image.clone()], ..Output::text("the end") }.terminating().with_details(&"unseen")
            })?)
        }
        "tools.progress" => {
            step.within.context("not in a tool")?.progress(first);
            Value::Null
        }
        "tools.all" => tools::all().into_iter().filter(|tool| tool.active).map(|tool| tool.name).collect(),
        "tools.call" => {
            let output = step.within.context("not in a tool or command")?.call(first, &step.value(2)).await?;
            json!([output.text, output.is_error])
        }

        "steer.intercept" => {
            let (hook, from, to): (_, String, String) = (step.case(1, HOOKS)?, step.get(2)?, step.get(3)?);
            nothing(steer::intercept(hook, async move |draft| {
                Ok(draft.value.contains(&from).then(|| {
                    record(json!([case_name(hook), draft.subject]));
                    // A compaction is replaced as a whole.
                    if hook == Hook::Compaction { to.clone() } else { draft.value.replace(&from, &to) }
                }))
            })?)
        }
        "steer.send-prompt" => nothing(steer::send_prompt(first, step.case(2, DELIVERIES)?)?),
        "steer.send-message" => {
            nothing(steer::Message::new("note", first).with_details(&step.value(3))?.send(step.case(2, DELIVERIES)?)?)
        }
        "steer.add-prompt" => nothing(steer::add_prompt(first, step.text(2))?),
        "steer.add-skill" => nothing(steer::add_skill(first)?),
        "steer.add-skill-file" => nothing(steer::add_skill_file(first)?),
        "steer.set-active-tools" => nothing(steer::set_active_tools(step.get::<Vec<String>>(1)?)?),
        "steer.set-model" => nothing(steer::set_model(first)?),
        "steer.set-thinking" => nothing(steer::set_thinking(first)?),
        "steer.set-editor-text" => nothing(steer::set_editor_text(first)?),
        "steer.set-session-name" => nothing(steer::set_session_name(first)?),
        "steer.set-label" => nothing(steer::set_label(optional)?),
        "steer.propose-plugin" => json!(steer::propose_plugin(first).await?),
        "steer.abort" => nothing(steer::abort()?),
        "steer.compact" => nothing(steer::compact(optional)?),
        "steer.new-session" => nothing(steer::new_session(optional)?),
        "steer.reload" => nothing(steer::reload()?),
        "steer.quit" => nothing(steer::quit()?),

        "models.available" => json!(models::available()?),
        "models.complete" => json!(match step.words[3].as_str() {
            Some(model) => models::complete_with(model, first, step.text(2)).await?,
            None => models::complete(first, step.text(2)).await?,
        }),

        "agents.run" => json!(Brief::new("child", first, ["bash"]).start()?.finish().await?.text),
        _ => return step.unknown(),
    })
}

fn verdict(decision: &str) -> Result<Verdict> {
    Ok(match decision {
        "allow" => Verdict::Allow,
        "block" => Verdict::block("the probe objects"),
        "end-run" => Verdict::Block { reason: "the probe objects".into(), then: Then::EndRun },
        "ask" => Verdict::Ask(Question::new("the probe wonders").refusal("the answer was no").on_outcome(|allowed| {
            record(json!({ "allowed": allowed }));
            Ok(())
        })),
        _ => pihost_sdk::bail!("the probe cannot decide"),
    })
}

fn message(message: Message) -> Value {
    let calls: Vec<_> = message.calls.into_iter().map(|call| call.tool).collect();
    json!([case_name(message.role), message.text, message.source, calls])
}

fn effects(effects: Effects) -> Value {
    json!({
        "commands": effects.commands.into_iter().map(|command| command.words).collect::<Value>(),
        "paths": effects.paths.into_iter().map(|access| json!([case_name(access.action), access.path])).collect::<Value>(),
        "doubts": effects.doubts.into_iter().map(|doubt| case_name(doubt.kind)).collect::<Value>(),
    })
}
