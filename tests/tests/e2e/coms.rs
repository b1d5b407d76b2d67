//! Real pihost processes as peers, over each transport.

mod chaos;
mod conversation;
mod hub;
mod nats;
mod sockets;

use std::process::Command;

use pihost_e2e::{Daemon, Project, Reply, Request, Rpc, Value, call, calls, json, say, wait_until};

/// A project whose agents share a pool, and a model that does as [`obey`] says.
struct Pool {
    project: Project,
    plugin: &'static str,
    env: Vec<(&'static str, String)>,
    _server: Option<Daemon>,
}

/// The peer's own words in a prompt, if it is from a peer.
fn words(prompt: &str) -> Option<&str> {
    Some(prompt.split_once("<peer_message>\n")?.1.split_once("\n</peer_message>")?.0)
}

fn last_message(request: &Request) -> &Value {
    request.body["messages"].as_array().unwrap().last().unwrap()
}

/// A prompt `ask [ARGUMENTS, ...]` sends each, awaits each, and says the results. `call TOOL ARGUMENTS` makes one call
/// and says its result. Anything else is answered with `re:` and itself.
fn obey(request: &Request) -> Reply {
    let prefix = if request.tool_names().contains(&"coms_send") { "coms" } else { "coms_net" };
    let (send, wait, prompt) = (format!("{prefix}_send"), format!("{prefix}_await"), request.prompt());
    let order = words(&prompt).unwrap_or(&prompt);
    let messages = request.body["messages"].as_array().unwrap().iter().rev();
    let mut results: Vec<_> =
        messages.map_while(|message| message["content"].as_str().filter(|_| message["role"] == "tool")).collect();
    results.reverse();
    let ids: Vec<_> = results.iter().filter_map(|result| id_in(result)).collect();
    match order.split_once(' ') {
        Some(("ask", _)) if !ids.is_empty() => calls(ids.iter().map(|id| (&*wait, json!({"msg_id": id})))),
        _ if !results.is_empty() => say(&results.join("\n")),
        Some(("ask", all)) => {
            calls(serde_json::from_str::<Vec<Value>>(all).unwrap().into_iter().map(|one| (&*send, one)))
        }
        Some(("call", rest)) => {
            let (tool, arguments) = rest.split_once(' ').unwrap();
            call(&tool.replace("PLUGIN", prefix), arguments.parse().unwrap())
        }
        _ => say(&format!("re:{order}")),
    }
}

fn id_in(result: &str) -> Option<&str> {
    result.lines().find_map(|line| line.strip_prefix("msg_id: "))
}

fn ask(target: &str, prompt: &str) -> String {
    format!("ask {}", json!([{"target": target, "prompt": prompt}]))
}

/// Runs a prompt, and gives the agent's last words.
#[track_caller]
fn answer(agent: &mut Rpc, prompt: &str) -> String {
    agent.ask(prompt);
    agent.get("get_last_assistant_text")["text"].as_str().unwrap().into()
}

#[track_caller]
fn tool(agent: &mut Rpc, verb: &str, arguments: Value) -> String {
    answer(agent, &format!("call PLUGIN_{verb} {arguments}"))
}

/// Gives the prompt's id.
#[track_caller]
fn send(agent: &mut Rpc, target: &str, prompt: &str) -> String {
    let sent = tool(agent, "send", json!({"target": target, "prompt": prompt}));
    id_in(&sent).unwrap_or_else(|| panic!("{sent}")).into()
}

#[track_caller]
fn reply_to(agent: &mut Rpc, id: &str) -> String {
    tool(agent, "await", json!({"msg_id": id}))
}

fn start_hub(command: &mut Command) -> Daemon {
    Daemon::start(command).once_it_says("is listening on")
}

impl Pool {
    fn of(plugin: &'static str) -> Self {
        let pool = Self { project: Project::new(), plugin, env: Vec::new(), _server: None };
        pool.project.settings(json!({"compaction": {"enabled": false}}));
        pool.intercept(|_| None);
        pool
    }

    fn over_sockets() -> Self {
        Self::of("coms")
    }

    fn over_hub() -> Self {
        let pool = Self::of("coms-net");
        Self { _server: Some(start_hub(&mut pool.project.command(&["hub"]))), ..pool }
    }

    fn over_nats() -> Option<Self> {
        let pool = Self::of("coms-net");
        let (server, port) = nats::lone(&pool.project, &["--auth", "sesame"])?;
        let env = vec![
            ("PI_COMS_NET_SERVER_URL", format!("nats://127.0.0.1:{port}")),
            ("PI_COMS_NET_AUTH_TOKEN", "sesame".into()),
        ];
        Some(Self { _server: Some(server), env, ..pool })
    }

    /// Offers each of the model's requests to `first`.
    fn intercept(&self, mut first: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.project.server.route(move |request| first(request).or_else(|| Some(obey(request))));
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.project.command(&[&["--no-plugins", "--plugin", self.plugin], flags].concat());
        command.envs(self.env.clone());
        command
    }

    /// An agent that a test can prompt, once it has joined.
    #[track_caller]
    fn agent(&self, flags: &[&str]) -> Rpc {
        let mut agent = Rpc::start(self.command(flags));
        while !agent.event("notify")["message"].as_str().unwrap().contains("Joined as") {}
        agent
    }

    /// An agent with no terminal, once it has joined.
    #[track_caller]
    fn serving(&self, flags: &[&str]) -> Daemon {
        Daemon::start(self.command(flags).arg("--serve")).once_it_says("Joined as")
    }

    /// The requests that begin a turn for a peer's prompt with these words.
    fn turns_for(&self, wanted: &str) -> Vec<Request> {
        let is_wanted =
            |request: &Request| last_message(request)["role"] == "user" && words(&request.prompt()) == Some(wanted);
        self.project.server.requests().into_iter().filter(is_wanted).collect()
    }

    #[track_caller]
    fn wait_for_turn(&self, wanted: &str) {
        wait_until(&format!("a turn begins for {wanted:?}"), || !self.turns_for(wanted).is_empty());
    }

    /// The audit log of that agent's session.
    fn audit(&self, agent: &mut Rpc) -> Vec<Value> {
        let entries =
            pihost_e2e::json_lines(&self.project.read(agent.get("get_state")["sessionFile"].as_str().unwrap()));
        let logged = entries.into_iter().filter(|entry| entry["customType"] == format!("{}-log", self.plugin));
        logged.map(|mut entry| entry["data"].take()).collect()
    }
}
