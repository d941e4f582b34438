//! The check on images from clients. One that a provider refuses would spoil every later request.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::ImageReader;
use perennial_protocol::{
    message::{Content, Image},
    session::Refusal,
};

/// 5 MiB in base64.
const MAX_BYTES: usize = (5 << 20) / 4 * 3;
const MAX_SIDE: u32 = 8000;
const MAX_IN_MESSAGE: usize = 20;

/// The type is taken from the bytes, since clients often name the wrong one.
pub(crate) fn from_data_url(url: &str) -> Result<Image, Refusal> {
    let (_, encoded) =
        url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).ok_or_else(|| {
            Refusal::Invalid("Perennial fetches no image; send it as a data:image/png;base64,… URL".into())
        })?;
    let data = BASE64_STANDARD
        .decode(encoded.split_ascii_whitespace().collect::<String>())
        .map_err(|error| Refusal::Invalid(format!("an image is not in base64: {error}")))?;
    Ok(Image { media_type: inspect(&data)?.into(), data: data.into() })
}

pub(crate) fn check_all(content: &Content) -> Result<(), Refusal> {
    if content.images.len() > MAX_IN_MESSAGE {
        return Err(Refusal::Invalid(format!(
            "a message has over {MAX_IN_MESSAGE} images; send fewer at once"
        )));
    }
    content.images.iter().try_for_each(|image| match inspect(&image.data)? {
        actual if actual == image.media_type => Ok(()),
        actual => Err(Refusal::Invalid(format!("an image has the wrong media_type; it is {actual}"))),
    })
}

/// The media type of an image that is within the limits. Only its header is decoded.
fn inspect(data: &[u8]) -> Result<&'static str, Refusal> {
    if data.len() > MAX_BYTES {
        return Err(Refusal::Invalid("an image is over 3.75 MiB; scale it down".into()));
    }
    let unreadable = |_| Refusal::Invalid("an image cannot be read; send a PNG, JPEG, GIF or WebP".into());
    let format = image::guess_format(data).map_err(unreadable)?;
    let (width, height) =
        ImageReader::with_format(Cursor::new(data), format).into_dimensions().map_err(unreadable)?;
    if width.max(height) > MAX_SIDE {
        return Err(Refusal::Invalid(format!(
            "an image is {width}×{height}; scale it down to {MAX_SIDE} pixels a side"
        )));
    }
    Ok(format.to_mime_type())
}
