//! `dev-knowledge`, and the grant of folders that a variable lists.

use pihost_e2e::*;

use crate::guests::{Hosted, assert_all_denied, results};

const POOLS: &str =
    "---\ntitle: Connection pools\ntags: [db]\n---\nIntro.\n\n## Leaks\nA pool leaks when retries keep a connection.\n";

/// The result of each call, in one run with these variables and flags.
fn searches<const N: usize>(
    project: &Project,
    variables: &[(&str, &str)],
    flags: &[&str],
    searches: [(&str, Value); N],
) -> [String; N] {
    project.server.script([calls(searches), say("done")]);
    let mut command = project.command(&["--plugin", "dev-knowledge", "-p", "go"]);
    Run::of(command.args(flags).envs(variables.iter().copied())).ok();
    project.server.results().try_into().unwrap()
}

fn wiki(query: &str) -> (&'static str, Value) {
    ("wiki_search", json!({"query": query}))
}

/// The names of the files in a result, in order.
fn ranked(result: &str) -> Vec<&str> {
    let heads = result.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_digit()));
    heads.map(|head| head.split(':').next().unwrap().rsplit('/').next().unwrap()).collect()
}

#[test]
fn the_wiki_is_ranked_and_each_result_says_where_to_read_on() {
    let project = Project::new();
    project.write("~/.pi/knowledge/wiki/db/pools.md", POOLS);
    project.write("~/.pi/knowledge/wiki/README.MD", "# Holidays\nThe hotel has a pool.\n");
    project.write("~/.pi/knowledge/wiki/ja.markdown", "# 接続の設定\nCafé の retryCount\n");
    project.write("~/.pi/knowledge/wiki/.trash/old.md", POOLS);
    project.write("~/.pi/knowledge/logbook/other-shelf.md", POOLS);
    let tagged = ("wiki_search", json!({"query": "pool", "tag": "#DB"}));
    let queries = [
        wiki("why is the pool leaking"),
        wiki("接続"),
        wiki("cafe count"),
        wiki("\"has a pool\""),
        tagged,
        wiki("zebra"),
        wiki("?!"),
    ];
    let [leaking, japanese, accented, phrase, tagged, nothing, empty] = searches(&project, &[], &[], queries);
    let expected = "Best first, 2 of 2 matching in the wiki, which has 3 in all:\n\n\
        1. ~/.pi/knowledge/wiki/db/pools.md:8 Connection pools › Leaks · #db\n   > A pool leaks when retries keep a connection.\n\n\
        2. ~/.pi/knowledge/wiki/README.MD:2 Holidays\n   > The hotel has a pool.";
    assert_eq!(leaking, expected);
    assert_eq!(
        [&japanese, &accented, &phrase, &tagged].map(|result| ranked(result)),
        [["ja.markdown"], ["ja.markdown"], ["README.MD"], ["pools.md"]]
    );
    assert_has!(nothing, "Nothing matches in the wiki, which has 3 in all");
    assert_has!(empty, "no letters or digits");

    project.write(
        "~/.pi/knowledge/wiki/db/pools.md",
        format!("\u{feff}{}", POOLS.replace("tags", "Tags").replace('\n', "\r\n")),
    );
    assert_eq!(searches(&project, &[], &[], [wiki("why is the pool leaking")]), [expected]);
}

#[test]
fn the_logbook_is_filtered_and_lists_the_newest_first() {
    let project = Project::new();
    for (name, fields) in [
        ("a", "kind: fix\ndate: 2026-03-01 10:00:00\nproject: shop"),
        ("b", "Kind: Incident\ndate: 2026-05-01"),
        ("2026-04-01-c", "kind: fix"),
    ] {
        project.write(format!("~/notes/logbook/{name}.md"), format!("---\n{fields}\n---\nThe deploy failed.\n"));
    }
    let filters = [
        json!({}),
        json!({"kind": "incident"}),
        json!({"project": "Shop"}),
        json!({"since": "2026-04-01", "tag": ""}),
        json!({"limit": 1}),
        json!({"since": "May"}),
    ];
    let queries = filters.map(|mut filter| {
        filter["query"] = "".into();
        ("logbook_search", filter)
    });
    let found = searches(&project, &[("DEV_KNOWLEDGE_HOME", "~/notes/")], &[], queries);
    let names = found.each_ref().map(|result| ranked(result).join(" "));
    assert_eq!(names, ["b.md 2026-04-01-c.md a.md", "b.md", "a.md", "b.md 2026-04-01-c.md", "b.md", ""]);
    assert_has!(found[2], "· fix · 2026-03-01 · shop");
    assert_has!(found[5], "must be a day such as");
}

