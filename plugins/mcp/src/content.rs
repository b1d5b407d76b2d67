//! What a server sends, as the model gets it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pihost_sdk::tools::{self, Image, Output};
use pihost_sdk::{Context, Result, Value, bail, json};

use crate::head;

const MAX_TEXT_BYTES: usize = 20 << 10;
const MAX_IMAGES: usize = 8;
/// Each becomes a file.
const MAX_ATTACHMENTS: usize = 32;
const IMAGE_TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"];

#[derive(Default)]
pub struct Gathered {
    texts: Vec<String>,
    images: Vec<Image>,
    attachments: usize,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn of_result(result: &Value, server: &str) -> Result<Output> {
    let mut gathered = Gathered::default();
    for block in items(&result["content"]) {
        match text(&block["type"]) {
            "text" => gathered.add_text(text(&block["text"])),
            "image" | "audio" => gathered.add_binary(text(&block["data"]), text(&block["mimeType"])),
            "resource" => gathered.add_resource(&block["resource"]),
            "resource_link" => gathered.add_text(format!(
                "[Resource {}: {}. read_mcp_resource reads it, from the server {server}.]",
                text(&block["uri"]),
                block["description"].as_str().unwrap_or(text(&block["name"])),
            )),
            _ => gathered.add_text(block.to_string()),
        }
    }
    // A server is meant to say the same in text, but not every one does.
    if gathered.texts.is_empty() && !result["structuredContent"].is_null() {
        gathered.add_text(result["structuredContent"].to_string());
    }
    Ok(Output { is_error: result["isError"] == true, ..gathered.finish()? })
}

impl Gathered {
    pub fn add_text(&mut self, text: impl Into<String>) {
        self.texts.push(text.into());
    }

    pub fn add_resource(&mut self, resource: &Value) {
        match resource["blob"].as_str() {
            Some(blob) => self.add_binary(blob, resource["mimeType"].as_str().unwrap_or("application/octet-stream")),
            None => self.add_text(text(&resource["text"])),
        }
    }

    fn add_binary(&mut self, data: &str, mime_type: &str) {
        if IMAGE_TYPES.contains(&mime_type) && self.images.len() < MAX_IMAGES {
            return self.images.push(Image { data: data.into(), mime_type: mime_type.into() });
        }
        let kind = head(mime_type, 100);
        let note = STANDARD.decode(data).context("it is not Base64").and_then(|bytes| match String::from_utf8(bytes) {
            Ok(text) if kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml") => Ok(text),
            other => self.attach(&other.map_or_else(|error| error.into_bytes(), String::into_bytes), kind),
        });
        self.add_text(note.unwrap_or_else(|error| format!("[Left out some {kind}: {error}]")));
    }

    fn attach(&mut self, bytes: &[u8], kind: &str) -> Result<String> {
        self.attachments += 1;
        if self.attachments > MAX_ATTACHMENTS {
            bail!("the result has too many files");
        }
        let is_plain = |subtype: &&str| {
            (1..=4).contains(&subtype.len()) && subtype.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let path = tools::save_output(bytes, kind.rsplit('/').next().filter(is_plain).unwrap_or("bin"))?;
        Ok(format!("[Saved {} bytes of {kind} to {path}]", bytes.len()))
    }

    /// Long text loses its middle, and is saved whole.
    pub fn finish(self) -> Result<Output> {
        let whole = self.texts.join("\n");
        let output = |text: String| Output { images: self.images, ..Output::text(text) };
        let Some((start, end)) = ends(&whole) else {
            return Ok(output(if whole.trim().is_empty() { "(no text)".into() } else { whole }));
        };
        let (saved, cut) = (tools::save_output(&whole, "txt"), whole.len() - start.len() - end.len());
        let rest = saved
            .as_ref()
            .map_or_else(|error| format!("It could not be saved: {error}"), |path| format!("Full output: {path}"));
        output(format!("{start}\n\n[{cut} bytes are left out here. {rest}]\n\n{end}"))
            .with_details(&json!({"fullOutputPath": saved.ok()}))
    }
}

/// `None` if all of it fits.
fn ends(text: &str) -> Option<(&str, &str)> {
    let half = MAX_TEXT_BYTES / 2;
    (text.len() > MAX_TEXT_BYTES).then(|| (head(text, half), &text[text.ceil_char_boundary(text.len() - half)..]))
}

pub fn progress(update: &Value) -> String {
    let done = update["progress"].as_f64().unwrap_or_default();
    let count = update["total"].as_f64().map_or(done.to_string(), |total| format!("{done}/{total}"));
    format!("{count} {}", text(&update["message"])).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_splits_a_character() {
        for padding in ["", "a", "ab"] {
            let text = format!("{padding}{}{padding}", "語".repeat(10_000));
            let (start, end) = ends(&text).unwrap();
            assert!(start.ends_with('語') && end.starts_with('語'));
            assert!((MAX_TEXT_BYTES - 4..=MAX_TEXT_BYTES).contains(&(start.len() + end.len())));
        }
        assert_eq!(ends(&"a".repeat(MAX_TEXT_BYTES)), None);
    }
}
