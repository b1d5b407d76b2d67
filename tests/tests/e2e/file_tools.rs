//! `read`, `write`, `edit`, `grep`, `find` and `ls`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use pihost_e2e::*;

/// A black GIF that is one pixel high.
pub fn gif(width: u16) -> Vec<u8> {
    [b"GIF89a", &width.to_le_bytes()[..], b"\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"]
        .concat()
}

fn change(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"oldText": old, "newText": new}]})
}

fn edited(before: &[u8], old: &str, new: &str) -> (Vec<u8>, Project) {
    let project = Project::new();
    let path = project.write("f", before);
    project.tool("edit", change("f", old, new));
    (fs::read(path).unwrap(), project)
}

#[test]
fn an_edit_keeps_the_bom_and_each_lines_ending() {
    assert_eq!(edited("\u{feff}a\r\nb\r\nc\n".as_bytes(), "a\nb", "x\ny").0, "\u{feff}x\r\ny\r\nc\n".as_bytes());
    assert_eq!(edited(b"a\r\nb", "b", "b\nc").0, b"a\r\nb\r\nc");
}

#[test]
fn bytes_that_are_not_utf8_survive() {
    let (after, project) = edited(b"one\ncaf\xe9\n", "one", "two");
    assert_eq!(after, b"two\ncaf\xe9\n");
    assert_has!(
        project.tool("write", json!({"path": "f", "content": project.tool("read", json!({"path": "f"}))})),
        "not UTF-8"
    );
    assert_eq!(fs::read(project.path("f")).unwrap(), after);
}

#[test]
fn a_loose_match_changes_only_its_span_and_the_diff_says_so() {
    let (after, project) = edited("½ — say(“a\u{a0}b”) — ½  \nrest  \n".as_bytes(), "say(\"a b\")", "go()");
    assert_eq!(String::from_utf8(after).unwrap(), "½ — go() — ½  \nrest  \n");
    let result = project.entries().into_iter().find(|entry| entry["message"]["role"] == "toolResult").unwrap();
    assert_eq!(result["message"]["details"]["diff"], "-1 ½ — say(“a\u{a0}b”) — ½  \n+1 ½ — go() — ½  \n 2 rest  ");
}

#[test]
fn new_text_is_literal() {
    let text = r#"pid=$$; echo "$& $1" “ok”"#;
    assert_eq!(edited(b"old", "old", text).0, text.as_bytes());
}

#[test]
fn a_bad_edit_changes_nothing_and_says_why() {
    let project = Project::new();
    project.write("f", "aaa one two\n");
    let edits = |pairs: &[(&str, &str)]| {
        pairs.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect::<Value>()
    };
    for (edits, message) in [
        (edits(&[("one", "1"), ("absent", "x")]), "Could not find edits[1] in f"),
        (edits(&[("aa", "b")]), "Found 2 occurrences of the text in f"),
        (edits(&[("one t", "x"), ("two", "y")]), "edits[0] and edits[1] overlap in f"),
        (edits(&[("one", "one")]), "No changes made to f"),
        (edits(&[("", "x")]), "oldText is empty"),
        (
            json!([{"oldText": "one"}]),
            "Validation failed for tool \"edit\":\n  - edits.0: \"newText\" is a required property",
        ),
    ] {
        assert_has!(project.tool("edit", json!({"path": "f", "edits": edits})), message);
        assert_eq!(project.read("f"), "aaa one two\n");
    }
}

