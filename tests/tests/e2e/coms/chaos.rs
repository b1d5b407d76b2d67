//! A thousand prompts, while servers are killed, connections dropped and the receiver restarted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pihost_e2e::{Gate, Relay, Rpc, json, wait_until};

use super::nats::Cluster;
use super::{Pool, hub, id_in, last_message, obey, start_hub, words};

const PROMPTS: usize = 1000;
const BATCH: usize = 50;
/// Each fault strikes while this many prompts of a batch have begun.
const BEGUN: usize = 10;

/// `strike` is called in the middle of each batch, with the batch's number.
fn endure(pool: &Pool, mut strike: impl FnMut(usize)) {
    let runs = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    let (mut dev, mut worker) = (pool.agent(&["--name", "dev"]), pool.agent(&["--name", "worker"]));
    let mut accepted = 0;
    for batch in 0.. {
        assert!(batch < 2 * PROMPTS / BATCH, "only {accepted} prompts were accepted");
        let (gate, begun) = (Gate::default(), Arc::new(Mutex::new(0)));
        let (counted, held, progress) = (runs.clone(), gate.clone(), begun.clone());
        pool.intercept(move |request| {
            let prompt = (last_message(request)["role"] == "user").then(|| request.prompt())?;
            *counted.lock().unwrap().entry(words(&prompt)?.into()).or_default() += 1;
            let mut begun = progress.lock().unwrap();
            *begun += 1;
            (*begun == BEGUN).then(|| held.hold(obey(request)))
        });
        let prompts: Vec<_> =
            (0..BATCH).map(|at| json!({"target": "worker", "prompt": format!("p{batch}-{at}")})).collect();
        dev.log.clear();
        dev.prompt(&format!("ask {}", json!(prompts)));
        wait_until("the batch is under way", || {
            *begun.lock().unwrap() >= BEGUN || dev.get("get_state")["isStreaming"] == false
        });
        let restarts = batch % 8 == 3;
        if restarts {
            drop(worker);
            worker = pool.agent(&["--name", "worker"]);
        }
        gate.open();
        strike(batch);
        dev.event("agent_settled");
        accepted += tally(pool, &mut dev, restarts);
        if accepted >= PROMPTS {
            break;
        }
        // Only to keep the requests small.
        [&mut dev, &mut worker].into_iter().for_each(|agent| _ = agent.get("new_session"));
    }
    let runs = runs.lock().unwrap();
    assert_eq!(runs.iter().filter(|(_, times)| **times > 1).collect::<Vec<_>>(), []);
}

/// Checks the outcome of each prompt that was accepted, and counts them.
fn tally(pool: &Pool, dev: &mut Rpc, restarted: bool) -> usize {
    let (audit, starts) = (pool.audit(dev), dev.events("tool_execution_start"));
    let (mut prompts, mut outcomes) = (HashMap::new(), HashMap::new());
    for end in dev.events("tool_execution_end") {
        let arguments = &starts.iter().find(|start| start["toolCallId"] == end["toolCallId"]).unwrap()["args"];
        let text = end["result"]["content"][0]["text"].as_str().unwrap();
        match (arguments["msg_id"].as_str(), id_in(text)) {
            (Some(id), _) => _ = outcomes.insert(id, text),
            (_, Some(id)) => _ = prompts.insert(id, arguments["prompt"].as_str().unwrap()),
            _ => {}
        }
    }
    for (id, prompt) in &prompts {
        let outcome = outcomes[id];
        assert!(
            outcome == format!("re:{prompt}") || restarted && outcome.starts_with("error: worker "),
            "{prompt}: {outcome}"
        );
        assert_eq!(audit.iter().filter(|entry| entry["msg_id"] == *id && entry["failed"].is_boolean()).count(), 1);
    }
    prompts.len()
}

#[test]
fn over_sockets() {
    endure(&Pool::over_sockets(), |_| {});
}

#[test]
fn through_the_hub() {
    let mut pool = Pool::of("coms-net");
    let (relay, token) = (Relay::to(0), ("PI_COMS_NET_AUTH_TOKEN", "sesame".to_owned()));
    pool.env = vec![("PI_COMS_NET_SERVER_URL", format!("http://127.0.0.1:{}", relay.port)), token.clone()];
    let start = || {
        let hub = start_hub(pool.project.command(&["hub"]).envs([token.clone()]));
        relay.redirect(hub::port(&pool));
        hub
    };
    let mut running = Some(start());
    endure(&pool, |batch| {
        if batch % 2 == 0 {
            return relay.cut();
        }
        relay.redirect(0);
        running = None;
        running = Some(start());
    });
}

#[test]
fn through_a_nats_cluster() {
    let mut pool = Pool::of("coms-net");
    let Some(mut cluster) = Cluster::start(&pool.project) else { return };
    pool.env = vec![("PI_COMS_NET_SERVER_URL", cluster.url())];
    // Each server dies in turn, so each leader does.
    endure(&pool, |batch| match batch {
        1 | 7 | 13 => cluster.kill(batch / 6),
        2 | 8 | 14 => cluster.revive(&pool.project, batch / 6).unwrap(),
        5 | 17 => cluster.doors.iter().for_each(Relay::cut),
        _ => {}
    });
}
