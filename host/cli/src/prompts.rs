//! The text that the command line gives to the model: prompts and attached files.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pihost_agent::load_image;
use pihost_tui::Prompt;
use pihost_workspace::{Places, read_regular};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::args::Args;
use crate::stdio::complain;

const MAX_INPUT_BYTES: u64 = 64 << 20;
const STDIN_PATIENCE: Duration = Duration::from_secs(1);

/// The first prompt is standard input, then the attached files, then the first message.
pub fn gather(args: &Args, places: &Places) -> Result<Vec<Prompt>> {
    let (files, messages): (Vec<_>, Vec<_>) =
        args.words.iter().partition(|word| word.starts_with('@') && word.len() > 1 && !word.contains('\n'));
    let (mut parts, mut images) = (vec![if args.serve { String::new() } else { piped_text()? }], Vec::new());
    for name in files.iter().map(|word| &word[1..]) {
        let path = places.absolute(name);
        let unreadable = || format!("cannot attach {}", path.display());
        let bytes = read_regular(&path, MAX_INPUT_BYTES).with_context(unreadable)?;
        let body = match load_image(&bytes).with_context(unreadable)? {
            Some((image, note)) => {
                images.push(image);
                note
            }
            None if bytes.is_empty() => continue,
            None => format!("\n{}\n", as_text(&bytes).with_context(unreadable)?),
        };
        parts.push(format!("<file name=\"{}\">{body}</file>", path.display()));
    }
    parts.extend(messages.first().map(|first| first.to_string()));
    parts.retain(|part| !part.is_empty());
    let first = (!parts.is_empty()).then(|| Prompt { text: parts.join("\n"), images });
    Ok(first
        .into_iter()
        .chain(messages.iter().skip(1).map(|text| Prompt { text: text.to_string(), images: Vec::new() }))
        .collect())
}

fn as_text(bytes: &[u8]) -> Result<String> {
    ensure!(!bytes.contains(&0), "it is neither text nor an image");
    Ok(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into())
}

fn piped_text() -> Result<String> {
    let (stdin, mut bytes, mut has_said) = (io::stdin(), Vec::new(), false);
    let mut chunk = vec![0; 64 << 10];
    while !stdin.is_terminal() {
        if !has_said
            && poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::try_from(STDIN_PATIENCE)?)) == Ok(0)
        {
            complain("waiting for standard input (stdin) to close. If there is none to send, add </dev/null.");
            has_said = true;
        }
        match stdin.lock().read(&mut chunk).context("cannot read standard input")? {
            0 => break,
            length => bytes.extend_from_slice(&chunk[..length]),
        }
        ensure!(
            bytes.len() as u64 <= MAX_INPUT_BYTES,
            "standard input is larger than 64 MiB. Put it in a file, and name that in the prompt."
        );
    }
    Ok(as_text(&bytes).context("cannot use standard input")?.trim().into())
}
