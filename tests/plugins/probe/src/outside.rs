//! Steps for `files`, `programs`, `http`, `servers` and `channels`.

use pihost_sdk::http::Request;
use pihost_sdk::programs::Program;
use pihost_sdk::servers::{self, Protocol};
use pihost_sdk::{Result, Value, channels, files, json};

use crate::{Step, nothing, react};

pub async fn run(step: Step<'_>) -> Result<Value> {
    let first = step.text(1);
    Ok(match step.name() {
        "files.read" => json!(files::read_text(first)?),
        "files.write" => nothing(files::write(first, step.text(2))?),
        "files.append" => nothing(files::append(first, step.text(2))?),
        "files.entries" => files::entries(first)?.iter().map(|entry| json!([entry.name, entry.is_directory])).collect(),
        "files.bundles" => files::bundles().iter().map(|bundle| json!([bundle.plugin, bundle.folder])).collect(),
        "files.watch" => nothing(files::watch(first, async || react(json!("changed"), &Value::Null).await)?),

        "programs.run" => {
            let output = Program::new(first).args(step.get::<Vec<String>>(2)?).input(step.text(3)).output().await?;
            json!([output.code, output.stdout, output.stderr])
        }

        "http.send" => {
            let mut request = Request::new(first, step.text(2)).body(step.text(3));
            for (name, value) in step.get::<Option<Vec<(String, String)>>>(4)?.unwrap_or_default() {
                request = request.header(name, value);
            }
            let response = request.send().await?;
            json!([response.status, response.text().await?])
        }

        "servers.ask" => {
            let protocol = if first == "mcp" { Protocol::Mcp } else { Protocol::Lsp };
            let mut server = servers::configured(protocol)?.remove(0);
            server.name = step.text(2).into();
            server.connect().await?;
            json!([server.request(step.text(3), &json!({})).await?.as_str(), server.settings.as_str()])
        }

        "channels.subscribe" => nothing(channels::subscribe(first, async |data: Value, sender| {
            react(json!([sender, data]), &Value::Null).await
        })?),
        "channels.publish" => nothing(channels::publish(first, &step.value(2))?),
        _ => return step.unknown(),
    })
}
