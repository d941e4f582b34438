//! Search over many messages.

use anyhow::Result;

use crate::{Bench, Row};

pub async fn run(_: &Bench) -> Result<Vec<Row>> {
    Ok(Vec::new())
}
