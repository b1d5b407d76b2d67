//! System prompts, context files, skills, templates and installed packages are found where Pi finds them.

use std::os::unix::fs::symlink;

use super::compare::same_as_pi;
use super::*;

fn skill(project: &Project, folder: &str) {
    project.write(format!("{folder}/SKILL.md"), format!("---\ndescription: From {folder}\n---\nBody of {folder}\n"));
}

fn templates(project: &Project, paths: &[&str]) {
    paths.iter().for_each(|path| drop(project.write(format!("{path}.md"), format!("From {path}"))));
}

/// By name, with paths from the scratch folder, and without the skills that come with pihost.
fn commands(agent: &Agent, project: &Project, flags: &[&str]) -> Value {
    let listed = agent.rpc(project, flags).get("get_commands")["commands"].to_string();
    let listed: Value = listed.replace(project.root.to_str().unwrap(), "").parse().unwrap();
    let found = list(&listed).iter().filter(|command| command["sourceInfo"]["source"] != "pihost");
    let described = |command: &Value| {
        let place = &command["sourceInfo"];
        let package = (place["origin"] == "package").then(|| [&place["source"], &place["baseDir"]]);
        json!([command["description"], command["source"], place["path"], place["scope"], place["origin"], package])
    };
    found.map(|command| (command["name"].as_str().unwrap(), described(command))).collect()
}

fn names(commands: &Value) -> String {
    let mut names: Vec<_> = commands.as_object().unwrap().keys().map(String::as_str).collect();
    names.sort_unstable();
    names.join(" ")
}

/// The words in capitals that start with `MARK`, in the order that the system prompt has them.
fn marks(project: &Project) -> String {
    let prompt = system_prompt(project);
    prompt.split_whitespace().filter_map(|word| word.strip_prefix("MARK-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn system_prompts_and_context_files() {
    same_as_pi(|agent| {
        let project = Project::new();
        for (name, mark) in [
            ("~/.pi/agent/SYSTEM.md", "user-system"),
            ("~/.pi/agent/APPEND_SYSTEM.md", "user-append"),
            (".pi/SYSTEM.md", "project-system"),
            (".pi/APPEND_SYSTEM.md", "project-append"),
            ("~/.pi/agent/AGENTS.md", "global"),
            ("../CLAUDE.md", "parent"),
            ("AGENTS.override.md", "override"),
            ("AGENTS.md", "overridden"),
            ("below/AGENTS.md", "below"),
            ("extra.txt", "file"),
        ] {
            project.write(name, format!("MARK-{mark}\n"));
        }
        let flags = [
            "-a",
            "-nc",
            "--system-prompt",
            "MARK-flag",
            "--append-system-prompt",
            "extra.txt",
            "--append-system-prompt",
            "MARK-text",
        ];
        for (flags, expected) in [
            (&["-na"][..], "user-system user-append global parent override"),
            (&["-a"], "project-system project-append global parent override"),
            (&flags, "flag file text"),
        ] {
            turn(agent, &project, flags, "go");
            assert_eq!(marks(&project), expected);
            assert_lacks!(system_prompt(&project), "<tools>", "<rules>");
        }
        Value::Null
    });
}

#[test]
fn skills_and_templates_in_every_usual_place() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.sh("git init -q");
        for folder in
            ["user", "both", "group/nested", "group/nested/inner", ".hidden/dot", "node_modules/dep", "ignored"]
        {
            skill(&project, &format!("~/.pi/agent/skills/{folder}"));
        }
        for folder in ["~/.agents/skills/shared", ".pi/skills/both", ".agents/skills/repo", "../.agents/skills/outside"]
        {
            skill(&project, folder);
        }
        project.write("~/.pi/agent/skills/.gitignore", "ignored/\n");
        project.write("~/.pi/agent/skills/loose.md", "---\nname: loose\ndescription: A file\n---\nText");
        project.write("~/.pi/agent/skills/README.md", "No description");
        project.write(
            "~/.pi/agent/skills/manual/SKILL.md",
            "---\ndescription: By hand\ndisable-model-invocation: true\n---\nText",
        );
        templates(
            &project,
            &[
                "~/.pi/agent/prompts/mine",
                "~/.pi/agent/prompts/same",
                "~/.pi/agent/prompts/sub/deep",
                ".pi/prompts/same",
            ],
        );
        project.write("~/.pi/agent/prompts/wordy.md", format!("\n{}\nMore", "word ".repeat(20)));

        let found = commands(agent, &project, &["-a"]);
        let skills = "skill:both skill:loose skill:manual skill:nested skill:repo skill:shared skill:user";
        assert_eq!(names(&found), format!("mine same {skills} wordy"));
        turn(agent, &project, &["-a"], "/skill:both  with care");
        assert_has!(system_prompt(&project), "From .pi/skills/both");
        assert_lacks!(system_prompt(&project), "By hand");
        json!({"found": found, "prompt": prompts(&project)[0].replace(project.root.to_str().unwrap(), "")})
    });
}

