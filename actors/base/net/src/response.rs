//! Reading a body of unknown size.

use crate::{NetError, describe};

/// Reads a whole body, but gives up as soon as it is known to be over `limit` bytes.
pub async fn read_capped(mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>, NetError> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(NetError::TooLarge { limit });
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| NetError::Read(describe(&error)))? {
        if chunk.len() > limit - body.len() {
            return Err(NetError::TooLarge { limit });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
