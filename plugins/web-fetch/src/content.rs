//! From a response's bytes to text, by its type and charset.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use mime::Mime;
use pihost_sdk::{Result, bail};

use crate::html;

/// How much of a body is looked at to tell what it is.
const SNIFFED_BYTES: usize = 4096;
const TEXT_FORMATS: [&str; 10] =
    ["json", "ndjson", "jsonl", "xml", "javascript", "typescript", "yaml", "toml", "sh", "markdown"];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Html,
    Text,
    /// The body must show what it is.
    Unstated,
}

pub struct ContentType {
    format: Format,
    charset: Option<&'static Encoding>,
}

impl ContentType {
    /// Refuses a type that is not text, so that it need not be downloaded.
    pub fn parse(header: Option<&str>) -> Result<Self> {
        let Some(media) = header.and_then(|header| header.trim().parse::<Mime>().ok()) else {
            return Ok(Self { format: Format::Unstated, charset: None });
        };
        let syntax = media.suffix().unwrap_or(media.subtype()).as_str().trim_start_matches("x-");
        let format = match media.essence_str() {
            "text/html" | "application/xhtml+xml" => Format::Html,
            // Servers say this of any file whose ending they do not know, source code included.
            "application/octet-stream" => Format::Unstated,
            _ if media.type_() == mime::TEXT || TEXT_FORMATS.contains(&syntax) => Format::Text,
            other => bail!("it is {other}, not text"),
        };
        let charset = media.get_param(mime::CHARSET).and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
        Ok(Self { format, charset })
    }

    /// HTML becomes Markdown, with links resolved against `url`. Other text stays as it is.
    pub async fn read(&self, body: &[u8], url: &str) -> Result<String> {
        let start = String::from_utf8_lossy(&body[..body.len().min(SNIFFED_BYTES)]).to_ascii_lowercase();
        let opening = start.trim_start_matches('\u{feff}').trim_start();
        let looks_like_html = opening.starts_with("<!doctype html") || opening.starts_with("<html");
        let is_html = self.format == Format::Html || (self.format == Format::Unstated && looks_like_html);
        let declared = self.charset.or_else(|| is_html.then(|| html::declared_charset(&start)).flatten());
        // A byte order mark overrides this choice.
        let (text, ..) = declared.unwrap_or_else(|| likely_charset(body)).decode(body);
        if text.bytes().take(SNIFFED_BYTES).any(|byte| byte == 0) {
            bail!("it is binary, not text");
        }
        if is_html { html::to_markdown(&text, url).await } else { Ok(text.into_owned()) }
    }
}

fn likely_charset(body: &[u8]) -> &'static Encoding {
    // A download that was cut short may end inside a character.
    let is_utf8 = str::from_utf8(body).err().is_none_or(|error| error.error_len().is_none());
    if is_utf8 { UTF_8 } else { WINDOWS_1252 }
}
