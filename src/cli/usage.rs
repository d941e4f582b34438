//! `perennial usage`.

use anyhow::Result;
use jiff::{Timestamp, ToSpan};
use perennial_protocol::usage::Usage;
use serde_json::json;

use super::{Context, markdown, output};

#[derive(clap::Args)]
pub struct Args {
    /// How many days to cover, today included
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(i32).range(1..=3660))]
    days: i32,
    #[command(flatten)]
    format: output::Format,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let today = Timestamp::now().to_zoned_datetime(cx.config()?.timezone()).date();
    let days = today.checked_sub((args.days - 1).days())?..=today;
    let rows = cx.client().await?.spending(days.clone()).await?;
    if args.format.json {
        let total: Usage = rows.iter().map(|row| row.usage).sum();
        return output::json(
            &json!({ "from": days.start(), "to": days.end(), "total": total, "rows": rows }),
        );
    }
    markdown::print(&perennial_agent::spending::report(&rows, days))
}
