//! pi-team, with real member processes, a real hub, a real repository and a real bare remote.

mod commits;
mod durability;
mod finishing;
mod guarded;
mod shell;
mod starting;
mod terminal;

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use pihost_e2e::*;

const ADDRESS: &str = "https://github.com/example/shop/pull/7";

/// Who says them, what must be in their newest prompt, and the replies.
type Part = (String, String, VecDeque<Reply>);

/// A repository whose one test fails, and a model that plays a part for each agent.
pub struct Shop {
    project: Project,
    parts: Arc<Mutex<Vec<Part>>>,
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.project.end_processes();
    }
}

/// A member's name, or "lead".
fn speaker(request: &Request) -> String {
    let system = request.said_by("system").concat();
    system.split_once("<team>\nYou are ").and_then(|(_, rest)| rest.split(',').next()).unwrap_or("lead").into()
}

impl Shop {
    fn new() -> Self {
        let (project, parts) = (Project::new(), Arc::<Mutex<Vec<Part>>>::default());
        project.write("sum.sh", "echo $(($1 - $2))\n");
        project.write("tests/sum.sh", "[ \"$(sh sum.sh 2 3)\" = 5 ] && echo PASSED\n");
        project.write(".gitignore", "*.log\n.env\n.pi/\n");
        project.sh("git init -qb main && git add -A && git commit -qm 'Add sum' && git init -q --bare ../remote.git
                    git remote add origin \"$(dirname \"$PWD\")/remote.git\" && git push -qu origin main");
        let shared = parts.clone();
        project.server.route(move |request| {
            let (speaker, prompt, mut parts) = (speaker(request), request.prompt(), shared.lock().unwrap());
            let mut cued = parts.iter_mut().filter(|(who, cue, _)| *who == speaker && prompt.contains(cue));
            let usual = || if speaker == "lead" { say("Noted.") } else { report("waiting", "Nothing to do yet.") };
            Some(cued.find_map(|(.., replies)| replies.pop_front()).unwrap_or_else(usual))
        });
        Self { project, parts }
    }

    /// With no part left to play, a member reports `waiting` and the lead says a word.
    fn plays(&self, who: &str, cue: &str, replies: impl IntoIterator<Item = Reply>) {
        self.parts.lock().unwrap().push((who.into(), cue.into(), replies.into_iter().collect()));
    }

    fn requests_of(&self, who: &str) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| speaker(request) == who).collect()
    }

    /// The first of their requests that holds `text`, once there is one.
    #[track_caller]
    fn heard(&self, who: &str, text: &str) -> Request {
        let has = |request: &Request| ["user", "tool"].iter().any(|role| request.said_by(role).concat().contains(text));
        let find = || self.requests_of(who).into_iter().find(has);
        wait_until(&format!("{who} is told {text:?}"), || find().is_some());
        find().unwrap()
    }

    /// The results of their tool calls, as of their latest request.
    fn results_of(&self, who: &str) -> Vec<String> {
        self.requests_of(who).pop().unwrap().said_by("tool")
    }

    fn lead(&self, flags: &[&str]) -> Lead {
        Lead(Rpc::start(self.command(&[&["-e", "pi-team"], flags].concat())))
    }

    /// A lead whose one builder has committed the fix.
    fn finished(&self) -> Lead {
        self.plays("builder-1", "", [fix(), commit("Make sum add"), done("It adds now.")]);
        let mut lead = self.lead(&[]);
        lead.team("on make sum add with a builder team");
        lead.wait_for("builder-1: done");
        self.heard("lead", "builder-1: done");
        lead
    }

    /// Of the newest run.
    fn worktree(&self) -> String {
        self.sh("ls -dt .worktrees/team-* | head -1").trim().into()
    }

    fn remote_branches(&self) -> String {
        self.sh("git -C ../remote.git for-each-ref --format='%(refname:short)'")
    }

    /// All that the user would notice of their own checkout.
    fn checkout(&self) -> String {
        self.sh("git status --porcelain --branch && git rev-parse HEAD && git stash list && cat sum.sh .git/config")
    }

    #[track_caller]
    fn wait_until_no_process_is_left(&self) {
        wait_until("every process has ended", || self.processes().is_empty());
    }
}

