//! `finalize` and `tidy`.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn finalize_pushes_only_committed_work_and_says_what_is_left() {
    let shop = Shop::new();
    let Some(gh) = Gh::install(&shop) else { return };
    gh.refuse("pr create", "To get started with GitHub CLI, please run: gh auth login");
    gh.refuse("pr create", &format!("a pull request for branch \"x\" into branch \"main\" already exists:\n{ADDRESS}"));
    let mut lead = shop.finished();
    let worktree = shop.worktree();
    let branch = shop.sh(&format!("git -C {worktree} branch --show-current")).trim().to_owned();
    let stray = shop.write(format!("{worktree}/stray.txt"), "x");
    assert_has!(lead.refusal("finalize"), "nothing was pushed", "not committed: stray.txt");
    std::fs::remove_file(stray).unwrap();

    shop.sh("git remote rename origin elsewhere && git remote remove elsewhere");
    assert_has!(
        lead.team("finalize"),
        "no remote",
        format!("git push origin {branch}\n  gh pr create --head={branch}")
    );

    // Somebody else's commit is on that branch, and the settings would force a push over it.
    let theirs = shop.sh(&format!(
        "git remote add origin ../remote.git && git config remote.origin.push '+refs/heads/*:refs/heads/*' && git fetch -q
         theirs=$(git commit-tree -p main -m Theirs 'main^{{tree}}') && git push -q origin $theirs:refs/heads/{branch} && echo $theirs"
    ));
    assert_has!(lead.refusal("finalize"), "the push failed", "rejected", "Left to do");
    assert_eq!(shop.sh(&format!("git -C ../remote.git rev-parse {branch}")), theirs);
    assert_eq!(gh.calls().len(), 0);

    shop.sh(&format!("git -C ../remote.git branch -qD {branch}"));
    let said = lead.team("finalize Make it's sum add");
    assert_has!(said, format!("Pushed {branch} to origin"), "gh auth login");
    // The command that it leaves to the user does just what it would have done.
    shop.sh(&format!("{} || true", said.lines().find(|line| line.starts_with("  gh pr create")).unwrap()));
    let calls = gh.calls();
    assert_eq!(calls.iter().map(|call| call.value("--title")).collect::<Vec<_>>(), [Some("Make it's sum add"); 2]);
    assert_eq!(shop.read(calls[1].value("--body-file").unwrap()), calls[0].input);
    assert_has!(lead.team("finalize"), format!("Opened {ADDRESS}"));
    assert_eq!(shop.sh("git -C ../remote.git log --format=%s main"), "Add sum\n");
    assert!(shop.path(worktree).exists());
}

#[test]
fn without_gh_the_branch_is_pushed_and_open_concerns_make_a_draft() {
    let shop = Shop::new();
    std::fs::create_dir_all(shop.root.join("few")).unwrap();
    for program in ["git", "sh", "bash"] {
        symlink(shop.sh(&format!("command -v {program}")).trim(), shop.root.join("few").join(program)).unwrap();
    }
    shop.plays("builder-1", "", [fix(), commit("Make sum add"), done("It adds.")]);
    shop.plays("review-1", "", [done("No verdict."), verdict("request-changes")]);
    let mut command = shop.command(&["-e", "pi-team"]);
    command.env("PATH", shop.root.join("few"));
    let mut lead = Lead(Rpc::start(command));
    lead.team("on make sum add with a builder, review and security team");
    ["builder-1: done", "review-1: done", "security-1: waiting"].iter().for_each(|state| _ = lead.wait_for(state));
    assert_has!(shop.results_of("review-1")[0], "`done` needs your `verdict`");
    assert_has!(
        lead.team("finalize"),
        "Pushed team/make-sum-add-",
        "gh is not installed",
        "gh pr create --head=",
        " --draft"
    );
    assert_has!(shop.remote_branches(), "team/make-sum-add-");
    let body = shop.sh("cat .pi/team-lead/runs/*/pull-request.md");
    assert_has!(
        body,
        "## Open concerns\n\n- review-1 asked for changes, and has not approved since\n- security-1 gave no verdict\n"
    );
}

#[test]
fn the_push_is_judged_by_the_guards() {
    let shop = Shop::new();
    shop.write(
        ".pi/damage-control-rules.yaml",
        "bashToolPatterns:\n  - { pattern: 'git push', reason: No pushing today }\n",
    );
    assert_has!(shop.finished().refusal("finalize"), "No pushing today");
    assert_eq!(shop.remote_branches(), "main\n");
}

#[test]
fn tidy_previews_and_never_removes_work_that_is_nowhere_else() {
    let shop = Shop::new();
    let mut lead = shop.finished();
    let worktree = shop.worktree();
    assert_has!(lead.team("tidy --apply"), "kept, since a session is leading it");
    lead.team("off");
    assert_has!(shop.run(&["team", "kill", "builder-1"]).failure(), "to stop one member");
    assert_has!(lead.team("tidy --apply"), "kept, since 1 of its members are running");
    kill(shop.process(".builder-1 "));
    assert_has!(lead.team("tidy --apply"), "kept, since it has not ended");
    assert_has!(shop.run(&["team", "kill"]).ok().stdout, "Ended team-make-sum-add-");
    assert_has!(lead.team("tidy --apply"), "kept, since it has commits that are not pushed: 1");
    shop.sh(&format!(
        "cd {worktree} && git push -q origin HEAD && git config status.showUntrackedFiles no && touch new.txt"
    ));
    assert_has!(lead.team("tidy --apply"), "kept, since it has changes that are not committed: new.txt");
    shop.sh(&format!(
        "cd {worktree} && rm new.txt && git checkout -q --detach && git commit -q --allow-empty -m Loose"
    ));
    assert_has!(lead.team("tidy --apply"), "commits that are not pushed: 1");
    shop.sh(&format!("cd {worktree} && git checkout -q - && touch build.log"));

    shop.write(format!("{worktree}/.pi/review/report.md"), "Findings");
    assert_has!(lead.team("tidy"), format!("would remove {worktree}"), "build.log", "That was a preview");
    assert!(shop.path(format!("{worktree}/build.log")).exists());
    assert_has!(lead.team("tidy --apply"), format!("removed {worktree}"));
    assert!(!shop.path(&worktree).exists());
    assert_eq!(shop.sh("cat .pi/team-lead/runs/*/reports/.pi/review/report.md"), "Findings");
    assert_has!(shop.sh("git branch"), "team/make-sum-add-");
    assert_has!(lead.team("list"), "no saved run");
}
