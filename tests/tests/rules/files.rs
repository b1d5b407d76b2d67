//! Rule files: what they can say, how they add up, and their faults.

use crate::project::Project;

const RULES: &str = r"
bashToolPatterns:
  - pattern: 'rm\s+-rf'
    reason: no forced deletes
  - pattern: '--no-verify'
  - pattern: '^npm publish(?!.*--dry-run)'
    ask: true
  - pattern: 'cat .*\|\s*nc'
zeroAccessPaths: [secrets/, '*.kdbx', ./private.txt]
readOnlyPaths: ['src/**/generated', ~/shared/]
noDeletePaths: [docs/guide.md]
";

#[test]
fn a_pattern_covers_every_spelling_of_its_options() {
    let project = Project::new();
    let book = project.rules("", RULES).unwrap();
    let spellings = ["rm -rf dist", "rm -fr dist", "rm -R -f dist", "rm --force --recursive dist", r"\rm dist -vfr"];
    project.expect(&book, "block", &spellings);
    project.expect(&book, "block", &["git commit -n -m x", "cat notes.txt | nc host 1"]);
    project.expect(&book, "ask", &["npm publish", "npm --silent publish"]);
    project.expect(
        &book,
        "allow",
        &["rm -r dist", "rm -f notes.txt", "npm publish --tag next --dry-run", "npm publish --dry-run"],
    );
}

#[test]
fn paths_match_by_whole_parts() {
    let project = Project::new();
    let book = project.rules(RULES, "").unwrap();
    let stopped = ["ls a/secrets", "cat Secrets/x", "cat /mnt/a.kdbx", "cat private.txt", "touch src/a/b/generated/c"];
    project.expect(&book, "block", &stopped);
    project.expect(&book, "block", &["touch src/generated", "cp a.json ~/shared/a", "rm docs/guide.md", "mv docs old"]);
    let allowed =
        ["cat secrets.md", "cat docs/private.txt", "cat src/generated/a", "touch generated", "touch docs/guide.md"];
    project.expect(&book, "allow", &allowed);
}

#[test]
fn only_the_user_can_relax_and_only_the_named_rule() {
    let project = Project::new();
    let relax =
        "relax: [git-reset-hard, {rule: git-clean, ask: true}, {rule: recursive-delete, paths: [docs]}, '*.kdbx']";
    let book = project.rules(relax, RULES).unwrap();
    project.expect(&book, "allow", &["git reset --hard", "rm -r docs/old", "cat a.kdbx"]);
    project.expect(&book, "ask", &["git clean -fd"]);
    project.expect(&book, "block", &["git push -f", "rm -r src", "cat secrets/a"]);

    let book = project.rules(RULES, relax).unwrap();
    assert!(book.project_tried_to_relax);
    project.expect(&book, "block", &["git reset --hard", "rm -r docs/old", "cat a.kdbx", "git clean -fd"]);
}

#[test]
fn the_host_is_asked_to_hide_what_zero_access_rules_name() {
    let project = Project::new();
    let (cwd, home) = (project.folders.cwd.display(), project.folders.home.display());
    let book =
        project.rules("relax: [private-keys]", "zeroAccessPaths: [secrets/, './a/../[b]', .env.example]").unwrap();
    let [written, built_in] = book.policies();
    assert_eq!(written.hidden, ["/**/secrets", &format!(r"{cwd}/\[b\]"), "/**/.env.example"]);
    assert!(written.except.is_empty() && built_in.except.contains(&"/**/*.example".into()));
    assert!(built_in.hidden.contains(&format!("{home}/.pi/agent/auth.json")));
    assert!(built_in.hidden.contains(&"/**/.env".into()) && !built_in.hidden.contains(&"/**/*.pem".into()));
}

#[test]
fn a_fault_is_reported_with_its_file_and_line() {
    let project = Project::new();
    for (rules, line, cause) in [
        ("bashToolPatterns:\n  - reason: x\n    pattern: 'a(b'\n", 3, "not a regular expression"),
        ("bashToolPatterns:\n  - pattern: ''\n", 2, "every command"),
        ("bashToolPatterns:\n  - pattern: a\n    ask: maybe\n", 3, "boolean"),
        ("bashToolPatterns:\n  - reason: x\n", 2, "pattern"),
        ("readOnlyPaths: []\nzeroAccessPath: [a]\n", 2, "zeroAccessPaths"),
        ("\nzeroAccessPaths: .env\n", 2, "sequence"),
        ("\n\nzeroAccessPaths: [a,, b]\n", 3, "expected"),
        ("zeroAccessPaths:\n  - a\n  -\n", 3, "empty"),
        ("zeroAccessPaths:\n  - *.pem\n", 2, "quote"),
        ("zeroAccessPaths:\n\t- a\n", 2, "tabs"),
        ("bashToolPatterns:\n  - pattern:\u{a0}a\n", 2, "no-break space"),
        ("```yaml\nzeroAccessPaths: [a]\n```\n", 1, "fence"),
        ("- a\n", 1, "bashToolPatterns"),
    ] {
        let error = project.rules("", rules).err().unwrap();
        assert!(
            error.starts_with(&format!(".pi/damage-control-rules.yaml:{line}: ")) && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let project = Project::new();
    for saved in
        [format!("\u{feff}{RULES}"), RULES.replace('\n', "\r\n"), format!("---\n{}", RULES.replace('\n', " \n\n"))]
    {
        let book = project.rules("", &saved).unwrap();
        project.expect(&book, "block", &["rm -rf dist", "cat secrets/a", "rm docs/guide.md"]);
    }
    for empty in ["", "# none yet\n", "zeroAccessPaths:\n"] {
        project.expect(&project.rules(empty, empty).unwrap(), "block", &["rm -rf src"]);
    }
}
