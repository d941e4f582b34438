//! Files from a chat: a picture goes to the model, and anything else is saved and named to it.

use std::io::{self, Cursor};
use std::path::PathBuf;

use image::{ImageFormat, ImageReader};
use perennial_protocol::id;
use perennial_protocol::message::{Content, Image};
use perennial_protocol::text;

use crate::adapter::{Attachment, Failure};
use crate::backoff;
use crate::line::Line;

/// What every provider accepts: 5 MiB in base64, and so many pixels a side.
const MAX_IMAGE_BYTES: usize = (5 << 20) / 4 * 3;
const MAX_SIDE: u32 = 8000;
const MAX_IMAGES: usize = 20;
const ATTEMPTS: u32 = 3;

/// Adds the file to `content`. If that fails, both the model and the caller are told why.
pub async fn add(line: &Line, attachment: &Attachment, content: &mut Content) -> Result<(), String> {
    let name = text::line(&attachment.name, 100);
    let saved = match download(line, attachment).await {
        Ok(data) => match picture(&data).filter(|_| content.images.len() < MAX_IMAGES) {
            Some(format) => {
                content.images.push(Image { media_type: format.to_mime_type().into(), data: data.into() });
                return Ok(());
            }
            None => save(line, &name, &data).await.map_err(|error| format!("it cannot be saved: {error}")),
        },
        Err(failure) => Err(failure.to_string()),
    };
    content.text += &match &saved {
        Ok(path) => format!("\n[Attached file, saved as {}]", path.display()),
        Err(why) => format!("\n[The attached file {name} could not be fetched: {why}]"),
    };
    saved.map(drop).map_err(|why| format!("{name}: {why}"))
}

async fn download(line: &Line, attachment: &Attachment) -> Result<Vec<u8>, Failure> {
    for failures in 1..ATTEMPTS {
        match line.adapter.download(attachment).await {
            Err(Failure::Down(_) | Failure::Unsure(_)) => tokio::time::sleep(backoff(failures + 1)).await,
            result => return result,
        }
    }
    line.adapter.download(attachment).await
}

/// Only the header is decoded.
fn picture(data: &[u8]) -> Option<ImageFormat> {
    let format = image::guess_format(data).ok().filter(|_| data.len() <= MAX_IMAGE_BYTES)?;
    let (width, height) = ImageReader::with_format(Cursor::new(data), format).into_dimensions().ok()?;
    (width.max(height) <= MAX_SIDE).then_some(format)
}

/// Among the files that tools may read, and that `retention.files` clears.
async fn save(line: &Line, name: &str, data: &[u8]) -> io::Result<PathBuf> {
    let folder = line.env.config().home.state().join("overflow").join(format!("channel-{}", line.name));
    let name = text::tail(name, 50).replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    let path = folder.join(format!("{}-{name}", id::token(8)));
    tokio::fs::create_dir_all(&folder).await?;
    tokio::fs::write(&path, data).await?;
    Ok(path)
}
