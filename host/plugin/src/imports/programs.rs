//! The `programs` interface.

use std::io;

use pihost_workspace::Process;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::{Result, State, needs};
use crate::bindings::wit::programs::{Host, Launch, Output};
use crate::plugin::{Handle, Outbox, TaskKind};

const CHUNK_BYTES: usize = 64 << 10;

impl Host for State {
    fn run(&mut self, Launch { program, arguments, input }: Launch) -> Result<Handle> {
        let allows = |grant: &&String| {
            let mut words = [&program].into_iter().chain(&arguments);
            grant.split_whitespace().all(|granted| words.next().is_some_and(|word| word == granted))
        };
        // Later arguments may be secrets, so neither the log nor a denial has them.
        let Some(grant) = self.plugin.capabilities().programs.iter().find(allows) else {
            let is_verb =
                |word: &&String| word.len() < 20 && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            let command = arguments.first().filter(is_verb).map_or(program.clone(), |verb| format!("{program} {verb}"));
            return Err(self.deny(&format!("run {command}"), &needs(&format!("programs: [{command:?}]"))));
        };
        self.plugin.log.lock().add("program", &format!("{grant} (with {} arguments in all)", arguments.len()));
        self.spend("programs", input.len())?;

        let cwd = self.agent.workspace.dirs.places.cwd.clone();
        let launch = pihost_workspace::Launch {
            program,
            arguments,
            cwd,
            env: Vec::new(),
            cell: None,
            separate_stderr: true,
            piped_stdin: !input.is_empty(),
            ends_its_group: false,
        };
        Ok(self.plugin.spawn(TaskKind::Awaited, |outbox| async move {
            let running = async { follow(outbox.plugin.agent.start_program(launch).await?, &input, &outbox).await };
            outbox.finish(running.await.map_or_else(|error| Output::Failed(error.to_string()), Output::Exit));
        }))
    }

    fn take_output(&mut self, handle: Handle) -> Option<Output> {
        self.take(handle)
    }
}

async fn follow(
    Process { stdin, stdout, stderr, mut exit }: Process,
    input: &[u8],
    outbox: &Outbox,
) -> io::Result<i32> {
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program is free to stop reading.
            let _ = stdin.write_all(input).await;
        }
    };
    tokio::join!(feed, relay(Some(stdout), Output::Stdout, outbox), relay(stderr, Output::Stderr, outbox));
    exit.wait().await
}

async fn relay(pipe: Option<pipe::Receiver>, wrap: fn(Vec<u8>) -> Output, outbox: &Outbox) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        outbox.send(wrap(chunk[..length].into())).await;
    }
}
