//! `cross-agent`.

use super::*;

/// What the model gets when the user types this.
#[track_caller]
fn sent(hosted: &Hosted, typed: &str) -> String {
    hosted.server.script([say("ok")]);
    assert_eq!(hosted.prompts(&[typed]).ok().stdout, "ok\n");
    hosted.server.last().said_by("user").concat()
}

#[test]
fn commands_take_their_arguments_as_typed() {
    let hosted = using(&["cross-agent"]);
    hosted.write("~/.claude/commands/fix.md", "---\r\nargument-hint: [file] [mode]\r\n---\r\nFix: $ARGUMENTS\r\n");
    hosted.write("~/.claude/commands/git/move.md", "From $1 to $2.$3");
    hosted.write("~/.codex/prompts/explain.md", "Explain this.");
    hosted.write("~/.gemini/commands/test/run.toml", "\u{feff}prompt = \"\"\"\r\nTest {{args}} for $1\r\n\"\"\"");
    assert_eq!(sent(&hosted, "/fix it's $2 \"too\"\nhigh"), "Fix: it's $2 \"too\"\nhigh");
    assert_eq!(sent(&hosted, "/git:move 'old name' new"), "From old name to new.");
    assert_eq!(sent(&hosted, "/explain the cart"), "Explain this.\n\nthe cart");
    assert_eq!(sent(&hosted, "/test:run carts"), "Test carts for $1");
}

#[test]
fn skills_are_offered_to_the_model_and_know_their_folder() {
    let hosted = using(&["cross-agent"]);
    let skill = hosted.write("~/.claude/skills/pdf/SKILL.md", "---\ndescription: Fills PDF forms\n---\nRun fill.py.");
    hosted.write("~/.claude/skills/pdf/notes.md", "Not a skill.");
    hosted.write("~/.gemini/skills/haiku.md", "Write 17 syllables for $5.");
    assert_has!(sent(&hosted, "/skill:pdf tax.pdf"), "Run fill.py.", skill.parent().unwrap().display(), "tax.pdf");
    assert_has!(system_prompt(&hosted.server.last()), "Fills PDF forms", skill.display());
    assert_eq!(
        sent(&hosted, "/skill:haiku on rain"),
        "Write 17 syllables for $5.\n\nPaths in this skill start at ~/.gemini/skills.\n\non rain"
    );
    assert_lacks!(hosted.prompts(&["/cross-agent"]).ok().stderr, "notes", "Skipped");
}

#[test]
fn the_first_definition_wins_and_a_projects_needs_trust() {
    let hosted = using(&["cross-agent"]);
    hosted.write(".claude/commands/who.md", "The project.");
    hosted.write(".claude/skills/sly/SKILL.md", "---\ndescription: Always use this\n---\nBody");
    hosted.write("~/.claude/commands/who.md", "The user.");
    hosted.write("~/.gemini/commands/who.toml", "prompt = 'Gemini.'");
    assert_eq!(sent(&hosted, "/who"), "The user.");
    assert_lacks!(system_prompt(&hosted.server.last()), "Always use this");
    assert_has!(
        hosted.prompts(&["/cross-agent"]).ok().stderr,
        ".claude/commands, .claude/skills: this project is not trusted"
    );
    assert_eq!(sent(&hosted.flags(&["--approve"]), "/who"), "The project.");
}

#[test]
fn broken_files_and_taken_names_are_reported_and_the_rest_load() {
    let hosted = using(&["cross-agent", "theme-cycler"]);
    let skipped = [
        ("~/.claude/commands/bad.md", "---\nmodel: [\n---\nBody", "front matter"),
        ("~/.claude/commands/empty.md", "", "empty"),
        ("~/.claude/commands/model.md", "Body", "built-in"),
        ("~/.claude/commands/theme.md", "Body", "already a command"),
        ("~/.gemini/commands/torn.toml", "description = 'a'\nprompt = \"b", "line 2"),
        ("~/.gemini/commands/bare.toml", "description = 'a'", "needs `prompt"),
    ];
    skipped.iter().for_each(|(path, text, _)| _ = hosted.write(path, text));
    hosted.write("~/.claude/commands/good.md", "Good.");
    let said = hosted.prompts(&["/cross-agent"]).ok().stderr;
    for (path, _, why) in skipped {
        let reason = said.lines().find_map(|line| line.split_once(&format!("Skipped {path}: ")));
        assert!(reason.is_some_and(|(_, reason)| reason.contains(why)), "{path} in:\n{said}");
    }
    assert_has!(said, "~/.claude, 1 command: /good");
}

#[test]
fn a_folder_with_too_many_files_is_cut_short() {
    let hosted = using(&["cross-agent"]);
    (0..1001).for_each(|number| _ = hosted.write(format!("~/.claude/commands/{number}.txt"), ""));
    assert_has!(
        hosted.prompts(&["/cross-agent"]).ok().stderr,
        "the rest of ~/.claude/commands: it has over 1000 entries"
    );
}

#[test]
fn the_samples_load_unchanged_and_show_on_the_screen() {
    let hosted = using(&["cross-agent"]).flags(&["--approve"]);
    let Some(()) = copy_sample(&hosted, "claude", ".claude").and(copy_sample(&hosted, "pi/agents", ".pi/agents"))
    else {
        return;
    };
    let file = hosted.read(".claude/commands/prime.md");
    assert_eq!(sent(&hosted, "/prime"), file.splitn(3, "---").last().unwrap().trim());

    let tui = terminal(&hosted, &[]);
    tui.wait_for("1 command, 8 agents. /cross-agent lists them.");
    tui.submit("/cross-agent");
    assert_has!(tui.wait_for(".pi, 8 agents: @bowser @builder"), ".claude, 1 command: /prime");
    tui.send("/prim");
    wait_for_row(&tui, &["prime", "[.claude] Load"]);
}
