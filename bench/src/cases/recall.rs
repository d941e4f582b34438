//! Recall at 5 on LoCoMo (Maharana et al., 2024; CC BY-NC 4.0), for keywords and for hybrid search.
//!
//! Each conversation gets a home of its own. A message is its speaker's name, its text and its picture's
//! caption. A question scores the share of its evidence that is among the first five hits. The adversarial
//! questions, which have no answer, are left out.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use perennial_protocol::services::search::SearchSource;
use perennial_testkit::{Harness, Value, say};

use crate::transcripts::{self, Searcher};
use crate::{Bench, Row};

const ADVERSARIAL: u64 = 5;
/// The weights of ranking were chosen on this many conversations, the first.
const TUNED_ON: usize = 5;

struct Question {
    text: String,
    /// Such as `D3:14`, for message 14 of session 3.
    evidence: BTreeSet<String>,
}

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let Some(path) = &bench.locomo else {
        eprintln!("recall is not measured: name LoCoMo's locomo10.json with --locomo");
        return Ok(Vec::new());
    };
    let data = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let samples: Vec<Value> = serde_json::from_slice(&data).context("this is not LoCoMo's locomo10.json")?;
    let models = bench.models.as_ref().map(std::path::absolute).transpose()?;

    let (mut keywords, mut hybrid) = (Vec::new(), Vec::new());
    for sample in samples.iter().take(bench.size(usize::MAX, 1)) {
        let (sessions, questions) = read(sample, bench.size(usize::MAX, 1));
        ensure!(!questions.is_empty(), "a conversation has no questions; is this LoCoMo's locomo10.json?");
        let mut harness = bench.harness([say("…")]);
        transcripts::fill(&harness, &sessions).await?;
        keywords.push(measure(&mut harness, &questions).await?);
        if let Some(models) = &models {
            harness.configure(&format!("search.embeddings.model = 'builtin'\nbuiltin.folder = {models:?}"));
            hybrid.push(measure(&mut harness, &questions).await?);
        }
    }
    if models.is_none() {
        eprintln!("hybrid recall is not measured: name the folder that holds MiniLM with --models");
    }

    let mut rows = Vec::new();
    for (mode, scores) in [("keywords", keywords), ("hybrid", hybrid)] {
        for (part, skipped) in [("questions", 0), ("held-out questions", TUNED_ON)] {
            let scores: Vec<_> = scores.iter().skip(skipped).flatten().copied().collect();
            let name = format!("LoCoMo recall at 5, {mode}, {} {part}", scores.len());
            let mean = scores.iter().sum::<f64>() / scores.len() as f64;
            rows.extend((!scores.is_empty()).then(|| Row::new(name, 100.0 * mean, "%")));
        }
    }
    Ok(rows)
}

/// The first `most` sessions, and the questions that have evidence in them.
fn read(sample: &Value, most: usize) -> (Vec<(String, Vec<String>)>, Vec<Question>) {
    let sessions = (1..).map_while(|n| Some((n, sample["conversation"][format!("session_{n}")].as_array()?)));
    let sessions: Vec<_> = sessions.take(most).collect();
    let known: BTreeSet<_> =
        sessions.iter().flat_map(|(_, messages)| *messages).map(|message| text(&message["dia_id"])).collect();

    let asked = list(&sample["qa"]).filter(|question| question["category"] != ADVERSARIAL);
    let questions = asked.map(|question| {
        let ids = list(&question["evidence"]).flat_map(|ids| text(ids).split([' ', ';', ',']));
        let evidence = ids.filter(|id| known.contains(id)).map(String::from).collect();
        Question { text: text(&question["question"]).into(), evidence }
    });
    let message = |said: &Value| {
        format!("{}: {} {}", text(&said["speaker"]), text(&said["text"]), text(&said["blip_caption"]))
    };
    let sessions =
        sessions.iter().map(|(n, messages)| (format!("D{n}"), messages.iter().map(message).collect()));
    (sessions.collect(), questions.filter(|question| !question.evidence.is_empty()).collect())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

async fn measure(harness: &mut Harness, questions: &[Question]) -> Result<Vec<f64>> {
    harness.start().await;
    let searcher = Searcher::connect(harness).await?;
    while searcher.search("ready", 5).await?.unembedded > 0 {}
    let mut scores = Vec::new();
    for Question { text, evidence } in questions {
        let hits = searcher.search(text, 5).await?.hits.into_iter();
        let found = hits.filter_map(|hit| match hit.source {
            SearchSource::Session { session, seq, .. } => Some(format!("{session}:{seq}")),
            SearchSource::Note { .. } => None,
        });
        scores.push(evidence.intersection(&found.collect()).count() as f64 / evidence.len() as f64);
    }
    harness.stop().await.ok();
    Ok(scores)
}
