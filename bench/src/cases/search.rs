//! Keyword search over many messages, beside SQLite's FTS5 on the same text and queries.
//!
//! The text is made up: 5 to 40 words a message, drawn from 100,000 by Zipf's law. A query is one to four
//! words of some message, without the commonest, and asks for the best ten that have any of them.
//! Perennial is timed through the daemon's socket, and SQLite by the `sqlite3` program's own timer,
//! which may count only whole milliseconds.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use perennial_testkit::{Harness, say};

use crate::transcripts::{self, Searcher};
use crate::{Bench, Row, probe};

const MESSAGES_PER_SESSION: usize = 100;
const VOCABULARY: f64 = 100_000.0;
const COMMONEST: [&str; 24] = [
    "the", "of", "and", "to", "a", "in", "is", "it", "you", "that", "he", "was", "for", "on", "are", "with",
    "as", "i", "his", "they", "be", "at", "this", "have",
];

const IMPORT: &str = "PRAGMA journal_mode = OFF;
CREATE VIRTUAL TABLE messages USING fts5(text, tokenize = 'porter unicode61');
.import messages.txt messages
INSERT INTO messages(messages) VALUES ('optimize');
";

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (count, random) = (bench.size(1_000_000, 5000), &mut Rng::with_seed(1));
    let messages: Vec<_> = (0..count).map(|_| message(random)).collect();
    let queries = std::iter::repeat_with(|| query(&messages[random.usize(..count)], random));
    let queries: Vec<_> = queries.filter(|query| !query.is_empty()).take(bench.size(500, 50)).collect();

    let mut harness = bench.harness([say("…")]);
    harness.write("messages.txt", messages.join("\n") + "\n");
    let sessions = messages.chunks(MESSAGES_PER_SESSION).enumerate();
    let sessions: Vec<_> = sessions.map(|(n, messages)| (format!("chat-{n}"), messages.to_vec())).collect();
    let importing = sqlite(&harness, IMPORT.into());
    tokio::try_join!(transcripts::fill(&harness, &sessions), importing)?;

    harness.start().await;
    let (searcher, began) = (Searcher::connect(&harness).await?, Instant::now());
    searcher.search("first", 10).await?;
    let (indexing, mut ours) = (began.elapsed(), Vec::new());
    for query in &queries {
        let began = Instant::now();
        let hits = searcher.search(query, 10).await?.hits;
        ours.push(began.elapsed());
        let has_a_word = |text: &str| text.split(' ').any(|word| query.split(' ').any(|asked| asked == word));
        ensure!(!hits.is_empty() && hits.iter().all(|hit| has_a_word(&hit.text)), "{query:?} found {hits:?}");
    }
    let memory = probe::memory(harness.daemon().pid())?;
    let theirs = time_fts5(&harness, &queries).await?;

    let name = |what: &str| format!("{count} messages: {what}");
    Ok(vec![
        Row::new(name("building the index"), indexing.as_secs_f64(), "s"),
        Row::millis(name("search, median"), probe::median(ours.clone())),
        Row::millis(name("search, p99"), p99(ours)).under(20.0),
        Row::millis(name("SQLite FTS5, median"), probe::median(theirs.clone())),
        Row::millis(name("SQLite FTS5, p99"), p99(theirs)),
        Row::new(name("memory after the build and the searches"), memory, "MB"),
    ])
}

fn message(random: &mut Rng) -> String {
    let length = random.usize(5..=40);
    (0..length).map(|_| word(VOCABULARY.powf(random.f64()) as usize - 1)).collect::<Vec<_>>().join(" ")
}

/// Syllables that no stemmer shortens.
fn word(rank: usize) -> String {
    if let Some(common) = COMMONEST.get(rank) {
        return (*common).into();
    }
    let digits = std::iter::successors(Some(rank), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let syllables = digits.flat_map(|rest| [b"bdfghjkmprvz"[rest % 12], b"aou"[rest % 36 / 12]]);
    syllables.chain([b'k']).map(char::from).collect()
}

fn query(message: &str, random: &mut Rng) -> String {
    let mut words: Vec<_> = message.split(' ').filter(|word| !COMMONEST.contains(word)).collect();
    random.shuffle(&mut words);
    words.truncate(random.usize(1..=4));
    words.join(" ")
}

async fn time_fts5(harness: &Harness, queries: &[String]) -> Result<Vec<Duration>> {
    let select = |query: &String| {
        let any = query.replace(' ', " OR ");
        format!("SELECT text FROM messages WHERE messages MATCH '{any}' ORDER BY rank LIMIT 10;\n")
    };
    let setup = "PRAGMA mmap_size = 2000000000;\n.timer on\n".to_owned();
    let output = sqlite(harness, [setup].into_iter().chain(queries.iter().map(select)).collect()).await?;
    let times = output.lines().filter_map(|line| line.strip_prefix("Run Time: real ")?.split(' ').next());
    let times = times.map(|time| Ok(Duration::from_secs_f64(time.parse()?))).collect::<Result<Vec<_>>>()?;
    ensure!(
        times.len() == queries.len() && output.lines().count() > 2 * times.len(),
        "sqlite3 found too little"
    );
    Ok(times)
}

async fn sqlite(harness: &Harness, script: String) -> Result<String> {
    harness.write("script.sql", script);
    let mut command = harness.program("sqlite3", &["-bail", "messages.db"]).into_inner();
    let output = command.stdin(std::fs::File::open(harness.path("script.sql"))?).output().await;
    let output = output.context("cannot run sqlite3; install it")?;
    ensure!(output.status.success(), "sqlite3 failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn p99(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[(times.len() * 99).div_ceil(100) - 1]
}
