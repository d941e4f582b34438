//! `perennial sessions search`.

use anyhow::Result;
use perennial_protocol::services::search::{SearchHit, SearchQuery};

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    /// Any text; put `--` before one that begins with a dash
    #[arg(required = true, value_name = "QUERY")]
    words: Vec<String>,
    /// Show at most this many passages [default: 10]
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
    #[command(flatten)]
    format: output::Format,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let zone = cx.config()?.timezone();
    let query = SearchQuery { text: args.words.join(" "), limit: args.limit, agent: None };
    let answer = cx.client().await?.query(query).await?;
    answer.caveats().for_each(output::warn);
    if answer.hits.is_empty() && !args.format.json {
        output::note("Nothing was found.");
        return Ok(());
    }
    let describe = |hit: &SearchHit| format!("{}\n  {}", hit.heading(&zone), hit.text.replace('\n', "\n  "));
    args.format.print(&answer.hits, |hits| hits.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}
