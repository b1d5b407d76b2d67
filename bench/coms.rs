//! What a round trip between peers costs, and what one hub can carry. `just bench-coms` runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pihost_bus::{Card, Event, Joining, Letter, Member, Surroundings, Transport};
use pihost_e2e::{Daemon, Project, Rpc, Value, call, json, say};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedReceiver;

const TRIPS: usize = 5000;
const AGENTS: usize = 1000;
const LOAD: Duration = Duration::from_secs(20);
const TOKEN: &str = "bench";

fn report(what: &str, mut samples: Vec<Duration>) {
    samples.sort();
    println!(
        "{what}: median {:.0?}, 99th percentile {:.0?}",
        samples[samples.len() / 2],
        samples[samples.len() * 99 / 100]
    );
}

fn join(home: std::path::PathBuf, plugin: &str, name: &str) -> Result<(Member, UnboundedReceiver<Event>)> {
    let joining = Joining {
        owner: "bench".into(),
        transport: if plugin == "coms" { Transport::Sockets } else { Transport::Network },
        pool: None,
        color: None,
        card: Card { name: name.into(), ..Card::default() },
        watches: false,
        starts_hub: false,
        awaited: Vec::new(),
    };
    Member::join(
        joining,
        Surroundings { keys: home.join("keys"), home, server: None, token: Some(TOKEN.into()), http: Arc::default() },
    )
}

/// The other process of [`transport`].
async fn echo(plugin: &str) -> Result<()> {
    let (member, mut events) = join(env::home_dir().context("there is no home")?, plugin, "echo")?;
    while let Some(event) = events.recv().await {
        match event {
            Event::Joined(_) => println!("joined"),
            Event::Inbound(inbound) if member.accept(&inbound.msg_id).await => {
                member.reply(&inbound.msg_id, Ok(inbound.letter.prompt.into()))
            }
            _ => {}
        }
    }
    Ok(())
}

/// Two processes, with the bus alone.
async fn transport(project: &Project, plugin: &str) -> Result<()> {
    let _echo = Daemon::start(project.program(env::current_exe()?).args(["--echo", plugin])).once_it_says("joined");
    let ((member, mut events), mut samples) = (join(project.home.clone(), plugin, "asker")?, Vec::new());
    let letter = Letter { prompt: "word ".repeat(100), ..Letter::default() };
    for _ in 0..TRIPS {
        let started = Instant::now();
        member.send("echo", &letter).await?;
        while !matches!(events.recv().await.context("it left")?, Event::Outcome(_, Ok(_))) {}
        samples.push(started.elapsed());
    }
    report(&format!("{plugin}, the bus"), samples);
    Ok(())
}

/// Two whole agents and a model that answers at once: a run that sends and awaits, and one with no peer involved.
fn agents(project: &Project, plugin: &str) {
    let start = |name| {
        let mut command = project.command(&["--plugin", plugin, "--name", name]);
        command.env("PI_COMS_NET_AUTH_TOKEN", TOKEN);
        let mut agent = Rpc::start(command);
        while !agent.event("notify")["message"].to_string().contains("Joined as") {}
        agent
    };
    let (mut asker, mut worker, prefix) = (start("asker"), start("worker"), plugin.replace('-', "_"));
    project.server.route(move |request| {
        let (results, tool) = (request.said_by("tool"), |verb| format!("{prefix}_{verb}"));
        Some(match (&*request.prompt(), results.len()) {
            ("peer", 0) => call(&tool("send"), json!({"target": "worker", "prompt": "Is it done?"})),
            ("peer", 1) => call(&tool("await"), json!({"msg_id": results[0].lines().nth(1)?.strip_prefix("msg_id: ")})),
            ("alone", 0 | 1) => call(&tool("get"), json!({"msg_id": "none"})),
            _ => say("It is."),
        })
    });
    for prompt in ["peer", "alone"] {
        let trip = |_| {
            let started = Instant::now();
            asker.ask(prompt);
            let taken = started.elapsed();
            [&mut asker, &mut worker].into_iter().for_each(|agent| _ = agent.get("new_session"));
            taken
        };
        report(&format!("{plugin}, a whole run of two tool calls, {prompt}"), (0..300).map(trip).collect());
    }
}

