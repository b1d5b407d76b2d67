//! The `tools` interface.

use std::io::Write;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use pihost_agent::text::{head, tail};
use pihost_agent::{CallContext, Concurrency, ToolEntry, ToolOutput, is_built_in_tool, load_image};
use pihost_model::{Block, ToolSpec};
use serde_json::Value;

use super::{Result, State, failed, invalid, label, parse_json};
use crate::bindings::wit::tools::{Host, Invocation, Tool, ToolInfo};
use crate::bindings::wit::types::{self, Image};
use crate::plugin::{Entry, Handle, Outbox, TaskKind};
use crate::request::{Answer, Job};

const MAX_RESULT_BYTES: usize = 1 << 20;
const MAX_FREE_SCHEMA_BYTES: usize = 16 << 10;
const MAX_PROGRESS_BYTES: usize = 50 << 10;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

struct PluginTool(Outbox);

#[async_trait]
impl pihost_agent::Tool for PluginTool {
    async fn run(&self, arguments: Value, context: &CallContext<'_>) -> ToolOutput {
        let (Outbox { plugin, handle }, job) = (&self.0, Job::new());
        let mut progress = job.progress.subscribe();
        let mut pending = plugin
            .request(*handle, Some(job), |reply| Invocation { reply, arguments: arguments.to_string() })
            .by(context.agent);
        let relay = async {
            while progress.changed().await.is_ok() {
                (context.progress)(progress.borrow_and_update().clone());
                tokio::time::sleep(PROGRESS_INTERVAL).await;
            }
            context.cancel.cancelled().await;
        };
        tokio::select! {
            biased;
            answer = pending.answer() => match answer {
                Answer::Output(output) => output,
                Answer::Done => ToolOutput::success("(no output)"),
                other => ToolOutput::error(other.into_problem()),
            },
            () = context.cancel.cancelled() => ToolOutput::aborted(),
            () = relay => ToolOutput::aborted(),
        }
    }
}

impl From<&ToolOutput> for types::ToolOutput {
    fn from(output: &ToolOutput) -> Self {
        let images = output.content.iter().filter_map(|block| match block {
            Block::Image { data, mime_type } => Some(Image { data: data.clone(), mime_type: mime_type.clone() }),
            _ => None,
        });
        let details = output.details.as_ref().map(Value::to_string);
        Self {
            text: output.text(),
            images: images.collect(),
            details,
            is_error: output.is_error,
            terminate: output.terminate,
        }
    }
}

/// A result goes into every later request, so what a provider would refuse must not get in.
fn checked(given: types::ToolOutput) -> Result<ToolOutput> {
    let cut = if given.text.len() > MAX_RESULT_BYTES { "\n\n[Cut at 1.0MB.]" } else { "" };
    let mut content = vec![Block::text(format!("{}{cut}", head(&given.text, MAX_RESULT_BYTES)))];
    for image in given.images {
        let bytes = base64::engine::general_purpose::STANDARD.decode(image.data).map_err(invalid)?;
        content.push(
            load_image(&bytes)
                .map_err(invalid)?
                .ok_or_else(|| invalid("an image is not PNG, JPEG, GIF, WebP or BMP"))?
                .0,
        );
    }
    let details = given.details.as_deref().map(parse_json).transpose()?;
    Ok(ToolOutput { structured: None, content, details, is_error: given.is_error, terminate: given.terminate })
}

impl State {
    fn with_job<T>(&self, reply: Handle, read: impl FnOnce(&Job) -> T) -> Option<T> {
        match self.plugin.books.lock().entries.get(&reply)? {
            Entry::Request(request) => request.job.as_ref().map(read),
            _ => None,
        }
    }

