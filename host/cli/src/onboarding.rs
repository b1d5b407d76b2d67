//! What the terminal offers when no model has a key.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pihost_agent::screen::{Dialog, Form};
use pihost_config::{Dirs, load_registry, update_json};
use pihost_model::http::{Http, causes};
use pihost_model::merge_json;
use pihost_tui::Terminal;
use serde_json::{Value, json};

const WAYS: [&str; 3] = [
    "Enter an API key",
    "Use a local server (Ollama, llama.cpp, LM Studio, vLLM)",
    "Take the offline tour (pihost demo)",
];
const USUAL_SERVER: &str = "http://localhost:11434/v1";

pub enum Choice {
    Configured,
    Demo,
    Quit,
}

async fn ask(terminal: &mut Terminal, title: &str, form: Form) -> Result<Option<String>> {
    terminal.ask(Dialog::new(None, title, form)).await
}

pub async fn offer(terminal: &mut Terminal, dirs: &Dirs, http: &Http) -> Result<Choice> {
    let mut problem = String::new();
    loop {
        let title = format!("Welcome to pihost. It has no API key for any model yet.{problem}");
        let saved = match ask(terminal, &title, Form::Select(WAYS.map(Into::into).into())).await? {
            None => return Ok(Choice::Quit),
            Some(way) if way == WAYS[0] => take_key(terminal, dirs, None).await.map(|saved| saved.is_some()),
            Some(way) if way == WAYS[1] => take_server(terminal, dirs, http).await,
            Some(_) => return Ok(Choice::Demo),
        };
        match saved {
            Ok(true) => return Ok(Choice::Configured),
            Ok(false) => problem.clear(),
            Err(error) => problem = format!("\nThat did not work: {error:#}"),
        }
    }
}

/// Gives the provider, if a key was saved.
pub async fn take_key(terminal: &mut Terminal, dirs: &Dirs, provider: Option<&str>) -> Result<Option<String>> {
    pihost_tui::take_key(dirs, &load_registry(dirs)?, provider, pihost_tui::Asker::Terminal(terminal)).await
}

async fn take_server(terminal: &mut Terminal, dirs: &Dirs, http: &Http) -> Result<bool> {
    let title = "Where is the server?\nThe usual ports: Ollama 11434, llama.cpp 8080, LM Studio 1234, vLLM 8000.";
    let Some(typed) = ask(terminal, title, Form::Input(USUAL_SERVER.into())).await? else { return Ok(false) };
    let base = match typed.trim().trim_end_matches('/') {
        "" => USUAL_SERVER.to_owned(),
        address if address.contains("://") => address.to_owned(),
        address => format!("http://{address}"),
    };
    let base = if base.matches('/').count() == 2 { format!("{base}/v1") } else { base };
    let models = served_models(&base, http).await.with_context(|| format!("cannot list the models at {base}"))?;
    let Some(id) = ask(terminal, "Which model?", Form::Select(models)).await? else { return Ok(false) };
    let provider = json!({"baseUrl": base, "api": "openai-completions", "apiKey": "none", "models": [{"id": id}]});
    update_json(&dirs.agent.join("models.json"), |file| merge_json(file, &json!({"providers": {"local": provider}})))?;
    Ok(true)
}

async fn served_models(base: &str, http: &Http) -> Result<Vec<String>> {
    let url = format!("{base}/models").parse()?;
    let request = http.client(&url).map_err(|why| anyhow!(why))?.get(url).timeout(Duration::from_secs(5));
    let body = async { request.send().await?.error_for_status()?.bytes().await }
        .await
        .map_err(|error| anyhow!(causes(&error.without_url())))?;
    let listing: Value = serde_json::from_slice(&body).context("its answer is not JSON")?;
    let ids: Vec<String> = listing["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|model| Some(model["id"].as_str()?.into()))
        .collect();
    Some(ids).filter(|ids| !ids.is_empty()).context("it has none loaded")
}