pub struct Lead(Rpc);

impl Lead {
    fn notices_since(&self, start: usize) -> String {
        let notices = self.0.log[start..].iter().filter(|line| line["method"] == "notify");
        notices.map(|line| format!("{}\n", line["message"].as_str().unwrap())).collect()
    }

    /// Runs `/team ...`, and gives what it says.
    #[track_caller]
    fn team(&mut self, words: &str) -> String {
        let start = self.0.log.len();
        self.0.prompt(&format!("/team {words}"));
        self.notices_since(start)
    }

    #[track_caller]
    fn refusal(&mut self, words: &str) -> String {
        self.0.refusal("prompt", json!({"message": format!("/team {words}")}))
    }

    /// Runs a verb that opens a yes-or-no dialog, and gives the dialog's text and then the verb's response.
    #[track_caller]
    fn confirm(&mut self, words: &str, confirmed: bool) -> String {
        let id = self.0.send("prompt", json!({"message": format!("/team {words}")}));
        let dialog = self.0.event("confirm");
        self.0.write(format!(
            "{}\n",
            json!({"type": "extension_ui_response", "id": dialog["id"], "confirmed": confirmed})
        ));
        format!(
            "{}\n{}\n{}",
            dialog["title"].as_str().unwrap(),
            dialog["message"].as_str().unwrap(),
            self.0.response(&id)
        )
    }

    /// Gives `/team status` once it holds `text`.
    #[track_caller]
    fn wait_for(&mut self, text: &str) -> String {
        let mut status = String::new();
        wait_until(&format!("the status holds {text:?}"), || {
            // A plugin may give only so many notices in a second.
            std::thread::sleep(std::time::Duration::from_millis(if status.is_empty() { 0 } else { 50 }));
            let latest = self.team("status");
            if latest != status {
                println!("{latest}");
            }
            status = latest;
            status.contains(text)
        });
        status
    }

    #[track_caller]
    fn wait_for_notice(&mut self, text: &str) {
        wait_until(&format!("a notice holds {text:?}"), || {
            self.0.get("get_state");
            self.notices_since(0).contains(text)
        });
    }
}

fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

fn fix() -> Reply {
    call("edit", json!({"path": "sum.sh", "edits": [{"oldText": "$1 - $2", "newText": "$1 + $2"}]}))
}

fn commit(message: &str) -> Reply {
    call("team_commit", json!({"message": message}))
}

fn report(state: &str, summary: &str) -> Reply {
    call("team_report", json!({"state": state, "summary": summary}))
}

fn done(summary: &str) -> Reply {
    call("team_report", json!({"state": "done", "summary": summary, "tests": "passed"}))
}

fn verdict(verdict: &str) -> Reply {
    call("team_report", json!({"state": "done", "summary": "Read it all.", "tests": "passed", "verdict": verdict}))
}

fn send(member: &str, message: &str) -> Reply {
    call("team_send", json!({"member": member, "message": message}))
}

/// A reply that never comes.
fn silence() -> Reply {
    Reply::chat(&[], "").hung()
}

/// What follows the debugger's `done`: a new test, a review, and the lead's call to finalize.
fn play_the_rest(shop: &Shop) {
    shop.plays("lead", "debugger-1: done", [send("test", "The fix is in. Cover it.")]);
    let test = write("tests/negative.sh", "[ \"$(sh sum.sh 2 -3)\" = -1 ]\n");
    shop.plays("test-1", "Cover it", [test, commit("Test a negative number"), done("Covered.")]);
    shop.plays("lead", "test-1: done", [send("review-1", "Both are in. Review them.")]);
    shop.plays("review-1", "Review them", [bash("git diff main...HEAD"), verdict("approve")]);
    shop.plays("lead", "review-1: done", [call("team_finalize", json!({"summary": "It subtracted."}))]);
}

