//! Programs, run without a shell. Needs `programs` with an entry that the program and its leading arguments match.

use crate::events::Operation;
use crate::raw::programs as host;
use crate::{Result, bail};

/// A program to run in the project's folder.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `output` or `spawn` is called"]
pub struct Program(host::Launch);

impl Program {
    /// A name to find on PATH, or a path.
    pub fn new(program: impl Into<String>) -> Self {
        Self(host::Launch { program: program.into(), arguments: Vec::new(), input: Vec::new() })
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl Into<String>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets its standard input, which is closed afterwards.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self(host::Launch { input: input.into(), ..self.0 })
    }

    /// Starts it, to read its output as it comes.
    pub fn spawn(self) -> Result<Process> {
        let is_last = |output: &host::Output| matches!(output, host::Output::Exit(_) | host::Output::Failed(_));
        Ok(Process(Operation::new(host::run(&self.0)?, host::take_output, is_last)))
    }

    /// Runs it to its end. An exit code other than 0 is not an error.
    pub async fn output(self) -> Result<Output> {
        let mut process = self.spawn()?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        loop {
            match process.next().await? {
                Event::Stdout(bytes) => stdout.extend(bytes),
                Event::Stderr(bytes) => stderr.extend(bytes),
                Event::Exit(code) => {
                    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                    return Ok(Output { code, stdout, stderr });
                }
            }
        }
    }
}

/// What a finished program wrote, with anything that is not UTF-8 replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// A signal reads as 128 plus its number.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

/// News from a running program. Output may be cut anywhere, even inside a character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Some standard output.
    Stdout(Vec<u8>),
    /// Some standard error.
    Stderr(Vec<u8>),
    /// The last event. A signal reads as 128 plus its number.
    Exit(i32),
}

/// A running program. Dropping it kills its process group.
pub struct Process(Operation<host::Output>);

impl Process {
    /// The next event. It is an error if the program could not start, or after [`Event::Exit`].
    pub async fn next(&mut self) -> Result<Event> {
        match self.0.next().await {
            Some(host::Output::Stdout(bytes)) => Ok(Event::Stdout(bytes)),
            Some(host::Output::Stderr(bytes)) => Ok(Event::Stderr(bytes)),
            Some(host::Output::Exit(code)) => Ok(Event::Exit(code)),
            Some(host::Output::Failed(reason)) => Err(reason.into()),
            None => bail!("the program has already ended"),
        }
    }
}
