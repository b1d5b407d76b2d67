//! Runs one simple command, and those that it runs in turn.

use super::inline::is_interpreter;
use super::operands::Arguments;
use super::{Analysis, Input, Printed, STEP, Setting, Word, is_among, size};
use crate::effects::{Command, DoubtKind};

/// Programs that run the rest of their arguments: their names, their options that take a value, and how many operands
/// come before the command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("sudo", "-u -g -h -p -C -D -R -T -U --user --group", 0),
    ("doas pkexec", "-u -C --user", 0),
    ("env", "-u -C -S --unset --chdir --split-string", 0),
    ("command builtin nohup setsid busybox unbuffer chronic shx cross-env bunx pnpx", "", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("stdbuf", "-i -o -e", 0),
    ("caffeinate", "-t -w", 0),
    ("strace ltrace", "-e -o -p -s", 0),
    ("xvfb-run", "-n -s", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("flock", "-w -E --timeout", 1),
    ("taskset chroot chrt", "", 1),
    ("npx", "-p --package", 0),
    ("uvx", "--from --with", 0),
];
/// Programs that do so after a subcommand.
const RUNNERS: &[(&str, &str)] = &[
    ("uv poetry pipenv pipx pdm hatch conda mamba micromamba", "run"),
    ("bundle npm pnpm yarn bun mise", "exec dlx x"),
];
/// Tools that `yarn` and its kin run when given just the name.
const PACKAGE_TOOLS: &str =
    "rimraf shx prisma sequelize typeorm supabase cdk serverless sst wrangler vercel netlify firebase";
const SHELLS: &str = "sh bash zsh dash ksh ash fish";
const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";
const CONTAINER_VALUED: &str =
    "-e -u -w -f -p -v -H --env --env-file --user --workdir --file --project-name --profile --context --name";

impl Analysis<'_> {
    /// Records one simple command and all that it leads to.
    pub(super) fn run(&mut self, words: &[Word], input: &Input) -> Printed {
        let (program, arguments) = words.split_first()?;
        self.afford(STEP + 2 * size(words) + input.text.as_ref().map_or(0, String::len)).then_some(())?;
        let index = self.effects.commands.len();
        let texts = words.iter().map(|word| word.text.clone()).collect();
        self.effects.commands.push(Command { words: texts, input: input.text.clone() });
        let (folder, file) = program.text.rsplit_once('/').unwrap_or(("", &program.text));
        // In `$(npm bin)/tsc` the folder is unknown, but the program is not.
        if !program.known && (folder.is_empty() || file.contains(['$', '`', '(', ')', '{', '}', '*', '?'])) {
            self.doubt(DoubtKind::Program, &program.text, Some(index));
            return None;
        }
        // `npx` takes a version after the name.
        let name = file.split('@').next().unwrap_or_default();
        self.nested(|this| {
            let is_function = this.functions.iter().any(|function| function.name == program.text);
            this.call(&program.text, arguments, input, index);
            if !folder.is_empty() && !is_among("/bin /usr/bin", folder) {
                this.subshell(|this| {
                    this.set_parameters(words);
                    this.follow(program, index);
                });
            }
            this.dispatch(name, arguments, input, index).filter(|_| !is_function)
        })
    }

    fn dispatch(&mut self, name: &str, words: &[Word], input: &Input, index: usize) -> Printed {
        let verb = words.first().map_or("", |word| &word.text);
        match name {
            _ if self.change_state(name, words, input, index) => return Some(String::new()),
            "eval" => self.run_text(&Word::joined(words), index),
            "source" | "." => words.iter().take(1).for_each(|file| self.script_file(file, index)),
            "watch" => self.run_in_subshell(&Word::joined(&Arguments::leading(words, "-n --interval").operands), index),
            "su" | "runuser" | "script" | "nix-shell" => {
                let options = "-c --command --run";
                let arguments = Arguments::parse(words, options);
                self.produce(arguments.operands.first().filter(|_| name == "script"), index);
                arguments.values(options).for_each(|text| self.run_in_subshell(text, index));
            }
            "tmux" if is_among("new new-session new-window neww split-window send-keys send", verb) => {
                let operands = Arguments::leading(&words[1..], "-s -n -t -c -x -y -e").operands;
                let typed: Vec<Word> = operands.into_iter().filter(|word| !word.is("Enter C-m")).collect();
                self.run_in_subshell(&Word::joined(&typed), index);
            }
            "xargs" | "parallel" => self.xargs(words, input),
            "find" => return self.find(words, index),
            "fd" | "fdfind" => self.fd(words, index),
            "git" => return self.subshell(|this| this.git(words, index)),
            "ssh" => self.ssh(words, input, index),
            "docker" | "podman" | "docker-compose" | "kubectl" | "oc" => self.container(name, words, input, index),
            "yarn" | "pnpm" | "bun" if is_among(PACKAGE_TOOLS, verb) => {
                _ = self.subshell(|this| this.run(words, input))
            }
            _ if is_among(SHELLS, name) => self.shell(words, input, index),
            _ if is_interpreter(name) => self.interpreter(name, words, input, index),
            _ if RUNNERS.iter().any(|(names, verbs)| is_among(names, name) && is_among(verbs, verb)) => {
                let command =
                    Arguments::leading(&words[1..], "-n -p --name --with --python --package --env-file").operands;
                self.subshell(|this| this.run(&command, input));
            }
            _ => {
                if let Some(&(_, valued, skipped)) = WRAPPERS.iter().find(|(names, ..)| is_among(names, name)) {
                    return self.wrapped(name, &Arguments::leading(words, valued), skipped, input, index);
                }
                self.program(name, words, input, index);
                return self.printed_by(name, words, input).filter(|text| self.afford(text.len()));
            }
        }
        None
    }

    fn wrapped(&mut self, name: &str, arguments: &Arguments, skipped: usize, input: &Input, index: usize) -> Printed {
        let rest = arguments.operands.get(skipped..).unwrap_or_default();
        let assignments = rest.iter().take_while(|word| word.text == "-" || word.text.contains('=')).count();
        let (assignments, command) = rest.split_at(assignments);
        if is_among("time strace ltrace", name) {
            self.produce(arguments.values("-o --output"), index);
        }
        match (name, command) {
            ("command", _) if arguments.has("-v -V") => self.printed_by("which", command, input),
            ("command" | "builtin", _) => self.run(command, input),
            ("flock", [flag, text, ..]) if flag.text == "-c" => {
                self.run_in_subshell(text, index);
                None
            }
            _ => self.subshell(|this| {
                this.declare(assignments);
                if name == "env" {
                    arguments.values("-C --chdir").for_each(|folder| this.change_folder(Some(folder)));
                    if let Some(text) = arguments.value("-S --split-string") {
                        this.run_text(&Word::joined(&[std::slice::from_ref(text), command].concat()), index);
                        return None;
                    }
                }
                this.run(command, input)
            }),
        }
    }

    fn ssh(&mut self, words: &[Word], input: &Input, index: usize) {
        let after_host = Arguments::leading(words, SSH_VALUED).operands.into_iter().skip(1).collect::<Vec<_>>();
        let command = Arguments::leading(&after_host, SSH_VALUED).operands;
        self.remotely(|this| match command.as_slice() {
            [] => this.shell(&[], input, index),
            _ if input.text.is_some() => {
                let words: Vec<Word> =
                    command.iter().flat_map(|word| word.text.split_whitespace().map(|part| word.with(part))).collect();
                this.run(&words, input);
                this.script(&Word::joined(&command).text);
            }
            _ => _ = this.script(&Word::joined(&command).text),
        });
    }

    /// `exec` runs a command where the data is. What `run` starts in a fresh container is not followed.
    fn container(&mut self, name: &str, words: &[Word], input: &Input, index: usize) {
        let is_compose = name.ends_with("compose") || words.iter().any(|word| word.is("compose"));
        let Some(verb) = words.iter().position(|word| word.is("exec") || is_compose && word.is("run")) else {
            let options = if words.iter().take(2).any(|word| word.is("save export")) { "-o --output" } else { "" };
            let arguments = Arguments::parse(words, options);
            return self.produce_from(
                &arguments.values(options).cloned().collect::<Vec<_>>(),
                words,
                &arguments,
                index,
            );
        };
        let command = match words.iter().position(|word| word.is("--")).filter(|_| is_among("kubectl oc", name)) {
            Some(at) => words[at + 1..].to_vec(),
            None => Arguments::leading(&words[verb + 1..], CONTAINER_VALUED).operands.into_iter().skip(1).collect(),
        };
        self.remotely(|this| _ = this.run(&command, input));
    }

    fn remotely(&mut self, body: impl FnOnce(&mut Self)) {
        self.subshell(|this| {
            this.scope = super::Scope { cwd: None, variables: Default::default(), setting: Setting::Remote };
            body(this);
        });
    }
}
