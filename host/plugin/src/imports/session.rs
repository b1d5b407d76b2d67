//! The `session` interface.

use pihost_model::Message;
use pihost_session::Record;
use serde_json::Value;

use super::{Result, State, failed, label, parse_json};
use crate::bindings::wit::runtime::Mode;
use crate::bindings::wit::session::{Host, ModelInfo, Moment, Notice, Usage};
use crate::plugin::{Handle, Topic};

impl Host for State {
    fn on(&mut self, moment: Moment) -> Handle {
        self.plugin.subscribe(Topic::Moment(moment))
    }

    fn take_notice(&mut self, handle: Handle) -> Option<Notice> {
        self.take(handle)
    }

    fn model(&mut self) -> Option<ModelInfo> {
        let (model, thinking) = (self.agent.model(), self.agent.thinking().to_string());
        let info = ModelInfo {
            provider: model.provider.clone(),
            id: model.id.clone(),
            thinking,
            context_window: model.context_window,
        };
        (self.plugins.options.mode != Mode::Subcommand).then_some(info)
    }

    fn totals(&mut self) -> Usage {
        let (session, mut tool_calls) = (self.agent.session(), Vec::<(String, u32)>::new());
        for message in session.messages() {
            let Message::ToolResult(result) = &**message else { continue };
            match tool_calls.iter_mut().find(|(name, _)| *name == result.tool_name) {
                Some((_, count)) => *count += 1,
                None => tool_calls.push((result.tool_name.clone(), 1)),
            }
        }
        let pihost_model::Usage { input, output, cache_read, cache_write, ref cost, .. } = *session.usage();
        Usage {
            input,
            output,
            cache_read,
            cache_write,
            cost: cost.total,
            context: session.context_tokens(),
            tool_calls,
        }
    }

    fn is_idle(&mut self) -> bool {
        self.agent.is_idle()
    }

    fn name(&mut self) -> Option<String> {
        self.agent.session().name().map(Into::into)
    }

    fn git_branch(&mut self) -> Option<String> {
        pihost_workspace::git_branch(&self.agent.workspace.dirs.places.cwd)
    }

    fn position(&mut self) -> Option<String> {
        self.agent.session().branch().next_back().map(|entry| entry.id.clone())
    }

    fn save(&mut self, kind: String, data: String) -> Result<()> {
        self.spend("saved entries", data.len())?;
        let record =
            Record::Custom { plugin: Some(self.plugin.name().into()), kind: label(&kind), data: parse_json(&data)? };
        self.agent.session().append(record).map_err(failed)
    }

    fn saved(&mut self, kind: String) -> Vec<String> {
        self.agent.session().saved(self.plugin.name(), &kind).map(Value::to_string).collect()
    }

    fn last_saved(&mut self, kind: String) -> Option<String> {
        self.agent.session().saved(self.plugin.name(), &kind).next_back().map(Value::to_string)
    }
}
