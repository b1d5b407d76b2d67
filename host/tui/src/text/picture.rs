//! Inline images. A picture is cut into rows, so it scrolls and is clipped like any text.

use std::fmt::Write;
use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{DynamicImage, ImageFormat};

use super::{Role, Row, Span};

/// The usual cell, in pixels. It decides how much detail is sent.
const CELL: (u32, u32) = (10, 20);
/// Kitty's marks for a placeholder's row or column, from zero. Their number is the greatest height.
const MARKS: &str = "\u{305}\u{30d}\u{30e}\u{310}\u{312}\u{33d}\u{33e}\u{33f}\u{346}\u{34a}\u{34b}\u{34c}\u{350}\u{351}\u{352}\u{357}\
                     \u{35b}\u{363}\u{364}\u{365}";
const PLACEHOLDER: &str = "\u{10eeee}";

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Kitty,
    Iterm,
}

pub struct Strip {
    /// What the terminal must have been sent once before it can show any row of the picture, and its id.
    pub upload: Option<(u32, Arc<str>)>,
    /// Draws the row, and leaves the cursor after it.
    pub sequence: String,
}

fn as_png(picture: &DynamicImage) -> Option<String> {
    let mut bytes = Vec::new();
    picture.write_to(Cursor::new(&mut bytes), ImageFormat::Png).ok()?;
    Some(STANDARD.encode(bytes))
}

/// `data` is base64. It is decoded and encoded again, so nothing of it reaches the terminal as it came.
pub fn rows(data: &str, protocol: Protocol, most_columns: usize) -> Option<Vec<Row>> {
    static IDS: AtomicU32 = AtomicU32::new(0);
    let picture = image::load_from_memory(&STANDARD.decode(data).ok()?).ok()?;
    let (widest, tallest) = (most_columns.max(1) as u32 * CELL.0, MARKS.chars().count() as u32 * CELL.1);
    let picture = picture.thumbnail(widest.min(picture.width()), tallest.min(picture.height()));
    let (columns, height) = (picture.width().div_ceil(CELL.0), picture.height().div_ceil(CELL.1));
    let strips: Vec<Strip> = match protocol {
        Protocol::Kitty => {
            // The id travels as a 24-bit colour. Other programs' pictures may still be in the scrollback.
            let id = (std::process::id() << 12).wrapping_add(IDS.fetch_add(1, Ordering::Relaxed)) % 0xff_ffff + 1;
            let ([_, red, green, blue], png, mut upload) = (id.to_be_bytes(), as_png(&picture)?, String::new());
            for start in (0..png.len()).step_by(4096) {
                let keys =
                    if start == 0 { format!("a=T,U=1,f=100,i={id},c={columns},r={height},") } else { String::new() };
                let end = png.len().min(start + 4096);
                write!(upload, "\x1b_G{keys}q=2,m={};{}\x1b\\", u8::from(end < png.len()), &png[start..end]).ok()?;
            }
            let (upload, rest) = (Arc::<str>::from(upload), PLACEHOLDER.repeat(columns as usize - 1));
            let strip = |mark| Strip {
                upload: Some((id, upload.clone())),
                sequence: format!("\x1b[38;2;{red};{green};{blue}m{PLACEHOLDER}{mark}\u{305}{rest}"),
            };
            MARKS.chars().take(height as usize).map(strip).collect()
        }
        Protocol::Iterm => {
            let strip = |row: u32| {
                let [top, bottom] = [row, row + 1].map(|edge| edge * picture.height() / height);
                let png = as_png(&picture.crop_imm(0, top, picture.width(), bottom - top))?;
                let sequence =
                    format!("\x1b]1337;File=inline=1;width={columns};height=1;preserveAspectRatio=0:{png}\x07");
                Some(Strip { upload: None, sequence })
            };
            (0..height).map(strip).collect::<Option<_>>()?
        }
    };
    Some(
        strips
            .into_iter()
            .map(|strip| Span::blank(columns as usize).playing(Role::Picture(strip.into())).into())
            .collect(),
    )
}