#[test]
fn only_the_users_folders_and_a_trusted_projects_are_searched_and_what_is_left_out_is_said() {
    let project = Project::new();
    let [nothing] = searches(&project, &[], &[], [wiki("pool")]);
    assert_has!(
        nothing,
        "The wiki has no notes. It is the Markdown files in ~/.pi/knowledge/wiki, and DEV_KNOWLEDGE_WIKI adds"
    );

    for name in [
        "~/vault [1]/one.md",
        "~/second/deep/two.md",
        ".pi/knowledge/wiki/team.md",
        "~/private/secret.md",
        "~/.ssh/key.md",
    ] {
        project.write(name, "A pool.");
    }
    project.write("~/second/latin1.md", b"pool \xe9");
    project.write("~/second/template.md", "---\ntitle: {{x\n---\nA pool, and more.");
    project
        .sh("ln -s ~/private/secret.md .pi/knowledge/wiki; ln -s ~/private ~/second/link; ln -s .. ~/second/deep/loop");
    let listed = format!("~/vault [1]:{}:~/second/deep:~/mistyped:~/.ssh", project.path("~/second").display());
    let search = |flags| {
        searches(
            &project,
            &[("DEV_KNOWLEDGE_WIKI", &listed)],
            flags,
            [("wiki_search", json!({"query": "pool", "limit": 20}))],
        )
    };
    let [untrusted] = search(&["--no-approve"]);
    assert_eq!(ranked(&untrusted), ["one.md", "two.md", "template.md"]);
    assert_has!(
        untrusted,
        "this project is not trusted",
        "latin1.md: it is not UTF-8",
        "~/mistyped: it is not there",
        "link: a guard hides it, or it is a link that leads out"
    );
    assert_eq!(ranked(&search(&["--approve"])[0]), ["one.md", "two.md", "team.md", "template.md"]);

    let mut relative = project.command(&["--plugin", "dev-knowledge", "-p", "go"]);
    assert_has!(
        Run::of(relative.env("DEV_KNOWLEDGE_WIKI", "docs")).failure(),
        "\"docs\", which must start with / or ~/"
    );
}

#[test]
fn notes_that_fit_a_prompt_are_named_once_and_only_on_request() {
    let project = Project::new();
    project.write("~/.pi/knowledge/logbook/pools.md", POOLS);
    let told = |setting| {
        project.server.script([say("1"), say("2"), say("3")]);
        let prompts = ["Rename the pool table and add an index", "Why does the pool leak?", "The pool leaks still"];
        Run::of(
            project
                .command(&["--plugin", "dev-knowledge", "-p"])
                .args(prompts)
                .env("DEV_KNOWLEDGE_AUTO_CONTEXT", setting),
        )
        .ok();
        let counts =
            project.server.requests().into_iter().map(|request| request.text.matches("logbook/pools.md:8").count());
        counts.rev().take(3).rev().collect::<Vec<_>>()
    };
    assert_eq!([told(""), told("1")], [[0, 0, 0], [0, 1, 1]]);
    assert_has!(project.run(&["--plugin", "dev-knowledge", "-p", "/knowledge leak"]).ok().stderr, "A pool leaks when");
}

#[test]
fn a_variable_grants_the_absolute_folders_that_it_lists_and_nothing_else() {
    let project = Hosted::probe(json!({"files": {"read": ["$NOTES/*.md"]}, "environment": ["NOTES"]}), json!([]));
    for name in ["~/a*/x.md", "~/ab/x.md", "~/a*/x.txt", "near/x.md", "x.md", "$NOTES/x.md"] {
        project.write(name, "text");
    }
    let read = |value: &str, paths: &[&str]| {
        let steps: Value = paths.iter().map(|path| json!(["files.read", path])).collect();
        results(Run::of(project.command(&["-p", &format!("/probe {steps}")]).env("NOTES", value)))
    };
    assert_eq!(read("near::~/a*", &["~/a*/x.md"]), json!(["text"]));
    assert_all_denied(&read("near::~/a*", &["~/ab/x.md", "~/a*/x.txt", "near/x.md", "x.md"]), "files: {read:");
    assert_all_denied(&read("", &["x.md", "/x.md", "$NOTES/x.md"]), "files: {read:");

    let undeclared = Hosted::probe(json!({"files": {"read": ["$HOME/**"]}}), json!([]));
    assert_has!(undeclared.prompts(&["hi"]).failure(), "a variable that is not under `environment`");
}
