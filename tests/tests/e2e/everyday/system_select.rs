//! `system-select`.

use std::os::unix::fs::symlink;

use super::*;

pub const SCOUT: &str = "---\nname: quick-scout\ndescription: Looks around\ntools: Read, Glob, LS\n---\nYou only look.";

fn tools_of(request: &Request) -> String {
    let mut names = request.tool_names();
    names.sort();
    names.join(" ")
}

#[test]
fn a_persona_goes_before_the_usual_prompt_and_lasts_until_it_is_reset() {
    let hosted = using(&["system-select"]);
    hosted.write("~/.claude/agents/scout.md", SCOUT);
    hosted.write("AGENTS.md", "Use tabs.");
    let (usual, _) = one_turn(&hosted, &[]);

    for arguments in [&["/system Quick Scout"][..], &["--continue"]] {
        let (request, run) = one_turn(&hosted, arguments);
        assert!(system_prompt(&request).starts_with("You only look.\n\nYou are a coding agent"));
        assert_has!(system_prompt(&request), "Use tabs.");
        assert_eq!((&*tools_of(&request), &*run.stderr), ("find ls read", ""));
    }
    let (reset, _) = one_turn(&hosted, &["--continue", "/system default"]);
    assert_eq!((system_prompt(&reset), tools_of(&reset)), (system_prompt(&usual), tools_of(&usual)));
}

#[test]
fn the_picker_lists_personas_and_the_status_names_the_choice() {
    let hosted = using(&["system-select"]);
    hosted.write("~/.pi/agent/agents/scout.md", SCOUT);
    let tui = terminal(&hosted, &[]);
    tui.wait_for("System Prompt: Default");
    tui.wait_for("1 in ~/.pi/agent");
    tui.submit("/system");
    tui.wait_for("quick-scout [~/.pi/agent] Looks around");
    tui.submit(DOWN);
    tui.wait_for("System Prompt: Quick Scout");
    tui.submit("/new");
    tui.wait_for("System Prompt: Default");
    tui.send("/system qu");
    wait_for_row(&tui, &["quick-scout", "Looks around"]);
}

#[test]
fn a_persona_neither_restores_tools_that_are_off_nor_removes_other_plugins() {
    let hosted = using(&["system-select", "ask-user"]);
    hosted.write("~/.pi/agent/agents/builder.md", "---\ntools: read, bash, write, grep, ls\n---\nBuild.");
    let tools = |flags: &[&str]| tools_of(&one_turn(&hosted, &[flags, &["/system builder"]].concat()).0);
    assert_eq!(tools(&[]), "ask_user bash grep ls read write");
    assert_eq!(tools(&["--tools", "read,edit"]), "read");
    assert_eq!(tools(&["--exclude-tools", "grep,write"]), "ask_user bash ls read");
    hosted.settings(json!({"defaultTools": ["-bash"]}));
    assert_eq!(tools(&[]), "ask_user grep ls read write");
}

#[test]
fn unknown_personas_and_tools_are_named() {
    let hosted = using(&["system-select"]);
    hosted.write("~/.codex/agents/lost.md", "---\ntools: reed, Bash(git:*)\n---\nLost.");
    hosted.write("~/.gemini/agents/partly.md", "---\ntools: [read_file, Telepathy]\n---\nPartly.");
    assert_has!(hosted.prompts(&["/system nobody"]).failure(), "no persona \"nobody\"", "partly, lost");
    assert_has!(hosted.prompts(&["/system lost"]).failure(), "none of the tools", "reed, Bash(git:*)");
    let (request, run) = one_turn(&hosted, &["/system partly"]);
    assert_eq!(tools_of(&request), "read");
    assert_has!(run.stderr, "unknown tools: Telepathy");

    std::fs::remove_file(hosted.path("~/.gemini/agents/partly.md")).unwrap();
    let (request, run) = one_turn(&hosted, &["--continue"]);
    assert_lacks!(system_prompt(&request), "Partly.");
    assert_has!(run.stderr, "back to the default", "\"partly\"");
}

