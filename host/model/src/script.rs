//! A provider that plays prepared replies, for the demo and for testing plugins.

use std::collections::VecDeque;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::client::{Provider, Request};
use crate::error::ModelError;
use crate::model::Model;
use crate::reply::Reply;
use crate::wire::RequestBuffer;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedTurn {
    pub text: String,
    pub calls: Vec<ScriptedCall>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedCall {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Default)]
pub struct Script {
    turns: Mutex<VecDeque<ScriptedTurn>>,
    /// The pause after each word, so that a person can follow.
    pace: Duration,
    /// What to say once the turns have run out.
    afterword: String,
}

impl Script {
    pub fn new(pace: Duration, afterword: &str) -> Self {
        Self { turns: Mutex::default(), pace, afterword: afterword.into() }
    }

    pub fn push(&self, turn: ScriptedTurn) {
        self.turns.lock().push_back(turn);
    }

    /// The model to select while a script plays. Its name tells the user that it is no real one.
    pub fn model() -> Model {
        let name = || "scripted-model".to_owned();
        Model { id: name(), name: name(), provider: "script".into(), api: "script".into(), ..Model::default() }
    }
}

#[async_trait]
impl Provider for Script {
    async fn stream(&self, _: &Request<'_>, _: &mut RequestBuffer, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        let next = self.turns.lock().pop_front();
        let turn = next.unwrap_or_else(|| ScriptedTurn { text: self.afterword.clone(), calls: Vec::new() });
        for word in turn.text.split_inclusive(' ') {
            let block = reply.current_text();
            reply.append(block, word);
            if !self.pace.is_zero() {
                tokio::time::sleep(self.pace).await;
            }
        }
        reply.close_prose();
        for call in turn.calls {
            let block = reply.open_call("", &call.name);
            reply.append(block, &Value::Object(call.arguments).to_string());
        }
        Ok(())
    }
}
