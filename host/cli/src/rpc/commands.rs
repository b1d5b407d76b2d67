//! What each RPC command does.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use pihost_agent::{Agent, Delivery, Event, Kept, Trigger};
use pihost_config::{QueueMode, Source};
use pihost_model::{Block, Message, ThinkingLevel, deserialize_content, text_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::tree;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Command {
    Prompt {
        #[serde(flatten)]
        said: Said,
        streaming_behavior: Option<Behavior>,
    },
    Steer(Said),
    FollowUp(Said),
    Abort,
    AbortRetry,
    AbortBash,
    ClearQueue,
    GetState,
    GetMessages,
    GetEntries {
        since: Option<String>,
    },
    GetTree,
    GetLastAssistantText,
    GetSessionStats,
    GetCommands,
    SetModel {
        provider: String,
        model_id: String,
    },
    CycleModel,
    GetAvailableModels,
    SetThinkingLevel {
        level: ThinkingLevel,
    },
    CycleThinkingLevel,
    GetAvailableThinkingLevels,
    SetSteeringMode {
        mode: QueueMode,
    },
    SetFollowUpMode {
        mode: QueueMode,
    },
    SetAutoCompaction {
        enabled: bool,
    },
    SetAutoRetry {
        enabled: bool,
    },
    Compact {
        custom_instructions: Option<String>,
    },
    Bash {
        command: String,
        exclude_from_context: Option<bool>,
    },
    NewSession {
        parent_session: Option<PathBuf>,
    },
    SwitchSession {
        session_path: String,
    },
    GetForkMessages,
    Fork {
        entry_id: String,
    },
    Clone,
    SetSessionName {
        name: String,
    },
    ExportHtml {
        output_path: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
struct Said {
    message: String,
    #[serde(default, deserialize_with = "deserialize_content")]
    images: Vec<Block>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Behavior {
    Steer,
    FollowUp,
}

/// The response's `data` as JSON text, if it has any.
pub async fn run(agent: &Arc<Agent>, line: &Value) -> Result<Option<String>> {
    let nothing = |done: Result<()>| done.map(|()| None);
    let data = match Command::deserialize(line).context("Invalid command")? {
        Command::Unknown => return Err(anyhow!("Unknown command: {}", line["type"].as_str().unwrap_or_default())),
        Command::Prompt { said, streaming_behavior } => {
            json!({"disposition": prompt(agent, said, streaming_behavior).await?})
        }
        Command::Steer(said) => {
            json!({"disposition": agent.submit_later(&said.message, said.images, Delivery::Steer).await?})
        }
        Command::FollowUp(said) => {
            json!({"disposition": agent.submit_later(&said.message, said.images, Delivery::FollowUp).await?})
        }
        Command::Abort => {
            agent.abort();
            agent.idle().await;
            return Ok(None);
        }
        Command::AbortRetry => {
            agent.abort_retry();
            return Ok(None);
        }
        Command::AbortBash => {
            agent.abort_user_commands();
            return Ok(None);
        }
        Command::ClearQueue => {
            let texts =
                |queue: Vec<Message>| queue.iter().map(|message| text_of(message.content())).collect::<Vec<_>>();
            let [steering, follow_up] = agent.clear_queues().map(texts);
            json!({"steering": steering, "followUp": follow_up})
        }
        Command::GetState => state(agent),
        Command::GetMessages => {
            json!({"messages": agent.session().context_entries(true).into_iter().map(|(_, message)| message).collect::<Vec<_>>()})
        }
        Command::GetEntries { since } => return tree::entries(&agent.session(), since.as_deref()).map(Some),
        Command::GetTree => return tree::tree(&agent.session()).map(Some),
        Command::GetLastAssistantText => json!({"text": agent.last_reply()}),
        Command::GetSessionStats => statistics(agent),
        Command::GetCommands => json!({"commands": commands(agent)}),
        Command::SetModel { provider, model_id } => {
            let (registry, missing) = (agent.registry(), format!("Model not found: {provider}/{model_id}"));
            agent.use_model((
                registry.get(&provider, &model_id).filter(|_| registry.is_usable(&provider)).context(missing)?,
                None,
            ));
            json!(agent.model())
        }
        Command::CycleModel => json!(
            agent
                .cycle_model(true)
                .map(|scoped| json!({"model": agent.model(), "thinkingLevel": agent.thinking(), "isScoped": scoped}))
        ),
        Command::GetAvailableModels => json!({"models": agent.registry().available()}),
        Command::SetThinkingLevel { level } => {
            agent.set_thinking(level);
            return Ok(None);
        }
        Command::CycleThinkingLevel => json!(agent.cycle_thinking().map(|level| json!({"level": level}))),
        Command::GetAvailableThinkingLevels => json!({"levels": agent.model().thinking_levels()}),
        Command::SetSteeringMode { mode } => return nothing(agent.save_setting("steeringMode", json!(mode))),
        Command::SetFollowUpMode { mode } => return nothing(agent.save_setting("followUpMode", json!(mode))),
        Command::SetAutoCompaction { enabled } => {
            return nothing(agent.save_setting("compaction.enabled", enabled.into()));
        }
        Command::SetAutoRetry { enabled } => return nothing(agent.save_setting("retry.enabled", enabled.into())),
        Command::Compact { custom_instructions } => {
            agent.abort();
            agent.compact(custom_instructions.as_deref()).await?
        }
        Command::Bash { command, exclude_from_context } => {
            bash(agent, &line["id"], &command, exclude_from_context == Some(true)).await?
        }
        Command::NewSession { parent_session } => {
            unless_kept(agent.new_session(parent_session).await.map(|()| json!({})))?
        }
        Command::SwitchSession { session_path } => unless_kept(
            agent.open_session(&agent.workspace.dirs.places.absolute(&session_path)).await.map(|()| json!({})),
        )?,
        Command::GetForkMessages => {
            json!({"messages": agent.prompts()?.into_iter().map(|(id, text)| json!({"entryId": id, "text": text})).collect::<Vec<_>>()})
        }
        Command::Fork { entry_id } => {
            unless_kept(agent.fork_session(&entry_id).await.map(|prompt| json!({"text": text_of(prompt.content())})))?
        }
        Command::Clone => unless_kept(agent.clone_session().await.map(|()| json!({})))?,
        Command::SetSessionName { name } => {
            ensure!(!name.trim().is_empty(), "Session name cannot be empty");
            return nothing(agent.set_name(&name));
        }
        Command::ExportHtml { output_path } => json!({"path": agent.export(output_path.as_deref())?}),
    };
    Ok(Some(data.to_string()))
}

async fn prompt(agent: &Arc<Agent>, said: Said, behavior: Option<Behavior>) -> Result<pihost_agent::Disposition> {
    ensure!(
        agent.is_idle() || behavior.is_some() || agent.is_command(&said.message),
        "Agent is already processing. To queue the message, set streamingBehavior to steer or followUp."
    );
    let delivery = if behavior == Some(Behavior::Steer) { Delivery::Steer } else { Delivery::FollowUp };
    agent.submit(&said.message, said.images, delivery).await
}

/// A guard's refusal is no error.
fn unless_kept(changed: Result<Value>) -> Result<Value> {
    match changed {
        Err(error) if error.is::<Kept>() => Ok(json!({"cancelled": true})),
        changed => changed.map(|mut data| {
            data["cancelled"] = false.into();
            data
        }),
    }
}

fn without_nulls(mut value: Value) -> Value {
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    value
}

async fn bash(agent: &Arc<Agent>, id: &Value, command: &str, is_private: bool) -> Result<Value> {
    // A piece may end within a character, whose first bytes then wait for the next.
    let unsent = Mutex::new(Vec::new());
    let on_output = |piece: &[u8]| {
        let Ok(mut unsent) = unsent.lock() else { return };
        unsent.extend_from_slice(piece);
        let partial = unsent.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = unsent.len() - partial;
        let delta = String::from_utf8_lossy(unsent.drain(..whole).as_slice()).into_owned();
        if !delta.is_empty() {
            agent.emit(Event::Line(
                without_nulls(json!({"type": "bash_execution_update", "id": id, "delta": delta})).to_string(),
            ));
        }
    };
    let mut run = json!(agent.run_for_user(command, is_private, &on_output).await?);
    ["command", "timestamp", "excludeFromContext"].iter().for_each(|stored_only| run[stored_only] = Value::Null);
    Ok(without_nulls(run))
}

fn state(agent: &Agent) -> Value {
    let settings = agent.settings();
    let mut state = json!({
        "model": agent.model(),
        "thinkingLevel": agent.thinking(),
        "isStreaming": !agent.is_idle() && !agent.is_compacting(),
        "isCompacting": agent.is_compacting(),
        "steeringMode": settings.steering_mode(),
        "followUpMode": settings.follow_up_mode,
        "autoCompactionEnabled": settings.compaction.enabled,
        "pendingMessageCount": agent.queued_count(),
    });
    let session = agent.session();
    (state["sessionFile"], state["sessionId"]) =
        (json!(session.path().map(|path| path.to_string_lossy())), json!(session.header().id));
    (state["sessionName"], state["messageCount"]) = (json!(session.name()), json!(session.context_entries(true).len()));
    without_nulls(state)
}

fn statistics(agent: &Agent) -> Value {
    let (counts, window) = (agent.statistics(), agent.model().context_window);
    let (session, usage) = (agent.session(), &counts.usage);
    let tokens = session.is_counted().then(|| session.context_tokens());
    without_nulls(json!({
        "sessionFile": session.path().map(|path| path.to_string_lossy()),
        "sessionId": session.header().id,
        "userMessages": counts.prompts,
        "assistantMessages": counts.replies,
        "toolCalls": counts.calls,
        "toolResults": counts.results,
        "totalMessages": counts.messages,
        "tokens": {
            "input": usage.input,
            "output": usage.output,
            "cacheRead": usage.cache_read,
            "cacheWrite": usage.cache_write,
            "total": usage.tokens(),
        },
        "cost": usage.cost.total,
        "contextUsage": {
            "tokens": tokens,
            "contextWindow": window,
            "percent": tokens.map(|tokens| tokens as f64 * 100.0 / window.max(1) as f64),
        },
    }))
}

fn commands(agent: &Agent) -> Vec<Value> {
    let entry = |name: &str, description: &str, kind: &str, path: &std::path::Path, from: &Source| {
        let origin = if from.is_package { "package" } else { "top-level" };
        let (path, base) = (path.to_string_lossy(), from.base.as_ref().map(|base| base.to_string_lossy()));
        let about =
            json!({"path": path, "source": from.source, "scope": from.scope, "origin": origin, "baseDir": base});
        json!({"name": name, "description": description, "source": kind, "sourceInfo": without_nulls(about)})
    };
    let offers = agent.offers();
    let of_plugins = offers.commands.iter().filter_map(|command| match (&command.trigger, &command.owner) {
        (Trigger::Slash(name), Some(plugin)) => {
            Some(entry(name, &command.description, "extension", plugin.as_ref(), &Source::default()))
        }
        _ => None,
    });
    let templates = offers
        .all_templates()
        .into_iter()
        .map(|found| entry(&found.name, &found.description, "prompt", &found.path, &found.source));
    let skills = (offers.all_skills().into_iter())
        .map(|found| entry(&format!("skill:{}", found.name), &found.description, "skill", &found.path, &found.source));
    of_plugins.chain(templates).chain(skills).collect()
}
