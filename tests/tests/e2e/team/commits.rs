//! Several members in one worktree.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn hook(shop: &Shop, script: &str) {
    let path = shop.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Each commit's member and files, sorted.
fn commits(shop: &Shop) -> Vec<String> {
    let format = "--format=@%(trailers:key=Team-Member,valueonly)";
    let log = shop.sh(&format!("git -C {} -c core.quotePath=false log --name-only '{format}' main..", shop.worktree()));
    let mut commits: Vec<_> =
        log.split('@').skip(1).map(|commit| commit.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    commits.sort();
    commits
}

#[test]
fn commits_made_at_once_hold_only_their_own_members_files() {
    let (shop, gate) = (Shop::new(), Gate::default());
    // A slow hook keeps each commit open while the others begin.
    hook(&shop, "sleep 0.3");
    let first =
        [fix(), write("[ab].txt", "1"), bash("touch made-by-a-tool; true"), gate.hold(commit("One")), done("One.")];
    let second = [write("a.txt", "2"), bash("rm tests/sum.sh"), gate.hold(commit("Two")), done("Two.")];
    let third = [bash("mkdir new && echo 3 > new/語.txt"), gate.hold(commit("Three")), done("Three.")];
    shop.plays("builder-1", "", first);
    shop.plays("builder-2", "", second);
    shop.plays("builder-3", "", third);
    let mut lead = shop.lead(&[]);
    lead.team("on build it with a builder:3 team");
    let counts = || ["builder-1", "builder-2", "builder-3"].map(|name| shop.requests_of(name).len());
    wait_until("all three are about to commit", || counts() == [4, 3, 2]);
    gate.open();
    for number in 1..=3 {
        lead.wait_for(&format!("builder-{number}: done"));
    }
    let expected = ["builder-1 [ab].txt made-by-a-tool sum.sh", "builder-2 a.txt tests/sum.sh", "builder-3 new/語.txt"];
    assert_eq!(commits(&shop), expected);
    assert_eq!(shop.sh(&format!("git -C {} status --porcelain", shop.worktree())), "");
}

#[test]
fn a_hook_that_formats_leaves_nothing_uncommitted() {
    let shop = Shop::new();
    hook(&shop, "echo '# formatted' >> sum.sh; git add sum.sh");
    shop.plays("builder-1", "", [fix(), commit("Make sum add"), done("Committed.")]);
    let mut lead = shop.lead(&[]);
    lead.team("on build it with a builder team");
    lead.wait_for("builder-1: done");
    assert_eq!(shop.sh(&format!("git -C {} status --porcelain", shop.worktree())), "");
}

#[test]
fn a_changed_file_is_its_members_until_it_is_committed_and_packets_are_checked() {
    let shop = Shop::new();
    let packets = [
        done("Too soon."),
        call("team_report", json!({"state": "finished", "summary": "x"})),
        call("team_report", json!({"state": "waiting", "summary": "x", "verdict": "approve"})),
        report("done", "No word of tests."),
        report("waiting", "Half done."),
    ];
    shop.plays("builder-1", "Commit", [commit("Make sum add"), done("Committed.")]);
    shop.plays("builder-1", "", [fix()].into_iter().chain(packets));
    let attempts = [
        bash("echo '# more' >> sum.sh"),
        call("team_commit", json!({"message": "Steal", "paths": ["sum.sh"]})),
        call("team_commit", json!({"message": "Sweep", "paths": ["."]})),
        bash("git commit -am Sweep"),
        report("blocked", "It is taken."),
    ];
    shop.plays("build-finish-1", "Try", attempts);
    shop.plays(
        "build-finish-1",
        "Again",
        [bash("echo '# more' >> sum.sh"), commit("Add a comment"), done("Mine now.")],
    );
    let mut lead = shop.lead(&[]);
    lead.team("on change sum with a builder and build-finish team");
    lead.wait_for("Half done.");
    let results = shop.results_of("builder-1");
    assert_has!(results[1], "you have not committed sum.sh");
    assert_has!(results[2], "state");
    assert_has!(results[3], "only a reviewer gives a verdict");
    assert_has!(results[4], "`done` needs `tests`");
    assert_has!(lead.team("status builder-1"), "uncommitted: sum.sh", "assignment builder-1/1, delivered");
    assert_lacks!(lead.team("inbox"), "Too soon", "No word");

    lead.team("send build-finish Try");
    lead.wait_for("build-finish-1: blocked");
    let results = shop.results_of("build-finish-1");
    let [edited, stolen, swept, by_hand] = results.last_chunk().unwrap();
    assert_has!(edited, "builder-1 has uncommitted changes in sum.sh");
    assert_has!(stolen, "builder-1, who must commit it");
    assert_has!(swept, "You have nothing to commit");
    assert_has!(by_hand, "`git commit` could take or undo other members' work");

    lead.team("send builder-1 Commit");
    lead.wait_for("builder-1: done");
    lead.team("send build-finish-1 Again");
    lead.wait_for("build-finish-1: done");
    assert_eq!(commits(&shop), ["build-finish-1 sum.sh", "builder-1 sum.sh"]);
}

#[test]
fn a_member_killed_in_the_middle_of_a_commit_blocks_nobody() {
    let shop = Shop::new();
    hook(&shop, "[ -e hung.log ] || { touch hung.log; exec sleep 985; }");
    shop.plays("builder-1", "Handover", [commit("Make sum add"), done("Committed.")]);
    shop.plays("builder-1", "", [fix(), commit("Never made")]);
    let mut lead = shop.lead(&[]);
    lead.team("on make sum add with a builder team");
    let hook = shop.process("sleep 985");
    kill(shop.process(".builder-1 "));
    wait_until("its commands have ended", || !is_alive(&hook.to_string()));
    shop.sh("test -e .git/worktrees/*/index.lock");
    lead.wait_for("builder-1: dead");
    assert_has!(lead.team("doctor"), "builder-1: dead");
    lead.team("refresh");
    lead.wait_for("builder-1: done");
    assert_eq!(commits(&shop), ["builder-1 sum.sh"]);
}