#[test]
fn a_templates_placeholders_are_filled_once() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.write("~/.pi/agent/prompts/fix.md", "Fix $ARGUMENTS");
        project
            .write("~/.pi/agent/prompts/all.md", "$1|$2|$9|$@|${3:-none}|${@:-empty}|${@:2}|${@:0:2}|$$|$x|${1}|$10");
        let typed = [
            "/fix it's $2 too high",
            "/all",
            "/all a \"b c\" 'd \\' e' $1",
            "/all \"open é\nnext",
            "/nothing $1",
            " /fix x",
        ];
        project.server.script(typed.map(|_| say("a")));
        agent.run(&project, &[&["-p"], &typed[..]].concat()).ok();
        assert_eq!(prompts(&project)[0], "Fix it's $2 too high");
        json!(prompts(&project))
    });
}

#[test]
fn settings_add_and_remove_resources() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.settings(json!({
            "prompts": ["extra", "~/one.md", "!draft-*", "+extra/draft-kept.md", "-prompts/dropped.md", "absent"],
            "skills": ["~/kit", "!noisy", "-skills/off"],
        }));
        project.write(".pi/settings.json", json!({"prompts": ["../docs/local.md"]}).to_string());
        for name in
            ["extra/added", "extra/draft-a", "extra/draft-kept", "prompts/draft-b", "prompts/dropped", "prompts/usual"]
        {
            templates(&project, &[&format!("~/.pi/agent/{name}")]);
        }
        templates(&project, &["~/one", "docs/local"]);
        ["~/kit/tool", "~/kit/noisy", "~/.pi/agent/skills/off"].iter().for_each(|folder| skill(&project, folder));

        assert_eq!(names(&commands(agent, &project, &["-na"])), "added draft-kept one skill:tool usual");
        commands(agent, &project, &["-a"])
    });
}

#[test]
fn flags_add_resources_even_when_discovery_is_off() {
    same_as_pi(|agent| {
        let project = Project::new();
        ["~/.pi/agent/skills/usual", "kit/one", "two"].iter().for_each(|folder| skill(&project, folder));
        templates(&project, &["~/.pi/agent/prompts/usual", "texts/a", "b"]);
        let added =
            ["--skill", "kit", "--skill", "two/SKILL.md", "--prompt-template", "texts", "--prompt-template", "b.md"];
        let found = commands(agent, &project, &[&["-ns", "-np"], &added[..]].concat());
        assert_eq!(names(&found), "a b skill:one skill:two");
        found
    });
}

