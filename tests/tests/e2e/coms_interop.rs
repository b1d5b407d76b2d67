//! pihost against the independent peers and hub of `tests/peer`, which behave as Pi's coms extensions do.

mod conversations;
mod hub_life;
mod hub_routes;
mod sockets;

use std::process::Command;

use pihost_e2e::*;

/// A hub, and a probe that holds its token.
struct Wire {
    probe: TestPeer,
    hub: TestHub,
    project: Project,
}

/// An open event stream.
#[derive(Clone, Copy)]
struct Stream(u64);

fn hub_command(project: &Project, variables: &[(&str, &str)]) -> Command {
    let mut command = project.command(&["hub"]);
    // A probe sends no heartbeats, and must not go stale however slow the machine is.
    command.envs(["PI_COMS_NET_STALE_AFTER_MS", "PI_COMS_NET_OFFLINE_AFTER_MS"].map(|name| (name, "600000")));
    command.envs(variables.iter().map(|(name, value)| (format!("PI_COMS_NET_{name}"), value)));
    command.stdout(std::fs::File::create(project.root.join("hub.log")).unwrap());
    command
}

/// Asserts that `actual` has each field of `expected`, at any depth. Peers pass over fields that they do not know.
#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => {
                expected.iter().all(|(key, value)| actual.get(key).is_some_and(|actual| has(actual, value)))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len() && actual.iter().zip(expected).all(|(actual, value)| has(actual, value))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\n      in {actual}");
}

#[track_caller]
fn assert_time(time: &Value) {
    let shape = time.as_str().unwrap_or_default().replace(|letter: char| letter.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00.000Z", "in {time}");
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

impl Wire {
    /// The variables' names lack their `PI_COMS_NET_`.
    fn start(variables: &[(&str, &str)]) -> Self {
        let project = Project::new();
        let hub = TestHub::start(&project, &mut hub_command(&project, variables));
        let given = variables.iter().find(|(name, _)| *name == "AUTH_TOKEN").map(|(_, token)| *token);
        let options = json!({"url": hub.record["local_url"], "token": given.unwrap_or(&hub.token)});
        Self { probe: TestPeer::probe(&project, options), hub, project }
    }

    /// `route` is such as `GET /health`. Gives `{status, headers, body}`.
    #[track_caller]
    fn request(&mut self, route: &str, mut options: Value) -> Value {
        let (method, path) = route.split_once(' ').unwrap();
        (options["method"], options["path"]) = (method.into(), path.into());
        self.probe.call("request", options)
    }

    #[track_caller]
    fn ok(&mut self, route: &str, body: Value) -> Value {
        let mut response = self.request(route, json!({"body": body}));
        assert_eq!(response["status"], 200, "{route}: {response}");
        response["body"].take()
    }

    /// `refusal` is such as `404 not_found`. Gives the details.
    #[track_caller]
    fn refused(&mut self, route: &str, body: Value, refusal: &str) -> Value {
        let mut response = self.request(route, json!({"body": body}));
        let said = format!("{} {}", response["status"], response["body"]["error"].as_str().unwrap_or_default());
        assert_eq!((&*said, &response["body"]["ok"]), (refusal, &json!(false)), "{route}: {response}");
        response["body"]["details"].take()
    }

    /// Its session id is its name in capitals.
    #[track_caller]
    fn register(&mut self, name: &str) -> Value {
        let agent = json!({"project": "default", "session_id": name.to_uppercase(), "name": name, "cwd": "/work"});
        self.ok("POST /v1/agents/register", agent)
    }

    #[track_caller]
    fn open(&mut self, path: &str) -> Stream {
        let response = self.request(&format!("GET {path}"), json!({}));
        Stream(response["stream"].as_u64().unwrap_or_else(|| panic!("no stream in {response}")))
    }

    /// Registers, and reads its stream as far as the snapshot.
    #[track_caller]
    fn join(&mut self, name: &str) -> Stream {
        let registered = self.register(name);
        let stream = self.open(text(&registered["sse_url"]));
        self.event(stream, "pool_snapshot");
        stream
    }

    /// Null once the stream has ended. Comments are passed over.
    #[track_caller]
    fn frame(&mut self, stream: Stream) -> Value {
        loop {
            let frame = self.probe.call("frame", json!({"stream": stream.0}));
            if frame.is_null() || frame["event"].is_string() {
                return frame;
            }
        }
    }

    /// The data of the next event of that name.
    #[track_caller]
    fn event(&mut self, stream: Stream, name: &str) -> Value {
        loop {
            let mut frame = self.frame(stream);
            assert!(!frame.is_null(), "the stream ended with no {name}");
            if frame["event"] == name {
                return frame["data"].take();
            }
        }
    }

    /// The frames up to the stream's end.
    fn rest(&mut self, stream: Stream) -> Vec<Value> {
        std::iter::from_fn(|| Some(self.frame(stream)).filter(|frame| !frame.is_null())).collect()
    }

    /// From ann. Gives the path of the message.
    #[track_caller]
    fn send(&mut self, target: &str) -> String {
        let sent = self.ok("POST /v1/messages", prompt(json!({"target": target})));
        format!("/v1/messages/{}", text(&sent["msg_id"]))
    }
}

/// A message from ann as the original client writes it, with these changes.
fn prompt(changes: Value) -> Value {
    let usual = json!({
        "project": "default", "sender_session": "ANN", "prompt": "Größe?\n語", "target": null, "target_session": null,
        "conversation_id": null, "response_schema": null, "hops": 0,
    });
    changed(usual, changes)
}

fn response(changes: Value) -> Value {
    changed(json!({"project": "default", "responder_session": "BOB", "response": "Twelve", "error": null}), changes)
}

fn changed(mut usual: Value, changes: Value) -> Value {
    usual.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    usual
}

/// pihost as the agent `host`, with the plugin `coms` or `coms-net`.
struct Host<'a> {
    rpc: Rpc,
    project: &'a Project,
    plugin: &'static str,
}

impl<'a> Host<'a> {
    /// Its model answers a prompt that has `say <TEXT>` with that text.
    fn start(project: &'a Project, plugin: &'static str, flags: &[&str]) -> Self {
        project.server.route(|request| Some(say(request.prompt().split_once("say <")?.1.split_once('>')?.0)));
        let mut rpc = Rpc::start(project.command(&[&["--plugin", plugin, "--name", "host"], flags].concat()));
        rpc.get("get_commands");
        Self { rpc, project, plugin }
    }

    /// Has its model call `coms_VERB` or `coms_net_VERB`, and gives the result.
    #[track_caller]
    fn tool(&mut self, verb: &str, arguments: Value) -> String {
        self.project
            .server
            .script([call(&format!("{}_{verb}", self.plugin.replace('-', "_")), arguments), say("done")]);
        self.rpc.call("prompt", json!({"message": "Go on", "streamingBehavior": "followUp"}));
        // The end of an earlier run, for a peer, may come first.
        let result = self.rpc.event("tool_execution_end");
        self.rpc.event("agent_settled");
        text(&result["result"]["content"][0]["text"]).into()
    }
}