/// Gives the pushed branch, on which the project's tests pass.
#[track_caller]
fn assert_fixed_on_the_remote(shop: &Shop) -> String {
    let branch = shop.remote_branches().lines().find(|branch| *branch != "main").unwrap().to_owned();
    let checked = shop.sh(&format!(
        "git clone -qb {branch} ../remote.git ../check && cd ../check && sh tests/sum.sh && sh tests/negative.sh
         git log --format='%s' origin/main.. && git show origin/main:sum.sh"
    ));
    assert_eq!(checked, "PASSED\nTest a negative number\nMake sum add\necho $(($1 - $2))\n");
    branch
}

#[test]
fn one_sentence_ends_in_a_pull_request_and_its_text_stays_text() {
    let shop = Shop::new();
    let Some(gh) = Gh::install(&shop) else { return };
    gh.answer("pr create", format!("{ADDRESS}\n"));
    shop.write("notes.txt", "mine");
    shop.write("tests/sum.sh", shop.read("tests/sum.sh") + "# mine too\n");
    let before = shop.checkout();
    let debugging =
        [bash("sh tests/sum.sh"), fix(), bash("sh tests/sum.sh"), commit("Make sum add"), done("It subtracted.")];
    shop.plays("debugger-1", "", debugging);
    play_the_rest(&shop);

    let task = "-x fix \"sum\" it's $(touch ~/a) `touch ~/b`; ``` @all";
    let run =
        shop.run(&["-e", "pi-team", "-p", &format!("/team on “{task} with a debugger, test, and review team”")]).ok();
    assert_has!(run.stderr, "without the changes that you have not committed");
    assert_has!(shop.results_of("lead").pop().unwrap(), format!("Opened {ADDRESS}\n"));
    let branch = assert_fixed_on_the_remote(&shop);
    assert!(branch.starts_with("team/x-fix-sum-it-s-touch-a-touch-2"), "{branch}");
    assert_eq!(shop.checkout(), before);
    assert!(!shop.path("~/a").exists() && !shop.path("~/b").exists());
    shop.wait_until_no_process_is_left();

    let [create] = &gh.calls()[..] else { panic!("{:?}", gh.calls()) };
    let values = ["--title", "--head", "--base", "--draft"].map(|flag| create.value(flag));
    assert_eq!((values, create.arguments.len()), ([Some(task), Some(&*branch), Some("main"), None], 7));
    assert_has!(
        create.input,
        format!("````text\n{task}\n````"),
        "It subtracted.",
        "**review-1**: done, tests passed, approve"
    );

    // Each member was a process of its own, in the worktree, with its role, its assignment and its peers.
    let (debugger, lead) = (&shop.requests_of("debugger-1"), &shop.requests_of("lead")[0]);
    assert_has!(debugger[0].said_by("system").concat(), shop.worktree(), "You are the debugger");
    assert_has!(debugger[0].prompt(), task, "Reproduce the failure first", "test-1, review-1");
    assert_has!(debugger[0].tool_names().join(" "), "team_report", "team_commit", "coms_net_send");
    let results = shop.results_of("debugger-1");
    assert_has!(results[0], "exited with code 1");
    assert_has!(results[2], "PASSED");
    assert_has!(shop.results_of("review-1").pop().unwrap(), "+echo $(($1 + $2))");
    assert_has!(lead.tool_names().join(" "), "read", "grep", "team_send", "team_finalize");
    assert_lacks!(lead.tool_names().join(" "), "bash", "edit", "write");
    assert_has!(shop.heard("lead", "debugger-1: done").prompt(), "\n  committed ", " Make sum add\n  > It subtracted.");
    assert_lacks!(shop.requests_of("lead").pop().unwrap().text, "PASSED");
}
