//! Makes whatever calls a test asks for, and reports what came back.
//!
//! A step is a JSON array: a function's name, then its arguments, as in `["files.read", "a.txt"]`. A list of steps gives
//! a list of results, in which an error is `{"Denied": message}` or the like. The `setup` flag holds the steps to run at
//! start, and those add the tool, command or subcommand that takes further steps. Tests give the probe a manifest each.

mod agent;
mod basics;
mod detached;
mod outside;
mod ui;

use std::cell::RefCell;
use std::fmt::Debug;
use std::pin::Pin;

use pihost_sdk::{Context, Error, Result, Value, bail, json, runtime, task, tools::Invocation};
use serde::de::DeserializeOwned;

pihost_sdk::plugin!(init);

thread_local! {
    /// What handlers have seen, until the `journal` step collects it.
    static JOURNAL: RefCell<Vec<Value>> = RefCell::default();
}

fn init() -> Result {
    let setup: Value = runtime::flag("setup").context("no setup flag")?.parse()?;
    // A task started here runs before `init` returns to the host, up to its first wait.
    task::spawn(async move {
        run(&setup, None).await.into_iter().filter(|result| !result.is_null()).for_each(record);
        Ok(())
    });
    Ok(())
}

fn record(entry: Value) {
    JOURNAL.with_borrow_mut(|journal| journal.push(entry));
}

/// Records an event, then runs the handler's own steps and records what they gave.
async fn react(event: Value, steps: &Value) -> Result {
    record(event);
    run(steps, None).await.into_iter().filter(|result| !result.is_null()).for_each(record);
    Ok(())
}

// Boxed, since steps hold steps.
fn run(steps: &Value, within: Option<Invocation>) -> Pin<Box<dyn Future<Output = Vec<Value>> + '_>> {
    Box::pin(async move {
        let mut results = Vec::new();
        for words in steps.as_array().into_iter().flatten() {
            results.push(Step { words, within }.run().await.unwrap_or_else(describe));
        }
        results
    })
}

fn describe(error: Error) -> Value {
    json!({ case_name(error.kind): error.message })
}

/// "Denied" for `ErrorKind::Denied`.
fn case_name(case: impl Debug) -> String {
    format!("{case:?}").rsplit("::").next().unwrap_or_default().into()
}

fn nothing<T>(_: T) -> Value {
    Value::Null
}

#[derive(Clone, Copy)]
struct Step<'a> {
    words: &'a Value,
    within: Option<Invocation>,
}

impl<'a> Step<'a> {
    async fn run(self) -> Result<Value> {
        match self.name().split('.').next().unwrap_or_default() {
            "conversation" | "guard" | "tools" | "steer" | "models" | "agents" => agent::run(self).await,
            "files" | "programs" | "http" | "servers" | "channels" => outside::run(self).await,
            "detached" | "launcher" => detached::run(self).await,
            "ui" => ui::run(self).await,
            _ => basics::run(self).await,
        }
    }

    fn name(self) -> &'a str {
        self.text(0)
    }

    /// Arguments count from 1. A missing one is empty.
    fn text(self, position: usize) -> &'a str {
        self.words[position].as_str().unwrap_or_default()
    }

    fn value(self, position: usize) -> Value {
        self.words[position].clone()
    }

    fn get<T: DeserializeOwned>(self, position: usize) -> Result<T> {
        T::deserialize(&self.words[position]).context(self.words)
    }

    fn case<T: Copy + Debug>(self, position: usize, cases: &[T]) -> Result<T> {
        cases.iter().copied().find(|case| case_name(case) == self.text(position)).context(self.words)
    }

    fn unknown(self) -> Result<Value> {
        bail!("unknown step {}", self.words)
    }
}
