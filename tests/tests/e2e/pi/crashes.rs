//! SIGKILL at any moment, and a full disk.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::*;

const PROJECTS: u64 = 20;
const KILLS_IN_EACH: usize = 10;
const WORKERS: u64 = 4;

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % limit
    }
}

/// Kills pihost a random time after a random event, or in start-up. Gives the messages that it had reported complete.
fn killed_run(project: &Project, flags: &[&str], dice: &mut Dice) -> Vec<Value> {
    // The marker in their arguments finds these later: a job, one that has left the session, and the shell itself.
    let idle = format!("tail -f {}", project.write("marker", "").display());
    let jobs = json!({"command": format!("{idle} & nohup setsid {idle} & sleep 0.01")});
    let big = json!({"path": "big", "content": "é".repeat(20_000)});
    let replies = || [call("bash", jobs.clone()), call("write", big.clone()), say("done").in_chunks_of(16)];
    project.server.script((0..10).flat_map(|_| replies()));

    let mut command = project.command(&[flags, &["--mode", "rpc", "-c", "--model", "mock/mock-model"]].concat());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let queued = (0..9).map(|_| json!({"type": "follow_up", "message": format!("later {}", dice.below(u64::MAX))}));
    let prompt = json!({"type": "prompt", "message": "begin"});
    let input: String = queued.chain([prompt]).map(|line| format!("{line}\n")).collect();
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), input.as_bytes()).unwrap();

    let (mut stdout, mut output) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
    for _ in 0..dice.below(80) {
        stdout.read_until(b'\n', &mut output).unwrap();
    }
    std::thread::sleep(Duration::from_micros(dice.below(5000)));
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None, "it had already exited");
    stdout.read_to_end(&mut output).unwrap();
    let events = output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    events.filter(|event| event["type"] == "message_end").map(|event| event["message"].clone()).collect()
}

fn kill_and_resume(seed: u64) {
    let (project, witness, mut dice) = (Project::new(), Server::start(), Dice(seed));
    // Resumed runs have a server of their own, since a killed one leaves its script half played.
    let provider = |server: &Server| {
        json!({
            "baseUrl": server.origin, "api": "openai-completions", "models": [{"id": "mock-model",
            "contextWindow": 1 << 30}],
        })
    };
    let providers = json!({"providers": {"mock": provider(&project.server), "witness": provider(&witness)}});
    project.write("~/.pi/agent/models.json", providers.to_string());
    // Half of the projects have the default guard, and so confined commands.
    let flags: &[&str] = if seed.is_multiple_of(2) { &["-ne"] } else { &[] };

    let mut completed = Vec::new();
    for round in 0..KILLS_IN_EACH {
        completed.extend(killed_run(&project, flags, &mut dice));
        let survivors = || Command::new("pgrep").arg("-f").arg(project.path("marker")).output().unwrap().stdout;
        wait_until(&format!("no command is left (seed {seed}, round {round})"), || survivors().is_empty());

        witness.script([say("resumed")]);
        let mut rpc = Agent::Pihost.rpc(&project, &["-c", "--model", "witness/mock-model"]);
        let resumed = rpc.get("get_messages");
        let mut unseen = list(&resumed["messages"]).iter();
        for message in &completed {
            assert!(unseen.any(|kept| kept == message), "seed {seed}, round {round} lost {:.300}", message.to_string());
        }
        rpc.ask("go on");
        completed.extend(rpc.events("message_end").iter().map(|event| event["message"].clone()));
        assert_eq!((text_of(&completed.last().unwrap()["content"]), rpc.close()), ("resumed".into(), Some(0)));

        let sent = history(&witness.last());
        let calls = sent.iter().flat_map(|message| list(&message["calls"])).map(|call| &call[0]);
        assert!(calls.eq(sent.iter().map(|message| &message["answers"]).filter(|id| !id.is_null())));
    }
}

#[test]
fn two_hundred_kills_lose_no_completed_message_and_leave_no_command() {
    std::thread::scope(|scope| {
        for worker in 0..WORKERS {
            scope.spawn(move || (0..PROJECTS).filter(|seed| seed % WORKERS == worker).for_each(kill_and_resume));
        }
    });
}

/// pihost where no file can grow past 32 KiB, so that a write fails half done, as on a full disk.
fn short_of_space(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.program("sh");
    command.args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$@""#, "sh"]).arg(binary()).arg("-ne").args(arguments);
    command
}

#[test]
fn a_full_disk_stops_the_run_with_an_error_and_the_session_still_resumes() {
    let project = Project::new();
    turn(&Agent::Pihost, &project, &[], "one");
    let file = project.session_files().remove(0);
    let arguments = json!({"command": format!("touch ran # {}", "x".repeat(40_000))});
    project.server.script([call("bash", arguments)]);
    assert_has!(Run::of(&mut short_of_space(&project, &["-c", "-p", "two"])).failure(), file.display(), "too large");
    assert_eq!((project.server.requests().len(), project.path("ran").exists()), (2, false));

    turn(&Agent::Pihost, &project, &["-c"], "three");
    assert_eq!(prompts(&project), ["one", "two", "three"]);
}

#[test]
fn an_rpc_client_hears_of_a_full_disk() {
    let project = Project::new();
    project.server.script([say(&"x".repeat(40_000))]);
    let mut rpc = Rpc::start(short_of_space(&project, &[]));
    rpc.ask("one");
    rpc.get("get_state");
    assert_has!(json!(rpc.log), "too large");
}

#[test]
fn a_full_disk_spoils_no_file_that_was_being_replaced_or_copied() {
    let project = Project::new();
    let padding = "x".repeat(40_000);
    project.settings(json!({"notes": padding}));
    let header = json!({"type": "session", "id": "old", "timestamp": "2025-12-01T10:00:00.000Z", "cwd": project.dir});
    project.write("version-1.jsonl", format!("{header}\n{}\n", user_entry(&padding)));
    write_session(&project, "big.jsonl", [user_entry(&padding), answer_entry("a")]);
    let files = || ["~/.pi/agent/settings.json", "version-1.jsonl", "big.jsonl"].map(|name| project.read(name));
    let before = files();

    for arguments in
        [["--session", "version-1.jsonl", "hi"], ["--fork", "big.jsonl", "hi"], ["--export", "big.jsonl", "a.html"]]
    {
        assert_has!(Run::of(&mut short_of_space(&project, &arguments)).failure(), "too large");
    }
    let mut rpc = Rpc::start(short_of_space(&project, &[]));
    assert_has!(rpc.refusal("set_steering_mode", json!({"mode": "all"})), "too large");
    assert!(files() == before);
    assert_eq!(project.session_files(), Vec::<PathBuf>::new(), "half a copy would be continued by -c");
}
