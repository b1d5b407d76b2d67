//! Real NATS servers.

use std::path::PathBuf;

use pihost_e2e::{Daemon, Gate, Project, Relay, assert_has, assert_lacks, or_skip};
use rustix::process::Signal;

use super::{Pool, answer, ask, hub, obey, reply_to, send, words};

fn start(project: &Project, name: &str, flags: &[&str]) -> Option<Daemon> {
    let path = std::env::var("PATH").unwrap() + ":/usr/sbin";
    let found: Option<PathBuf> =
        std::env::split_paths(&path).map(|folder| folder.join("nats-server")).find(|file| file.exists());
    let mut command = project.program(or_skip(found, "nats-server")?);
    command.args(["-js", "-a", "127.0.0.1", "-p", "-1", "-n", name, "-sd"]).arg(project.root.join(name)).args(flags);
    Some(Daemon::start(&mut command).once_it_says("Server is ready"))
}

fn port_for(server: &Daemon, what: &str) -> u16 {
    let log = server.output();
    log.split_once(&format!("Listening for {what} connections on 127.0.0.1:"))
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

pub fn lone(project: &Project, flags: &[&str]) -> Option<(Daemon, u16)> {
    let server = start(project, "lone", flags)?;
    let port = port_for(&server, "client");
    Some((server, port))
}

/// Three servers. Relays give each a fixed address across restarts, with no guessing of free ports.
pub struct Cluster {
    nodes: [Option<Daemon>; 3],
    pub doors: [Relay; 3],
    routes: [Relay; 3],
}

impl Cluster {
    pub fn start(project: &Project) -> Option<Self> {
        let relays = || [0; 3].map(Relay::to);
        let mut cluster = Self { nodes: Default::default(), doors: relays(), routes: relays() };
        (0..3).try_for_each(|node| cluster.revive(project, node)).map(|()| cluster)
    }

    fn urls(relays: &[Relay]) -> String {
        relays.iter().map(|relay| format!("nats://127.0.0.1:{}", relay.port)).collect::<Vec<_>>().join(",")
    }

    pub fn url(&self) -> String {
        Self::urls(&self.doors)
    }

    pub fn kill(&mut self, node: usize) {
        [&self.doors[node], &self.routes[node]].iter().for_each(|relay| relay.redirect(0));
        self.nodes[node].take().unwrap().end(Signal::KILL);
    }

    pub fn revive(&mut self, project: &Project, node: usize) -> Option<()> {
        let others: Vec<_> = (0..3).filter(|other| *other != node).map(|other| self.routes[other].clone()).collect();
        let flags = [
            "--cluster_name",
            "test",
            "--cluster",
            "nats://127.0.0.1:-1",
            "--no_advertise",
            "--routes",
            &Self::urls(&others),
        ];
        let server = start(project, &format!("node{node}"), &flags)?.once_it_says("Listening for route");
        self.doors[node].redirect(port_for(&server, "client"));
        self.routes[node].redirect(port_for(&server, "route"));
        self.nodes[node] = Some(server);
        Some(())
    }
}

#[test]
fn prompts_that_had_not_begun_wait_for_a_restarted_peer() {
    for pool in [Some(Pool::over_hub()), Pool::over_nats()].into_iter().flatten() {
        let gate = Gate::default();
        let held = gate.clone();
        pool.intercept(move |request| (words(&request.prompt()) == Some("slow")).then(|| held.hold(obey(request))));
        let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
        let ids = ["slow", "next", "third"].map(|prompt| send(&mut dev, "worker", prompt));
        pool.wait_for_turn("slow");
        worker.end(Signal::KILL);
        let _worker = pool.serving(&["--name", "worker"]);
        assert_eq!(reply_to(&mut dev, &ids[2]), "re:third");
        assert_eq!(reply_to(&mut dev, &ids[0]), "error: worker was restarted while it answered");
        gate.open();
    }
}

#[test]
fn tls_and_a_password_work_and_a_wrong_one_is_named() {
    let pool = Pool::of("coms-net");
    let certificate = hub::make_certificate(&pool);
    let flags = ["--tls", "--tlscert", "cert.pem", "--tlskey", "key.pem", "--user", "pool", "--pass", "sesame="];
    let Some((_server, port)) = lone(&pool.project, &flags) else { return };
    let url = |password| format!("tls://pool:{password}@127.0.0.1:{port}");
    let pool = Pool { env: vec![("SSL_CERT_FILE", certificate), ("PI_COMS_NET_SERVER_URL", url("sesame="))], ..pool };
    let refused = Daemon::start(&mut pool.command(&["--serve", "--server-url", &url("guess")]))
        .once_it_says("cannot connect to NATS");
    assert_has!(refused.output().to_lowercase(), "authorization");
    if cfg!(target_os = "linux") {
        assert_lacks!(pool.project.read(format!("/proc/{}/cmdline", refused.pid())), "guess");
    }
    let (mut dev, _worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "Code Reviewer.*"]));
    assert_eq!(answer(&mut dev, &ask("Code Reviewer.*", "in private")), "re:in private");
    assert_lacks!(answer(&mut dev, r#"call bash {"command": "env"}"#), "sesame");
}
