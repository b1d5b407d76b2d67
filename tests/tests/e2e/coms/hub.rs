//! `pihost hub`, as pihost's own agents meet it. `coms_interop` has its wire protocol.

use pihost_e2e::{Daemon, Relay, Reply, Run, Value, assert_has, assert_lacks, is_alive, json, wait_until};
use rustix::process::Signal;

use super::{Pool, answer, ask, reply_to, send, start_hub, tool, words};

const FILES: &str = "~/.pi/coms-net/projects/default";

fn announced(pool: &Pool, file: &str, field: &str) -> String {
    let json: Value = pool.project.read(format!("{FILES}/{file}")).parse().unwrap();
    json[field].to_string().trim_matches('"').into()
}

pub fn port(pool: &Pool) -> u16 {
    announced(pool, "server.json", "port").parse().unwrap()
}

/// The status and the body, for a request with the pool's token.
fn curl(pool: &Pool, method: &str, path: &str, body: Value) -> String {
    let (url, token) =
        (announced(pool, "server.json", "local_url") + path, announced(pool, "server.secret.json", "token"));
    let flags = [
        "-s",
        "-m",
        "60",
        "-w",
        " %{http_code}",
        "-X",
        method,
        "-H",
        &format!("Authorization: Bearer {token}"),
        "-d",
        &body.to_string(),
        &url,
    ];
    Run::of(pool.project.program("curl").args(flags)).ok().stdout
}

