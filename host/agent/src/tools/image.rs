//! Images, made small enough for every provider.

use std::io::Cursor;

use anyhow::{Result, bail};
use base64::Engine;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use pihost_model::Block;

const MAX_SIDE: u32 = 2000;
/// 4.5 MiB once it is base64.
const MAX_BYTES: usize = 3_538_944;
pub(super) const MAX_IMAGE_FILE: u64 = 64 << 20;

/// Judged by content, never by name. BMP's signature is two letters, so its reserved zeros are checked too.
pub(super) fn image_format(start: &[u8]) -> Option<ImageFormat> {
    let format = image::guess_format(start).ok().filter(ImageFormat::reading_enabled)?;
    (format != ImageFormat::Bmp || start.get(6..10) == Some(&[0; 4])).then_some(format)
}

/// `bytes` as an image block, with a note if it was scaled down. `None` if they are not an image.
///
/// It is always decoded: a provider refuses a corrupt image, and with it every later request of the session.
pub fn load_image(bytes: &[u8]) -> Result<Option<(Block, String)>> {
    let Some(format) = image_format(bytes) else { return Ok(None) };
    let block = |bytes: &[u8], format: ImageFormat| Block::Image {
        data: base64::engine::general_purpose::STANDARD.encode(bytes),
        mime_type: format.to_mime_type().into(),
    };
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    if decoder.total_bytes() > 512 << 20 {
        bail!("it would take more than 512 MiB to decode");
    }
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    let is_large = picture.width().max(picture.height()) > MAX_SIDE;
    if !is_large && bytes.len() <= MAX_BYTES && format != ImageFormat::Bmp {
        return Ok(Some((block(bytes, format), String::new())));
    }

    picture.apply_orientation(orientation);
    let mut note = String::new();
    if is_large {
        let (width, height) = (picture.width(), picture.height());
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
        note = format!("[Scaled from {width}x{height} to {}x{}.]", picture.width(), picture.height());
    }
    let mut encoded = Vec::new();
    if format != ImageFormat::Jpeg
        && picture.write_to(Cursor::new(&mut encoded), ImageFormat::Png).is_ok()
        && encoded.len() <= MAX_BYTES
    {
        return Ok(Some((block(&encoded, ImageFormat::Png), note)));
    }
    for quality in [80, 50, 20] {
        encoded.clear();
        picture.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, quality))?;
        if encoded.len() <= MAX_BYTES {
            return Ok(Some((block(&encoded, ImageFormat::Jpeg), note)));
        }
    }
    bail!("it cannot be made smaller than 4.5 MiB")
}