#[test]
fn common_slips_in_arguments_are_mended() {
    let project = Project::new();
    project.write("f", "a\nb\nc\nd\n");
    project.tool("edit", json!({"path": "f", "oldText": "a", "newText": "1"}));
    project.tool("edit", json!({"path": "f", "edits": r#"[{"oldText": "b", "newText": "2"}]"#}));
    project.tool("edit", json!({"path": "f", "edits": {"oldText": "c", "newText": "3"}}));
    assert_eq!(
        project.tool("read", json!({"path": "f", "offset": null, "limit": "3"})),
        "1\n2\n3\n\n[1 more lines in file. Use offset=4 to continue.]"
    );
    assert_eq!(project.tool("nonesuch", json!({})), "Tool nonesuch not found");
}

#[test]
fn links_and_modes_survive_both_edit_and_write() {
    let project = Project::new();
    project.sh("echo old > target; ln -s target link; echo old > one; ln one two; echo old > script; chmod 755 script");
    for (tool, text) in [("edit", "a longer text\n"), ("write", "x\n")] {
        for path in ["link", "one", "script"] {
            project.tool(
                tool,
                if tool == "edit" { change(path, "old\n", text) } else { json!({"path": path, "content": text}) },
            );
        }
        assert_eq!(["target", "two", "script"].map(|name| project.read(name)), [text; 3]);
        assert!(project.path("link").is_symlink());
        assert_eq!(project.path("script").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }
}

#[test]
fn five_edits_in_one_reply_all_land_in_order() {
    let project = Project::new();
    project.write("a.txt", "1\n2\n3\n4\n");
    let steps = [
        ("a.txt", "1", "one"),
        ("./a.txt", "2", "two"),
        ("a.txt", "3", "three"),
        ("./a.txt", "4", "four"),
        ("a.txt", "one", "ONE"),
    ];
    project.server.script([calls(steps.map(|(path, old, new)| ("edit", change(path, old, new)))), say("ok")]);
    project.run(&["-p", "go"]).ok();
    assert_eq!(project.read("a.txt"), "ONE\ntwo\nthree\nfour\n");
}

#[test]
fn a_write_over_an_unseen_change_is_refused_even_after_a_resume() {
    let project = Project::new();
    project.write("f", "first");
    let tool = |name, arguments| project.tool_with(&["-ne", "-c"], name, arguments);
    let write = || tool("write", json!({"path": "./f", "content": "model"}));
    tool("read", json!({"path": "f"}));
    project.write("f", "user's");
    assert_has!(write(), "changed since you last read it");
    tool("edit", change("f", "'s", ""));
    assert_has!(write(), "Read it again");
    assert_eq!(project.read("f"), "user");

    tool("read", json!({"path": "f"}));
    project.sh("touch -t 203001010000 f");
    assert_eq!((write(), project.read("f")), ("Successfully wrote to ./f".into(), "model".into()));
}

#[test]
fn huge_files_and_lines_come_in_bounded_pieces() {
    let project = Project::new();
    let log = project.write("log", (1..=5000).map(|n| format!("line {n}\n")).collect::<String>());
    assert!(
        project
            .tool("read", json!({"path": "log"}))
            .ends_with("line 2000\n\n[Showing lines 1-2000 of 5000. Use offset=2001 to continue.]")
    );
    assert_has!(
        project.tool("read", json!({"path": "log", "offset": 5001})),
        "Offset 5001 is beyond end of file (5000 lines total)"
    );
    File::options().write(true).open(log).unwrap().set_len(2 << 30).unwrap();
    let piece = project.tool("read", json!({"path": "log", "offset": 10, "limit": 2}));
    assert_eq!(piece, "line 10\nline 11\n\n[Showing lines 10-11 of a 2048.0MB file. Use offset=12 to continue.]");

    project.write("wide", "x".repeat(5 << 20));
    let start = project.tool("read", json!({"path": "wide"}));
    assert!(start.len() < 52_000);
    assert_has!(start, "Line 1 is longer than 50.0KB", "tail -c +51201");
}

#[test]
fn what_is_not_text_gets_a_short_true_answer() {
    let project = Project::new();
    project.write("a.zip", b"PK\x03\x04\x14\0\0\0rest");
    project.write("shot.png", "{\"a\": 1}");
    project.write("broken.png", b"\x89PNG\r\n\x1a\nnonsense");
    project.write("cars.txt", "BMW makes cars");
    project.sh("mkfifo pipe; touch empty");
    for (path, answer) in [
        ("a.zip", "is a binary file"),
        ("pipe", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        ("empty", "(empty file)"),
        ("shot.png", "{\"a\": 1}"),
        ("broken.png", "Could not read the image"),
        ("cars.txt", "BMW makes cars"),
        (".", "it is a directory"),
        ("absent", "No such file"),
    ] {
        assert_has!(project.tool("read", json!({"path": path})), answer);
    }
    assert_has!(project.tool("write", json!({"path": "pipe", "content": "x"})), "not a regular file");
}

#[test]
#[cfg(target_os = "linux")]
fn pihosts_own_environment_is_out_of_reach_even_with_no_guard() {
    let project = Project::new();
    for path in ["/proc/self/environ", "/proc/thread-self/environ", "/proc/self/cmdline"] {
        assert_has!(project.tool("read", json!({"path": path})), "pihost keeps");
        assert_has!(project.tool("grep", json!({"pattern": "HOME", "path": path})), "pihost keeps");
    }
}

#[test]
fn an_image_is_known_by_its_content_and_scaled_to_fit() {
    let project = Project::new();
    project.write("Shot 1.00\u{202f}PM", gif(4000));
    assert_eq!(
        project.tool("read", json!({"path": "Shot 1.00 PM"})),
        "Read image file Shot 1.00 PM [image/gif]\n[Scaled from 4000x1 to 2000x1.]"
    );
    assert_has!(project.server.last().said_by("user")[1], "data:image/png;base64,");
}

#[test]
fn no_cap_breaks_a_character() {
    let project = Project::new();
    for offset in ["", "a", "aa"] {
        project.write("line", format!("{offset}{}{offset}", "語".repeat(100_000)));
        project.write("lines", format!("{offset}{}\n", "語".repeat(600)).repeat(200));
        for file in ["line", "lines"] {
            for (tool, arguments) in [
                ("read", json!({"path": file})),
                ("bash", json!({"command": format!("cat {file}")})),
                ("grep", json!({"pattern": "語", "path": file})),
            ] {
                let result = project.tool(tool, arguments);
                assert!(
                    result.contains("語語語") && !result.contains('\u{fffd}') && result.len() < 52_000,
                    "{tool} {file} {offset:?}"
                );
            }
        }
    }
    assert_eq!(project.tool("bash", json!({"command": r"printf '\350'; sleep 0.2; printf '\252\236'"})), "語");
}

#[test]
fn grep_find_and_ls() {
    let project = Project::new();
    project.write(".gitignore", "built/\n");
    project.write("built/a.rs", "needle\n");
    project.write("src/B.rs", "before\r\nNeedle\r\nafter\r\n");
    project.write(".hidden/a.rs", "a needle (x)\n");
    project.write("blob", "\0needle");
    for (tool, arguments, result) in [
        ("grep", json!({"pattern": "needle"}), ".hidden/a.rs:1: a needle (x)"),
        (
            "grep",
            json!({"pattern": "^needle$", "ignoreCase": true, "context": 1, "path": "src"}),
            "B.rs-1- before\nB.rs:2: Needle\nB.rs-3- after",
        ),
        ("grep", json!({"pattern": "(x", "literal": true, "glob": "*.rs"}), ".hidden/a.rs:1: a needle (x)"),
        ("grep", json!({"pattern": "needle", "glob": "*.py"}), "No matches found"),
        (
            "grep",
            json!({"pattern": "e", "path": "src/B.rs", "limit": 1}),
            "B.rs:1: before\n\n[1 matches limit reached. Use limit=2 for more, or narrow the search]",
        ),
        ("find", json!({"pattern": "*.rs"}), ".hidden/a.rs\nsrc/B.rs"),
        ("find", json!({"pattern": "src/b.*"}), "src/B.rs"),
        ("find", json!({"pattern": "A.rs"}), "No files found matching pattern"),
        ("ls", json!({}), ".gitignore\n.hidden/\nblob\nbuilt/\nsrc/"),
        ("ls", json!({"path": "blob"}), "Not a directory: blob"),
        ("ls", json!({"path": "absent"}), "Path not found: absent"),
    ] {
        assert_eq!(project.tool(tool, arguments), result);
    }
    assert_has!(project.tool("grep", json!({"pattern": "(x"})), "not a valid regular expression");
}
