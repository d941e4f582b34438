//! Filling a home with conversations, and searching them.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use jiff::Timestamp;
use perennial_config::{Config, Home};
use perennial_gateway::Client;
use perennial_protocol::SessionId;
use perennial_protocol::envelope::{Prompt, Sender};
use perennial_protocol::event::Event;
use perennial_protocol::services::search::{SearchAnswer, SearchQuery};
use perennial_protocol::session::Summary;
use perennial_protocol::store::{self, Entry, Op, Store};
use perennial_supervisor::Supervisor;
use perennial_testkit::Harness;

const SESSIONS_PER_COMMIT: usize = 100;

/// Stores each list of messages as a session, in which message N, counted from 1, is event N.
/// The journals serve only to be searched.
pub async fn fill(harness: &Harness, sessions: &[(String, Vec<String>)]) -> Result<()> {
    harness.run_in("original", "…").await.ok();
    let handle = perennial_store::Handle::new(&Home::at(harness.home()));
    let tree = Supervisor::one_for_one("root").child(handle.child()).start().await?;
    let original = Summary::load(&handle, &"original".parse()?).await?;

    let session = async |(name, messages): &(String, Vec<String>)| {
        let name: SessionId = name.parse()?;
        let stream = name.stream();
        let fence = handle.hold(&stream).await?.fence;
        let record = |(seq, text): (u64, &String)| {
            let (sender, prompt) = (Sender::owner("cli"), Prompt::new(text).into());
            let event = Event::Began { key: seq.to_string(), sender, prompt, steps: 1 };
            Entry { seq, at: Timestamp::now(), event }.encode()
        };
        let summary = store::encode(&Summary { name, ..original.clone() });
        anyhow::Ok([
            Op::Append { stream: stream.clone(), fence, records: (1..).zip(messages).map(record).collect() },
            Op::Describe { stream: stream.clone(), summary, busy: false },
            Op::Release { stream, fence },
        ])
    };
    for chunk in sessions.chunks(SESSIONS_PER_COMMIT) {
        handle
            .commit(try_join_all(chunk.iter().map(&session)).await?.into_iter().flatten().collect())
            .await?;
    }
    tree.stop().await;
    Ok(())
}

/// A connection to the harness's daemon.
pub struct Searcher(Client);

impl Searcher {
    pub async fn connect(harness: &Harness) -> Result<Self> {
        let config = Config::load_with(&Home::at(harness.home()), [("", ""); 0])?;
        Ok(Self(Client::connect(&config).await?.context("no daemon is running")?))
    }

    pub async fn search(&self, text: &str, limit: usize) -> Result<SearchAnswer> {
        let answer = self.0.query(SearchQuery { text: text.into(), limit: Some(limit), agent: None }).await?;
        ensure!(answer.notices.is_empty(), "{}", answer.notices.join("; "));
        Ok(answer)
    }
}