#[test]
fn installed_packages_load_at_both_levels_through_their_filters() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.settings(json!({"packages": [
            "npm:@team/plain@1.0.0",
            "npm:both",
            "git:git.invalid/me/tagged@v1",
            "https://git.invalid/me/by-url.git",
            "git:git@git.invalid:me/by-ssh",
            {"source": "./filtered", "skills": [],
             "prompts": ["prompts/*.md", "!no*", "+prompts/not-really.md", "-prompts/gone.md"]},
        ]}));
        project.write(".pi/settings.json", json!({"packages": ["npm:both", "git:git.invalid/me/local"]}).to_string());
        let install = |root: &str, manifest: Value, paths: &[&str]| {
            project.write(format!("{root}/package.json"), with(manifest, "version", json!("1.0.0")).to_string());
            paths.iter().for_each(|path| templates(&project, &[&format!("{root}/{path}")]));
            skill(&project, &format!("{root}/skills/{}", root.rsplit('/').next().unwrap()));
        };
        let declared = json!({"pi": {"prompts": ["./texts/*.md", "!texts/private.md"]}});
        install("~/.pi/agent/npm/node_modules/@team/plain", json!({}), &["prompts/plain"]);
        install("~/.pi/agent/npm/node_modules/both", json!({}), &["prompts/users"]);
        install("~/.pi/agent/npm/node_modules/unlisted", json!({}), &["prompts/unlisted"]);
        install(
            "~/.pi/agent/git/git.invalid/me/tagged",
            declared,
            &["texts/declared", "texts/private", "prompts/undeclared"],
        );
        install("~/.pi/agent/git/git.invalid/me/by-url", json!({}), &[]);
        install("~/.pi/agent/git/git.invalid/me/by-ssh", json!({}), &[]);
        install(
            "~/.pi/agent/filtered",
            json!({}),
            &["prompts/yes", "prompts/no", "prompts/not-really", "prompts/gone"],
        );
        install(".pi/npm/node_modules/both", json!({}), &["prompts/projects"]);
        install(".pi/git/git.invalid/me/local", json!({}), &[]);

        let [untrusted, trusted] = ["-na", "-a"].map(|flag| commands(agent, &project, &[flag]));
        let skills = "skill:both skill:by-ssh skill:by-url";
        assert_eq!(names(&untrusted), format!("declared not-really plain {skills} skill:plain users yes"));
        assert_eq!(names(&trusted), format!("declared not-really plain projects {skills} skill:local skill:plain yes"));
        trusted
    });
}

#[test]
fn a_projects_entry_without_autoload_adjusts_the_users_package() {
    same_as_pi(|agent| {
        let project = Project::new();
        project.settings(json!({"packages": ["npm:kit"]}));
        let adjusted = json!({"source": "npm:kit", "autoload": false, "prompts": ["-prompts/off.md"]});
        project.write(".pi/settings.json", json!({"packages": [adjusted]}).to_string());
        project.write("~/.pi/agent/npm/node_modules/kit/package.json", r#"{"version": "1.0.0"}"#);
        templates(
            &project,
            &["~/.pi/agent/npm/node_modules/kit/prompts/on", "~/.pi/agent/npm/node_modules/kit/prompts/off"],
        );
        assert_eq!(names(&commands(agent, &project, &["-a"])), "on");
        Value::Null
    });
}

#[test]
fn links_are_followed_each_file_loads_once_and_reading_creates_nothing() {
    let project = Project::new();
    skill(&project, "~/dotfiles/skills/linked");
    templates(&project, &["~/dotfiles/prompts/fix"]);
    project.write("AGENTS.md", "MARK-once");
    project.sh("mkdir ~/.agents .pi");
    for (target, link) in [
        ("~/dotfiles/skills", "~/.pi/agent/skills"),
        ("~/dotfiles/skills", "~/.agents/skills"),
        ("~/dotfiles/skills", "~/dotfiles/skills/loop"),
        ("~/dotfiles/absent", "~/dotfiles/prompts/dangling.md"),
        ("~/dotfiles/prompts", ".pi/prompts"),
        ("AGENTS.md", "CLAUDE.md"),
        ("AGENTS.md", "~/.pi/agent/AGENTS.md"),
    ] {
        symlink(project.path(target), project.path(link)).unwrap();
    }
    let before = project.sh("find . | sort");
    project.server.script([say("a")]);
    project.run(&["-a", "-p", "/fix"]).ok();
    assert_eq!((marks(&project), system_prompt(&project).matches("<name>linked").count()), ("once".into(), 1));
    assert_eq!((prompts(&project), project.sh("find . | sort")), (vec!["From ~/dotfiles/prompts/fix".into()], before));
}
