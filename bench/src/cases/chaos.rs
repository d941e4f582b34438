//! A tree of sub-agents under seeded faults.

use anyhow::Result;

use crate::{Bench, Row};

pub async fn run(_: &Bench) -> Result<Vec<Row>> {
    Ok(Vec::new())
}