    fn offer(&mut self, tool: Tool, is_dormant: bool) -> Result<Handle> {
        let (name, replaces) = (label(&tool.name), is_built_in_tool(&tool.name));
        self.require(self.plugin.capabilities().tools, &format!("offer the tool {name}"), "tools")?;
        self.require(
            !replaces || self.plugin.capabilities().steer,
            &format!("replace the built-in tool {name}"),
            "steer",
        )?;
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
        if !is_plain || name.len() > 64 || !name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return Err(invalid(format!(
                "{name:?} is not a tool name: use up to 64 letters, digits, _ and -, starting with a letter"
            )));
        }
        let holder = self
            .agent
            .offers()
            .all_tools()
            .into_iter()
            .find(|other| other.spec.name == name)
            .and_then(|other| other.owner.clone());
        if let Some(holder) = holder.filter(|holder| !replaces || holder != self.plugin.name()) {
            return Err(invalid(format!("the tool {name} already belongs to the plugin {holder}")));
        }
        let parameters = parse_json(&tool.parameters)?;
        if parameters["type"] != "object" {
            return Err(invalid(format!("the parameters of {name} must be a JSON Schema with \"type\": \"object\"")));
        }
        // Hundreds may come at once, and the limit on handles is enough for those that are small and unseen.
        if !is_dormant || tool.parameters.len() > MAX_FREE_SCHEMA_BYTES {
            self.spend("tools", tool.parameters.len())?;
        }

        let concurrency = if tool.sequential { Concurrency::Alone } else { Concurrency::Parallel };
        let (spec, outbox) =
            (ToolSpec { name, description: label(&tool.description), parameters }, self.plugin.outbox());
        let handle = outbox.handle;
        let mut entry = ToolEntry::new(spec, concurrency, Some(self.plugin.name().into()), PluginTool(outbox));
        entry.is_dormant = is_dormant;
        let entry = self.agent.offers().tools.add(entry);
        if replaces {
            self.plugin.books.lock().remains.push(entry.clone());
        }
        Ok(self.hold(handle, entry))
    }
}

impl Host for State {
    fn add(&mut self, tool: Tool) -> Result<Handle> {
        self.offer(tool, false)
    }

    fn add_dormant(&mut self, tool: Tool) -> Result<Handle> {
        self.offer(tool, true)
    }

    fn save_output(&mut self, bytes: Vec<u8>, extension: String) -> Result<String> {
        self.require(self.plugin.capabilities().tools, "save a tool's output", "tools")?;
        if !(1..=10).contains(&extension.len()) || !extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(invalid("an extension is up to 10 letters and digits"));
        }
        // A sixteenth of the usual price, or one large result would be a flood.
        self.spend("saved output", bytes.len() / 16)?;
        let (prefix, suffix) = (format!("pihost-{}-", self.plugin.name()), format!(".{extension}"));
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile().map_err(failed)?;
        file.write_all(&bytes).map_err(failed)?;
        Ok(file.keep().map_err(failed)?.1.to_string_lossy().into())
    }

    fn take_invocation(&mut self, handle: Handle) -> Option<Invocation> {
        self.take(handle)
    }

    fn progress(&mut self, reply: Handle, text: String) {
        self.with_job(reply, |job| job.progress.send_replace(tail(&text, MAX_PROGRESS_BYTES).into()));
    }

    fn finish(&mut self, reply: Handle, output: types::ToolOutput) {
        let unusable = |error: types::Error| {
            Answer::Failed(format!("{} gave an unusable result: {}", self.plugin.name(), error.message))
        };
        self.plugin.answer(reply, checked(output).map_or_else(unusable, Answer::Output));
    }

    fn all(&mut self) -> Vec<ToolInfo> {
        let offers = self.agent.offers();
        let active = offers.active_tools();
        let info = |spec: &ToolSpec| ToolInfo {
            name: spec.name.clone(),
            description: spec.description.clone(),
            active: active.iter().any(|tool| tool.spec.name == spec.name),
        };
        offers.all_tools().iter().map(|tool| info(&tool.spec)).collect()
    }

    fn call(&mut self, within: Handle, name: String, arguments: String) -> Result<Handle> {
        self.require(self.plugin.capabilities().steer, &format!("call the tool {name}"), "steer")?;
        let ended = self.with_job(within, |job| job.ended.clone());
        let (ended, caller) = ended.zip(self.plugin.caller(within)).ok_or_else(|| {
            invalid("only a running tool or command can call a tool; from a hook, that would enter the hook again")
        })?;
        let arguments = parse_json(&arguments)?;
        self.plugin.log.lock().add("tool", &name);
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let output = caller.call_tool(outbox.plugin.name(), &name, arguments, &ended).await;
            outbox.finish(types::ToolOutput::from(&output));
        }))
    }

    fn take_output(&mut self, handle: Handle) -> Option<types::ToolOutput> {
        self.take(handle)
    }
}
