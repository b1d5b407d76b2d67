//! A model server that we did not write. `just llama` sets it up, and prints the folder to put in `PIHOST_LLAMA`.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use pihost_e2e::*;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn llama_cpp_holds_two_turns_over_each_of_its_apis() {
    let Some(folder) = or_skip(std::env::var_os("PIHOST_LLAMA").map(PathBuf::from), "llama.cpp (see `just llama`)")
    else {
        return;
    };
    let (project, port) =
        (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string());
    let mut server = project.program(folder.join("env/bin/llama-server"));
    server.arg("--model").arg(folder.join("model.gguf")).args([
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "--ctx-size",
        "4096",
        "--temp",
        "0",
        "--threads",
        "1",
    ]);
    let _server = Running(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let health = format!("http://127.0.0.1:{port}/health");
    wait_until("llama-server is ready", || Run::of(project.program("curl").args(["-sf", &health])).code == Some(0));

    for api in ["openai-completions", "openai-responses", "anthropic-messages"] {
        project.serve_model(
            api,
            json!({"baseUrl": format!("http://127.0.0.1:{port}/v1"), "contextWindow": 4096, "maxTokens": 200}),
        );
        let flags = ["-ne", "-nt", "--system-prompt", "Answer in one short sentence.", "-p"];
        project.run(&[&flags[..], &["Remember this: my name is Zelda."]].concat()).ok();
        let answer = project.run(&[&flags[..], &["-c", "What is my name?"]].concat()).ok().stdout;
        assert_has!(answer, "Zelda");

        let entries = project.entries();
        let replies = entries.iter().map(|entry| &entry["message"]).filter(|message| message["api"] == api);
        let prompt_tokens: Vec<_> = replies
            .map(|reply| reply["usage"]["input"].as_u64().unwrap() + reply["usage"]["cacheRead"].as_u64().unwrap())
            .collect();
        assert!(
            matches!(prompt_tokens[..], [first, second] if 0 < first && first < second),
            "{api}: {prompt_tokens:?}"
        );
    }
}