/// Just enough HTTP that the load costs less to make than to serve.
struct Wire(BufReader<TcpStream>);

impl Wire {
    async fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    async fn write(&mut self, request: &str, body: &str) -> Result<()> {
        let head = format!(
            "{request} HTTP/1.1\r\nhost: hub\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}",
            body.len()
        );
        Ok(self.0.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?)
    }

    /// The rest of the next line that starts so.
    async fn after(&mut self, start: &str) -> Result<String> {
        let mut line = String::new();
        while !line.starts_with(start) {
            line.clear();
            ensure!(self.0.read_line(&mut line).await? > 0, "the hub hung up");
        }
        Ok(line[start.len()..].trim().into())
    }

    async fn post(&mut self, path: &str, body: Value) -> Result<()> {
        self.write(&format!("POST /v1/{path}"), &body.to_string()).await?;
        let status = self.after("HTTP/1.1 ").await?;
        let mut answer = vec![0; self.after("content-length:").await?.parse()?];
        self.after("\r\n").await?;
        self.0.read_exact(&mut answer).await?;
        ensure!(status.starts_with("200"), "{path}: {}", String::from_utf8_lossy(&answer));
        Ok(())
    }
}

/// Answers every prompt, and keeps one of its own with its neighbour.
async fn crowd_member(
    port: u16,
    number: usize,
    trips: Arc<AtomicUsize>,
    all_here: Arc<tokio::sync::Barrier>,
) -> Result<()> {
    let (name, mut requests, mut events) = (format!("a{number}"), Wire::open(port).await?, Wire::open(port).await?);
    requests.post("agents/register", json!({"project": "default", "session_id": name, "name": name})).await?;
    events.write(&format!("GET /v1/events?session_id={name}"), "").await?;
    events.after("event: hello").await?;
    all_here.wait().await;
    let prompt =
        json!({"sender_session": name, "target": format!("a{}", (number + 1) % AGENTS), "prompt": "word ".repeat(100)});
    requests.post("messages", prompt.clone()).await?;
    loop {
        match &*events.after("event:").await? {
            "prompt" => {
                let asked: Value = events.after("data:").await?.parse()?;
                let path = format!("messages/{}/response", asked["msg_id"].as_str().unwrap_or_default());
                requests.post(&path, json!({"responder_session": name, "response": asked["prompt"]})).await?;
            }
            "response" => {
                trips.fetch_add(1, Ordering::Relaxed);
                requests.post("messages", prompt.clone()).await?;
            }
            _ => {}
        }
    }
}

async fn crowd(project: &Project, hub: &Daemon) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let announced: Value = project.read("~/.pi/coms-net/projects/default/server.json").parse()?;
    let (port, trips) = (announced["port"].to_string().parse()?, Arc::new(AtomicUsize::new(0)));
    let (all_here, mut members) = (Arc::new(tokio::sync::Barrier::new(AGENTS + 1)), tokio::task::JoinSet::new());
    (0..AGENTS).for_each(|number| _ = members.spawn(crowd_member(port, number, trips.clone(), all_here.clone())));
    tokio::select! {
        Some(failed) = members.join_next() => return failed?,
        () = async { all_here.wait().await; tokio::time::sleep(LOAD).await } => {}
    }
    let status = fs::read_to_string(format!("/proc/{}/status", hub.pid()))?;
    let peak: usize =
        status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()).context("no peak")?.parse()?;
    let rate = trips.load(Ordering::Relaxed) / LOAD.as_secs() as usize;
    println!("one hub, {AGENTS} agents: {rate} round trips a second, {} MiB at the peak", peak >> 10);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if let [_, flag, plugin] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--echo"
    {
        return echo(plugin).await;
    }
    let start_hub = |project: &Project| {
        Daemon::start(project.command(&["hub"]).env("PI_COMS_NET_AUTH_TOKEN", TOKEN)).once_it_says("is listening")
    };
    for plugin in ["coms", "coms-net"] {
        let project = Project::new();
        let _hub = start_hub(&project);
        transport(&project, plugin).await?;
        agents(&project, plugin);
    }
    let project = Project::new();
    crowd(&project, &start_hub(&project)).await
}
