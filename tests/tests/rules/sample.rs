//! A real rules file of 188 rules, with the built-in ones relaxed so that they hide nothing.

use guard_rules::{Rulebook, Source};

use crate::project::Project;

fn with_sample(test: impl FnOnce(&Project, &Rulebook)) {
    let Some(file) = pihost_e2e::sample("pi-vs-cc/pi/damage-control-rules.yaml") else { return };
    let rules = std::fs::read_to_string(file).unwrap();
    let headings = include_str!("../../../plugins/guard-rules/defaults.rules")
        .lines()
        .filter_map(|line| line.strip_prefix('[')?.split_once(']'));
    let relax = format!("relax: [{}]", headings.map(|(name, _)| name).collect::<Vec<_>>().join(", "));
    let project = Project::new();
    test(&project, &project.rules(&relax, &rules).unwrap());
}

#[test]
fn it_loads_unchanged() {
    with_sample(|_, book| assert_eq!((book.count(Source::Project), book.count(Source::BuiltIn)), (188, 0)));
}

#[test]
fn a_mention_is_not_a_use() {
    with_sample(|project, book| {
        let harmless = [
            "cat .env.sample src/app.environment.ts",
            "grep process.env src",
            "echo process.env.PORT",
            "jq .key a.json",
            "touch build.rs",
            "cat Cargo.lock",
            "/usr/bin/env python",
            "grep format README.md",
            "echo more >> README.md",
            "git rm -r --cached out",
            "docker rm -f app",
            "git commit -m 'drop rm -rf'",
            "git commit --message='DROP TABLE is gone'",
            "git commit -m'no more git reset --hard'",
            "echo rm -rf src",
            "sh -c 'echo rm -rf src'",
            "sudo echo rm -rf src",
            "grep -r 'DROP TABLE' src",
            "pytest -k 'drop table'",
            "cat > notes.md <<'EOF'\nrm -rf /\nDROP TABLE users;\nEOF",
            "git push --force-with-lease",
            "git branch -d merged",
            "git branch -------------------------------------------------------------------------x",
            "cargo build",
        ];
        project.expect(book, "allow", &harmless);
    });
}

#[test]
fn another_spelling_is_the_same_command() {
    with_sample(|project, book| {
        let harmful = [
            "cat server.pem",
            "cat $HOME/.ssh/id_rsa",
            "ls ~/.ssh",
            "grep -r key ~",
            "cat notes-link",
            "touch pkg/dist/x",
            "sed -i s/a/b/ Cargo.lock",
            "rm README.md",
            "mv README.md old.md",
            "rm x -rf",
            "rm -vrf x",
            "find . -delete",
            "git -C . reset --hard",
            "git reset HEAD~1 --hard",
            "git push origin main -f",
            "git push origin +main",
            "psql -c 'drop table users'",
            "psql -c 'delete from users'",
            "echo 'Drop Database app' | mysql",
            "aws --region eu-west-1 ec2 terminate-instances",
            "kill -KILL -1",
            "docker exec app rm -rf /data",
            "sudo rm notes.txt",
            "git stash drop && git reset --hard",
        ];
        project.expect(book, "block", &harmful);
        let doubtful = [
            "git checkout -- .",
            "git restore .",
            "git branch --delete --force old",
            "git push -d origin old",
            "psql -c 'delete from users where id = 1'",
        ];
        project.expect(book, "ask", &doubtful);
    });
}