#[test]
fn a_broken_file_is_named_with_its_line_and_the_rest_load() {
    let hosted = using(&["system-select"]);
    hosted.write("~/.claude/agents/a.md", "---\nname: a\npermission:\n  *: deny\n---\nA");
    hosted.write("~/.claude/agents/b.md", "---\nname: b\ntools:\n  bash:false\n---\nB");
    hosted.write("~/.claude/agents/c.md", b"\xff\xfe");
    hosted.write("~/.claude/agents/README.md", "About these");
    hosted.write("~/.claude/agents/team/D.MD", "\u{feff}---\r\ndescription: Use when: stuck\r\n---\r\nD");
    let said = hosted.prompts(&["/system"]).ok().stderr;
    for (file, why) in [("a.md", "line 4"), ("b.md", "line 3"), ("c.md", "not UTF-8")] {
        assert!(
            said.lines().any(|line| line.contains(&format!("~/.claude/agents/{file}")) && line.contains(why)),
            "{said}"
        );
    }
    assert_has!(said, "The personas are D.");
}

#[test]
fn a_projects_personas_need_trust_and_then_come_first() {
    let hosted = using(&["system-select"]);
    hosted.write(".claude/agents/scout.md", "From the project.");
    hosted.write("~/.pi/agent/agents/SCOUT.md", "From the user.");
    let (request, run) = one_turn(&hosted, &["/system scout"]);
    assert!(system_prompt(&request).starts_with("From the user."));
    assert_has!(run.stderr, ".claude/agents", "not trusted", "--approve");
    assert!(system_prompt(&one_turn(&hosted, &["--approve", "/system scout"]).0).starts_with("From the project."));
}

#[test]
fn linked_folders_are_followed_and_a_loop_ends() {
    let hosted = using(&["system-select"]);
    hosted.write("~/dotfiles/agents/scout.md", SCOUT);
    symlink(".", hosted.path("~/dotfiles/agents/again")).unwrap();
    symlink("dotfiles", hosted.path("~/.claude")).unwrap();
    symlink(hosted.write("~/elsewhere/a.md", "A"), hosted.path("~/dotfiles/agents/linked.md")).unwrap();
    let said = hosted.prompts(&["/system"]).ok().stderr;
    assert_has!(said, "The personas are linked, quick-scout.");
    assert_lacks!(said, "Skipped");
}

#[test]
fn the_agent_folder_may_be_elsewhere() {
    let hosted = using(&["system-select"]);
    hosted.write("~/.pi/agent/agents/scout.md", SCOUT);
    let moved = hosted.root.join("moved");
    std::fs::rename(&hosted.agent_dir, &moved).unwrap();
    let run = Run::of(hosted.command(&["-p", "/system"]).env("PI_CODING_AGENT_DIR", moved));
    assert_has!(run.ok().stderr, "The personas are quick-scout.");
}

#[test]
fn the_sample_agents_load_unchanged() {
    let hosted = using(&["system-select"]).flags(&["--approve"]);
    let Some(()) = copy_sample(&hosted, "pi/agents", ".pi/agents") else { return };
    let said = hosted.prompts(&["/system"]).ok().stderr;
    assert_has!(said, "are bowser, builder, documenter, plan-reviewer, planner, red-team, reviewer, scout.");
    assert_lacks!(said, "Skipped");
    for (name, tools) in [("scout", "find grep ls read"), ("bowser", "bash edit read write")] {
        let (request, _) = one_turn(&hosted, &[&format!("/system {name}")]);
        let file = hosted.read(format!(".pi/agents/{name}.md"));
        assert!(system_prompt(&request).starts_with(file.splitn(3, "---").last().unwrap().trim()));
        assert_eq!(tools_of(&request), tools);
    }
}
