//! Nothing doubtful ends in a pass.

use super::*;

/// The summary of a trivial change whose one reviewer gives these replies. It must fail.
#[track_caller]
fn failed(replies: Vec<Reply>) -> String {
    let project = repository();
    commit(&project, "a.rs", "one\n");
    script(&project, [("code-quality", replies)]);
    let said = run(&project, "/review-diff").failure();
    assert_has!(said, "**FAIL/BLOCKED**");
    said
}

#[test]
fn a_critical_finding_fails_though_its_reviewer_passes() {
    assert_has!(failed(vec![verdict("PASS", json!([finding("critical", "Free orders")]))]), "1 finding: 1 blocker");
}

#[test]
fn a_reviewers_own_failing_verdict_counts_with_no_finding() {
    assert_has!(failed(vec![verdict("REQUEST_CHANGES", json!([]))]), "Failed by code-quality", "No findings");
}

#[test]
fn a_reviewer_that_twice_gives_no_usable_answer_is_missing() {
    let quoting = r#"The diff says {"verdict": "PASS", "findings": []}, but {"verdict": "FAIL", "findings": [{"sev"#;
    let cut_off = Reply::chat(&[json!({"content": r#"{"verdict": "PASS", "findings": []}"#})], "length");
    for (reply, why) in [
        (say("Looks good to me!"), "it has no JSON object"),
        (say(quoting), "outside its one JSON object"),
        (cut_off, "cut off"),
        (Reply::raw(400, "no such model"), "no such model"),
    ] {
        assert_has!(failed(vec![reply.clone(), reply]), "Incomplete: The reviewer code-quality is missing", why);
    }
}

#[test]
fn a_second_attempt_can_mend_the_first() {
    let project = repository();
    commit(&project, "a.rs", lines(11));
    script(&project, [("test-gap", vec![say("Fine.")]), ("docs-agents", vec![Reply::raw(400, "a hiccup")])]);
    assert_has!(run(&project, "/review-diff").ok().stderr, "**PASS**", "tier lite");
    let [corrected, restarted] = ["test-gap", "docs-agents"].map(|name| requests_of(&project, name).remove(1));
    assert_has!(corrected.prompt(), "it has no JSON object");
    assert_eq!((corrected.said_by("assistant"), restarted.said_by("user").len()), (vec!["Fine.".into()], 1));
}

#[test]
fn a_reviewer_that_never_answers_is_missing() {
    let project = repository();
    commit(&project, "a.rs", "one\n");
    project.server.route(|_| Some(Reply::chat(&[], "").hung()));
    let said = Run::of(&mut pihost(&project, &["--review-timeout", "1", "-p", "/review-diff"])).failure();
    assert_has!(said, "code-quality is missing: it took over 1s");
    assert_has!(run(&project, "/review-status").ok().stderr, "FAIL/BLOCKED", "0 answered, 1 failed");
}

#[test]
fn a_pass_counts_only_from_one_who_has_read_every_page() {
    let project = repository();
    commit(&project, "a.rs", lines(3000) + "the last line\n");
    let second_page = || look([json!({"action": "diff", "page": 2})]);
    script(&project, [("code-quality", vec![second_page()])]);
    let said = run(&project, "/review-diff").failure();
    assert_has!(said, "security is missing: these pages of the diff were not read: 2");
    assert_eq!(said.matches("is missing").count(), 1);
    assert_has!(requests_of(&project, "code-quality")[1].said_by("tool")[0], "Page 2 of 2", "+the last line");

    // What it found at first is not forgotten when it is sent back.
    let hasty = verdict("PASS", json!([finding("major", "Seen early")]));
    script(&project, [("code-quality", vec![second_page()]), ("security", vec![hasty, second_page()])]);
    let said = run(&project, "/review-diff").failure();
    assert_has!(said, "Seen early");
    assert_lacks!(said, "Incomplete");
}

#[test]
fn a_secret_reaches_no_reviewer_and_a_change_to_it_cannot_pass() {
    let project = repository();
    commit(&project, "config/.env", "TOKEN=hunter2\n");
    project.write("id.pem", "hunter2\n");
    project.write("~/diary.txt", "hunter2\n");
    project.write("ignored.txt", "hunter2\n");
    project.sh("echo ignored.txt >.git/info/exclude; ln -s ~/diary.txt link.txt");
    let file = |path| json!({"action": "file", "path": path});
    let tries = ["config/.env", "id.pem", "ignored.txt", "link.txt", "../home/diary.txt", ".git/config"].map(file);
    for head in ["HEAD", "working-tree"] {
        let prying = look(tries.iter().cloned().chain([json!({"action": "search", "pattern": "hunter."})]));
        script(&project, [("security", vec![prying])]);
        let said = run(&project, &format!("/review-diff --head {head}")).failure();
        assert_has!(said, "config/.env was not reviewed, since a guard hides it");
        let results = requests_of(&project, "security").pop().unwrap().said_by("tool");
        assert_eq!((results.len(), &*results[6]), (7, "Nothing."));
    }
    project.server.requests().iter().for_each(|request| assert_lacks!(request.text, "hunter2", "[core]"));
    assert_eq!(project.sh("grep -rl hunter2 .pi docs || true"), "");
}

#[test]
fn a_file_that_became_a_folder_shows_none_of_that_folders_files() {
    let project = repository();
    project.sh("git rm -q src/cart.rs");
    project.write("src/cart.rs/.env", "TOKEN=hunter2\n");
    commit(&project, "src/cart.rs/new.rs", "new();\n");
    script(&project, []);
    assert_has!(run(&project, "/review-diff").failure(), "src/cart.rs/.env was not reviewed");
    assert_has!(project.server.last().prompt(), "D src/cart.rs +0 -3");
    project.server.requests().iter().for_each(|request| assert_lacks!(request.text, "hunter2"));

    project.sh("git checkout -qb undo; git revert --no-edit HEAD");
    assert_has!(run(&project, "/review-diff --base feature --dry-run").ok().stderr, "A src/cart.rs +3 -0");
}

#[test]
fn a_secret_that_is_no_longer_in_the_checkout_is_still_withheld() {
    let project = repository();
    commit(&project, ".env", "TOKEN=hunter2\n");
    project.sh("git checkout -qb cleaning; git rm -q .env");
    commit(&project, "src/cart.rs", "clean();\n");
    for range in ["--base feature", "--head feature"] {
        script(&project, []);
        assert_has!(run(&project, &format!("/review-diff {range}")).failure(), ".env was not reviewed");
        project.server.requests().iter().for_each(|request| assert_lacks!(request.text, "hunter2"));
    }
}
