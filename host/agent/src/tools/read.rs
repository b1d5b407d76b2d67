//! The `read` tool.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use pihost_model::Block;
use pihost_workspace::{open_regular, read_regular};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::image::{MAX_IMAGE_FILE, image_format, load_image};
use super::{MAX_BYTES, MAX_LINES, count, locate, seen, visible};
use crate::agent::Agent;
use crate::text::{head, size};
use crate::tool::ToolOutput;

/// A larger file is streamed, and its lines are not counted.
pub(super) const MAX_WHOLE_FILE: u64 = 16 << 20;
const SNIFFED_BYTES: usize = 8192;

#[derive(Deserialize)]
pub(super) struct Arguments {
    path: String,
    offset: Option<f64>,
    limit: Option<f64>,
}

pub(super) fn read(arguments: Arguments, agent: &Agent, cancel: &CancellationToken) -> Result<ToolOutput> {
    let real = visible(&agent.workspace, &locate(&agent.workspace, &arguments.path))?;
    let unreadable = || format!("Could not read {}", arguments.path);
    let file = open_regular(&real).with_context(unreadable)?;
    let length = file.metadata()?.len();
    if length > MAX_WHOLE_FILE {
        return present(&arguments, &real, &mut BufReader::with_capacity(1 << 18, file), Extent::Bytes(length), cancel);
    }
    let bytes = read_regular(&real, MAX_WHOLE_FILE).with_context(unreadable)?;
    let lines = memchr::memchr_iter(b'\n', &bytes).count() + usize::from(!bytes.ends_with(b"\n"));
    let output = present(&arguments, &real, &mut bytes.as_slice(), Extent::Lines(lines), cancel)?;
    Ok(ToolOutput { details: Some(seen::details(&real, &bytes)), ..output })
}

/// How much there is in all.
enum Extent {
    Lines(usize),
    Bytes(u64),
}

fn present(
    arguments: &Arguments,
    real: &Path,
    source: &mut dyn BufRead,
    extent: Extent,
    cancel: &CancellationToken,
) -> Result<ToolOutput> {
    let (name, start) = (&arguments.path, source.fill_buf()?);
    if let Some(format) = image_format(start) {
        let loaded = read_regular(real, MAX_IMAGE_FILE).map_err(Into::into).and_then(|bytes| load_image(&bytes));
        let (image, note) = loaded
            .with_context(|| format!("Could not read the image {name}"))?
            .context("It changed while being read")?;
        let caption = format!("Read image file {name} [{}]\n{note}", format.to_mime_type());
        return Ok(ToolOutput { content: vec![Block::text(caption.trim_end()), image], ..ToolOutput::default() });
    }
    if start.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0) || start.starts_with(b"%PDF-") {
        bail!(
            "{name} is a binary file ({}), so it was not read. Use bash to inspect or convert it.",
            size(real.metadata()?.len())
        );
    }
    if start.starts_with("\u{feff}".as_bytes()) {
        source.consume(3);
    }
    if source.fill_buf()?.is_empty() {
        return Ok(ToolOutput::success("(empty file)"));
    }

    let first = count(arguments.offset, 1);
    for skipped in 1..first {
        if cancel.is_cancelled() {
            return Ok(ToolOutput::aborted());
        }
        source.skip_until(b'\n')?;
        if source.fill_buf()?.is_empty() {
            bail!("Offset {first} is beyond end of file ({skipped} lines total)");
        }
    }
    Ok(ToolOutput::success(page(source, first, count(arguments.limit, usize::MAX), extent)?))
}

/// Whole lines from the start of `source`, and a note on how to get the rest.
fn page(source: &mut dyn BufRead, first: usize, limit: usize, extent: Extent) -> io::Result<String> {
    // A few bytes over, so that a character on the cut is whole and we can tell whether more follows.
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 4).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let (mut end, mut shown) = (0, 0);
    for line in text.split_inclusive('\n').take(limit.min(MAX_LINES)) {
        if end + line.len() > MAX_BYTES {
            break;
        }
        (end, shown) = (end + line.len(), shown + 1);
    }

    let (next, cap) = (first + shown, size(MAX_BYTES as u64));
    let (page, note) = match extent {
        _ if end == text.len() => return Ok(text.into_owned()),
        _ if shown == 0 => {
            let page = head(&text, MAX_BYTES);
            let rest = format!("sed -n '{first}p' FILE | tail -c +{} | head -c {MAX_BYTES}", page.len() + 1);
            (page, format!("Line {first} is longer than {cap}, and only its start is shown. For more, run: {rest}"))
        }
        Extent::Lines(total) if shown == limit => {
            (&text[..end], format!("{} more lines in file. Use offset={next} to continue.", total + 1 - next))
        }
        _ => {
            let whole = match extent {
                Extent::Lines(total) => total.to_string(),
                Extent::Bytes(length) => format!("a {} file", size(length)),
            };
            let cause = if shown < limit.min(MAX_LINES) { format!(" ({cap} limit)") } else { String::new() };
            (
                &text[..end],
                format!("Showing lines {first}-{} of {whole}{cause}. Use offset={next} to continue.", next - 1),
            )
        }
    };
    Ok(format!("{}\n\n[{note}]", page.strip_suffix('\n').unwrap_or(page)))
}
