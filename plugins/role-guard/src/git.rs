//! Which git commands a role may run. A verb that is not known to be harmless is refused, since it may be an alias.

use guard_rules::line::Line;
use guard_rules::wildcard::is_among;

const READING: &str = "status log show diff diff-files diff-index diff-tree blame annotate grep shortlog describe whatchanged \
                       rev-parse rev-list ls-files ls-tree ls-remote cat-file show-ref show-branch for-each-ref merge-base \
                       name-rev range-diff cherry count-objects check-* verify-* var version help archive";
const FINISHING: &str = "add rm mv commit merge fetch switch";
/// The options of `git branch` and `git tag` that make an operand a pattern or a commit, and not a new name.
const LISTING: &str = "-l --list --contains --no-contains --merged --no-merged --points-at";
const REF_CHANGING: &str = "-d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream-to --unset-upstream \
                            --edit-description";

pub fn rights(finishes: bool) -> &'static str {
    if finishes {
        "With git you may look, add, commit, fetch, switch, merge, push and delete a merged branch, but never by force."
    } else {
        "With git you may only look. To commit, use the team's commit tool if you have one, and otherwise leave it to others."
    }
}

pub fn is_allowed(line: &Line, finishes: bool) -> bool {
    let words = line.verbs();
    match line.program {
        "git" => {
            let Some((verb, operands)) = words.split_first() else { return true };
            let command = Git { line, verb, operands };
            command.only_looks() || finishes && command.finishes()
        }
        "gh" => {
            let merges = words.windows(2).any(|pair| pair == ["pr", "merge"])
                || words.contains(&"api")
                    && words.iter().any(|word| word.ends_with("/merge") || word.ends_with("/merges"));
            !merges || finishes && !line.has("--admin")
        }
        _ => true,
    }
}

struct Git<'a> {
    line: &'a Line<'a>,
    verb: &'a str,
    operands: &'a [&'a str],
}

impl Git<'_> {
    /// Whether any of these options follows the verb.
    fn has(&self, options: &str) -> bool {
        let own = self.line.arguments.iter().skip_while(|word| *word != self.verb).map(String::as_str);
        let after_verb = Line {
            options: own.filter(|word| word.len() > 1 && word.starts_with('-') && *word != "--").collect(),
            operands: Vec::new(),
            ..*self.line
        };
        options.split_whitespace().any(|option| after_verb.has(option))
    }

    fn only_looks(&self) -> bool {
        let first = self.operands.first().copied();
        let then = |verbs: &str| first.is_some_and(|first| is_among(verbs, first));
        match self.verb {
            "branch" | "tag" => !self.has(REF_CHANGING) && (first.is_none() || self.has(LISTING)),
            "stash" => then("list show"),
            "worktree" => then("list"),
            "remote" => first.is_none() || then("show get-url"),
            "submodule" => first.is_none() || then("status summary"),
            "notes" => first.is_none() || then("list show"),
            "reflog" => !then("expire delete drop write"),
            "symbolic-ref" => self.operands.len() == 1 && !self.has("-d --delete"),
            "config" => {
                let reads_one = self.operands.len() == 1
                    && !then("edit")
                    && !self.has("-e --edit --unset --unset-all --remove-section");
                reads_one || then("get list") || self.has("-l --list --get --get-all --get-regexp")
            }
            "apply" => self.has("--check --stat --numstat --summary") && !self.has("--apply"),
            "hash-object" => !self.has("-w"),
            verb => is_among(READING, verb),
        }
    }

    fn finishes(&self) -> bool {
        let is_forced = self.has("-f --force");
        let rewrites = self.operands.iter().any(|refspec| refspec.starts_with(['+', ':']));
        match self.verb {
            "push" | "fetch"
                if self.line.options.iter().any(|option| *option == "-c" || option.starts_with("--config-env")) =>
            {
                false
            }
            "fetch" => !is_forced && !rewrites,
            "push" => !is_forced && !rewrites && !self.has("--force-with-lease --mirror --prune -d --delete"),
            "branch" => self.has("-d --delete") && !is_forced && !self.has("-D"),
            "commit" => !self.has("--amend"),
            "switch" => !is_forced && !self.has("-C --force-create --discard-changes"),
            verb => is_among(FINISHING, verb) && !is_forced,
        }
    }
}

#[cfg(test)]
mod tests {
    use pihost_sdk::guard::Command;

    use super::*;

    fn rights_to(script: &str) -> [bool; 2] {
        let command = Command { words: script.split(' ').map(Into::into).collect(), input: None };
        [false, true].map(|finishes| is_allowed(&Line::new(&command), finishes))
    }

    #[test]
    fn everybody_looks_the_finisher_merges_and_nobody_rewrites() {
        let looks = "git status -s, git -C sub log -p, git --no-pager diff main, git branch -av, git -C x branch --contains a, \
                     git -c a=b branch, git tag -l v*, git stash list, git config user.name, git config --get-all a.b, \
                     git remote -v, git apply --check a.patch, git --version, gh pr view 3, make commit";
        let finishing = "git add -A, git commit -m fix, git -C . merge topic, git push origin main, git fetch, \
                         git branch -d topic, git switch -c topic, gh pr merge 3, gh -R a/b pr merge, gh api repos/a/b/pulls/1/merge";
        let refused = "git reset HEAD~, git stash, git branch new, git branch -D topic, git tag v1, git config user.name x, \
                       git config --unset a.b, git remote add a b, git apply a.patch, git apply --check --apply a, git ci, \
                       git -C status rebase main, git push -f, git push origin +main, git push --force-with-lease, \
                       git commit --amend, git checkout ., git worktree add x, git reflog expire, gh pr merge --admin, \
                       git fetch origin +main:topic, git -c remote.origin.mirror=true push";
        for (scripts, rights) in [(looks, [true, true]), (finishing, [false, true]), (refused, [false, false])] {
            scripts.split(", ").for_each(|script| assert_eq!(rights_to(script), rights, "{script}"));
        }
    }
}