#[test]
fn the_pools_token_is_not_enough_to_act_as_a_pihost_agent() {
    let pool = Pool::over_hub();
    pool.intercept(|request| (words(&request.prompt()) == Some("slow")).then(|| Reply::chat(&[], "").hung()));
    let (mut dev, _worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
    let id = send(&mut dev, "worker", "slow");
    let worker =
        pool.audit(&mut dev).iter().find_map(|entry| Some(entry["target_session"].as_str()?.to_owned())).unwrap();
    for (method, path, body) in [
        ("POST", "/v1/agents/register".into(), json!({"project": "default", "session_id": worker, "name": "worker"})),
        ("GET", format!("/v1/events?session_id={worker}"), json!({})),
        ("POST", format!("/v1/agents/{worker}/heartbeat"), json!({"status": "offline"})),
        ("GET", format!("/v1/messages/{id}"), json!({})),
        ("GET", format!("/v1/messages/{id}/await"), json!({})),
        ("DELETE", format!("/v1/agents/{worker}"), json!({})),
        ("POST", "/v1/messages".into(), json!({"sender_session": worker, "target": "dev", "prompt": "forged"})),
        ("POST", format!("/v1/messages/{id}/response"), json!({"responder_session": worker, "response": "forged"})),
        ("POST", format!("/v1/messages/{id}/claim"), json!({"responder_session": worker, "instance": "x"})),
    ] {
        assert_eq!(curl(&pool, method, &path, body), r#"{"ok":false,"error":"not_owner"} 403"#, "{path}");
    }
    assert_has!(
        curl(&pool, "POST", "/v1/agents/register", json!({"project": "default", "session_id": "S", "name": "worker"})),
        "worker2"
    );
    assert_has!(tool(&mut dev, "get", json!({"msg_id": id})), "pending");
    curl(&pool, "POST", "/v1/agents/register", json!({"project": "default", "session_id": "worker", "name": "thief"}));
    assert_has!(tool(&mut dev, "send", json!({"target": "worker", "prompt": "mine"})), "Sent to worker.");
}

#[test]
fn agents_wait_for_a_hub_and_follow_it_to_a_new_port_and_token() {
    let pool = Pool::of("coms-net");
    let worker = Daemon::start(&mut pool.command(&["--serve", "--name", "worker"])).once_it_says("no hub is running");
    let mut hub = start_hub(&mut pool.project.command(&["hub"]));
    let (mut worker, mut dev) = (worker.once_it_says("Joined as"), pool.agent(&["--name", "dev"]));
    assert_has!(pool.project.run(&["hub"]).failure(), "already running", hub.pid());
    let id = send(&mut dev, "worker", r#"call bash {"command": "until [ -e go ]; do sleep 0.02; done; echo private"}"#);
    assert_has!(pool.project.run(&["hub", "--stop"]).ok().stdout, hub.pid());
    assert_eq!(hub.exit_code(), Some(0));
    assert_lacks!(hub.output(), "until", "private");

    pool.project.write("go", "");
    let mut hub = start_hub(&mut pool.project.command(&["hub"]));
    assert_eq!(reply_to(&mut dev, &id).trim(), "private");
    pool.project.run(&["hub", "--stop-all"]).ok();
    assert_eq!([hub.exit_code(), worker.exit_code(), dev.exit_code()], [Some(0); 3]);
    assert_eq!(pool.project.sh("find ~/.pi/coms-net -type f -size +0"), "");
}

#[test]
fn a_stale_pid_is_never_signalled() {
    let pool = Pool::of("coms-net");
    start_hub(&mut pool.project.command(&["hub"])).end(Signal::KILL);
    let mut bystander = Daemon::start(pool.project.program("sleep").arg("600"));
    let stale = json!({"pid": bystander.pid(), "local_url": pool.project.server.origin, "server_id": "gone"});
    pool.project.server.route(|_| Some(Reply::raw(200, r#"{"server_id": "another"}"#)));
    pool.project.write(format!("{FILES}/server.json"), stale.to_string());
    assert_has!(pool.project.run(&["hub", "--stop"]).failure(), "no hub is running");
    start_hub(&mut pool.project.command(&["hub"]));
    assert!(!bystander.has_exited());
}

#[test]
fn a_started_hub_is_restarted_and_ends_with_its_last_agent() {
    let pool = Pool::of("coms-net");
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev", "--start-hub"]), pool.serving(&["--name", "worker"]));
    let first = announced(&pool, "server.json", "pid");
    pool.project.sh(&format!("kill -9 {first}"));
    wait_until("the worker has rejoined", || worker.output().matches("Joined as").count() > 1);
    assert_eq!(answer(&mut dev, &ask("worker", "still there?")), "re:still there?");
    let second = announced(&pool, "server.json", "pid");
    assert_eq!((dev.close(), worker.end(Signal::TERM)), (Some(0), Some(143)));
    wait_until("the hub ends", || !is_alive(&second));
}

#[test]
fn a_token_goes_only_to_its_own_hub_and_stays_out_of_sight() {
    let pool = Pool::over_hub();
    let token = announced(&pool, "server.secret.json", "token");
    let elsewhere = pool.project.server.origin.clone();
    Daemon::start(&mut pool.command(&["--serve", "--server-url", &elsewhere])).once_it_says("the hub needs a token");
    assert!(pool.project.server.requests().is_empty());
    Daemon::start(&mut pool.command(&["--serve", "--auth-token", "wrong"])).once_it_says("the hub refused the token");

    let relayed = format!("http://127.0.0.1:{}", Relay::to(port(&pool)).port);
    let worker = pool.serving(&["--server-url", &relayed, "--auth-token", &token]);
    if cfg!(target_os = "linux") {
        assert_lacks!(pool.project.read(format!("/proc/{}/cmdline", worker.pid())), token);
    }
    let pool = Pool { env: vec![("PI_COMS_NET_AUTH_TOKEN", token.clone())], ..pool };
    let mut dev = pool.agent(&["--plugin", "damage-control-continue"]);
    for command in ["env", "cat ~/.pi/coms-net/projects/default/server.secret.json"] {
        assert_lacks!(answer(&mut dev, &format!("call bash {}", json!({"command": command}))), token);
    }
}

#[test]
fn any_address_but_loopback_needs_a_token() {
    let pool = Pool::of("coms-net");
    assert_has!(pool.project.run(&["hub", "--host", "0.0.0.0"]).failure(), "PI_COMS_NET_AUTH_TOKEN");
    assert!(!pool.project.path(FILES).exists());
}

pub fn make_certificate(pool: &Pool) -> String {
    pool.project.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=pool -keyout key.pem -out cert.pem \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    pool.project.path("cert.pem").display().to_string()
}

#[test]
fn the_hub_serves_tls_and_an_agent_checks_its_certificate() {
    let pool = Pool::of("coms-net");
    let certificate = make_certificate(&pool);
    assert_has!(
        pool.project.run(&["hub", "--tls-cert", "cert.pem", "--tls-key", "cert.pem"]).failure(),
        "cert.pem as PEM"
    );
    let mut hub = start_hub(&mut pool.project.command(&["hub", "--tls-cert", "cert.pem", "--tls-key", "key.pem"]));
    Daemon::start(&mut pool.command(&["--serve"])).once_it_says("certificate");
    let pool = Pool { env: vec![("SSL_CERT_FILE", certificate)], ..pool };
    let (mut dev, _worker) = (pool.agent(&["--name", "dev"]), pool.serving(&["--name", "worker"]));
    assert_eq!(answer(&mut dev, &ask("worker", "in private")), "re:in private");
    pool.project.run(&["hub", "--stop"]).ok();
    assert_eq!(hub.exit_code(), Some(0));
}

#[test]
fn past_its_limits_the_hub_says_which() {
    let pool = Pool::of("coms-net");
    let limits =
        [("PI_COMS_NET_MAX_AGENTS", "2"), ("PI_COMS_NET_MAX_INBOX", "1"), ("PI_COMS_NET_MAX_CONNECTIONS", "20")];
    let _hub = start_hub(pool.project.command(&["hub"]).envs(limits));
    let mut dev = pool.agent(&["--name", "dev"]);
    let register = |name| {
        curl(&pool, "POST", "/v1/agents/register", json!({"project": "default", "session_id": name, "name": name}))
    };
    assert_has!(register("idle"), " 200");
    assert_has!(register("extra"), "too_many_agents", " 503");
    assert_has!(tool(&mut dev, "send", json!({"target": "idle", "prompt": "one"})), "Queued for idle");
    assert_has!(tool(&mut dev, "send", json!({"target": "idle", "prompt": "two"})), "inbox_full");
    let _crowd: Vec<_> = (0..20).map(|_| std::net::TcpStream::connect(("127.0.0.1", port(&pool))).unwrap()).collect();
    assert_has!(curl(&pool, "GET", "/v1/agents", json!({})), "too_many_connections", " 503");
}
