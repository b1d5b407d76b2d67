//! One simple command, seen as a program with options and operands.

use pihost_sdk::guard::Command;

use crate::wildcard;

pub struct Line<'a> {
    /// Without its folder, or a version such as `npx` takes.
    pub program: &'a str,
    pub arguments: &'a [String],
    pub options: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
    pub input: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub text: &'a str,
    /// The option just before it. Without knowing the program, nobody can say whether this is that option's value.
    pub after: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn new(command: &'a Command) -> Self {
        let (written, arguments) = command.words.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
        let name = written.rsplit('/').next().unwrap_or_default();
        let program = name.split('@').next().unwrap_or_default();
        let (mut options, mut operands, mut after, mut ended) = (Vec::new(), Vec::new(), None, false);
        for word in arguments {
            if word == "--" && !ended {
                (ended, after) = (true, None);
            } else if word.len() > 1 && word.starts_with('-') && !ended {
                options.push(word.as_str());
                after = Some(word.as_str()).filter(|option| !option.contains('='));
            } else {
                operands.push(Operand { text: word, after: after.take() });
            }
        }
        Self { program, arguments, options, operands, input: command.input.as_deref() }
    }

    /// Whether the option was given in any of its forms: alone, in a cluster, with a value or shortened.
    pub fn has(&self, option: &str) -> bool {
        let letter = option.strip_prefix('-').filter(|letter| letter.len() == 1);
        self.options.iter().any(|given| {
            let (name, value) = given.split_once('=').unwrap_or((given, ""));
            wildcard::matches(option, given)
                || name == option && !["false", "none"].contains(&value)
                || letter.is_some_and(|letter| cluster(given).is_some_and(|letters| letters.contains(letter)))
                || self.takes_abbreviations() && given.len() > 3 && given.starts_with("--") && option.starts_with(given)
        })
    }

    /// For git and gh: the verb and its operands, without the values of the options that come before it.
    pub fn verbs(&self) -> Vec<&'a str> {
        let valued = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "-R", "--repo"];
        let is_value = |operand: &&Operand| operand.after.is_some_and(|option| valued.contains(&option));
        let operands = self.operands.iter().skip_while(is_value);
        operands.filter(|operand| self.program != "gh" || !is_value(operand)).map(|operand| operand.text).collect()
    }

    fn takes_abbreviations(&self) -> bool {
        ["git", "rm", "chmod", "chown"].contains(&self.program)
    }

    /// The program with its verbs and the names of its options. It has none of the values, where secrets would be.
    pub fn summary(&self) -> String {
        let is_verb =
            |word: &str| word.len() < 24 && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b':'));
        let verbs = self.operands.iter().filter(|operand| operand.after.is_none()).map(|operand| operand.text);
        let verbs: Vec<_> = verbs.take_while(|word| is_verb(word) && self.has_verbs()).take(2).collect();
        // Those before the verb, such as git's -C, would read as the verb's own.
        let start = verbs.first().and_then(|verb| self.arguments.iter().position(|word| word == verb)).unwrap_or(0);
        let earlier = self.arguments[..start].iter().filter(|word| self.options.contains(&word.as_str())).count();
        let names = self.options.iter().skip(earlier).filter_map(|option| match option.split('=').next() {
            Some(long) if long.starts_with("--") => Some(long).filter(|long| is_verb(long)),
            _ => option.get(..if option.len() <= 4 { option.len() } else { 2 }),
        });
        [self.program].into_iter().chain(verbs).chain(names.take(4)).collect::<Vec<_>>().join(" ")
    }

    /// Whether its first operand is known to be a subcommand.
    pub fn has_verbs(&self) -> bool {
        wildcard::is_among(WITH_VERBS, self.program)
    }
}

const WITH_VERBS: &str = "git hg svn jj gh glab docker docker-compose podman kubectl helm npm pnpm yarn bun deno cargo go pip \
                          pip3 uv poetry conda gem bundle composer dotnet brew apt apt-get aws gcloud gsutil az terraform tofu \
                          pulumi vercel netlify wrangler firebase fly flyctl heroku systemctl dvc make just pihost";

/// The letters of `-rf`.
pub(crate) fn cluster(option: &str) -> Option<&str> {
    option.strip_prefix('-').filter(|letters| letters.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
