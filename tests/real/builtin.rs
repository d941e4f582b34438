//! The built-in models, with no key and no server.

use perennial_inference::{EMBEDDING_MODEL, Handle};
use perennial_protocol::model::Embedder;
use perennial_supervisor::Supervisor;

use crate::{downloaded, fresh, perennial, port_task, setting};

const SAVE: &str = "Save the word banana to snack.txt.";

#[tokio::test]
async fn a_first_run_gets_an_answer() {
    let output = perennial(&fresh(), &["run", "--yes", "What is the capital of France?"]).await;
    assert!(output.ok().contains("Paris"));
    assert!(output.stderr.contains("for trying Perennial"));
}

#[tokio::test]
async fn the_model_reads_a_file_to_answer() {
    let harness = fresh();
    let (request, answer) = port_task(&harness);
    assert!(perennial(&harness, &["run", "--yes", request]).await.ok().contains(answer));
}

#[tokio::test]
async fn the_model_writes_a_file_only_with_leave() {
    let harness = fresh();
    downloaded(&harness, perennial_inference::DEFAULT_MODEL).await;

    let unattended = perennial(&harness, &["run", SAVE]).await;
    assert!(unattended.stderr.contains("write_file") && !harness.exists("snack.txt"));

    harness.configure("approvals.mode = 'off'");
    perennial(&harness, &["run", SAVE]).await.ok();
    assert_eq!(harness.read("snack.txt").trim(), "banana");
}

#[tokio::test]
async fn embeddings_rank_a_paraphrase_above_texts_that_share_its_words() {
    let harness = fresh();
    let handle =
        Handle::new(&downloaded(&harness, EMBEDDING_MODEL).await.0).with_worker(setting("PERENNIAL_BINARY"));
    let tree = Supervisor::one_for_one("root").child(handle.child()).start().await.unwrap();
    let texts = [
        "My car will not start in the morning.",
        "The meeting will not start in the morning.",
        "The engine of my vehicle fails to turn over at dawn.",
        "My sister will bake bread in the morning.",
    ];

    let vectors = handle.embed(&texts.map(String::from)).await.unwrap();

    let score = |text: usize| vectors[0].iter().zip(&vectors[text]).map(|(a, b)| a * b).sum::<f32>();
    let scores = [1, 2, 3].map(score);
    println!("{scores:?}");
    assert!(scores[1] > scores[0] && scores[1] > scores[2]);
    assert_eq!(vectors[0].len(), 384);
    tree.stop().await;
}
