//! Slow is not dead, and dead is not waited for.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;

use crate::rig::*;
use crate::server::{Response, Step, events};

const TICK: Duration = Duration::from_millis(100);

fn ticking(piece: &str, ticks: usize) -> Response {
    (0..ticks).fold(events([]), |response, _| response.raw(piece).then(Step::Pause(TICK)))
}

fn answering(response: Response) -> Response {
    response.events([delta(json!({ "content": "primary" })), finish("stop")])
}

fn hanging(response: Response) -> Response {
    response.then(Step::Gate(Arc::new(Semaphore::new(0))))
}

/// Who answers, and any notice, when the primary has these clocks and gives this response.
async fn outcome(clocks: &str, response: Response) -> (String, String) {
    let (rig, _a, _b) = Rig::chain(clocks, [response], [say("fallback")]).await;
    let completion = rig.ask().await.unwrap();
    (completion.reply.text, completion.notices.concat())
}

#[tokio::test]
async fn pings_keep_the_idle_clock_from_running_out() {
    assert_eq!(outcome("idle_timeout = 2", answering(ticking(": ping\n\n", 30))).await.0, "primary");
}

#[tokio::test]
async fn pings_for_ever_fail_over() {
    let (_, notice) = outcome("first_token_timeout = 1", answering(ticking(": ping\n\n", 9000))).await;
    assert_eq!(notice, "b/m answered in place of a/m: no output for 1s");
}

#[tokio::test]
async fn silence_after_the_headers_fails_over() {
    let (_, notice) = outcome("idle_timeout = 1", hanging(events([]))).await;
    assert_eq!(notice, "b/m answered in place of a/m: the connection was silent for 1s");
}

#[tokio::test]
async fn reasoning_counts_as_output() {
    let thought = format!("data: {}\n\n", delta(json!({ "reasoning_content": "hm " })));
    assert_eq!(outcome("first_token_timeout = 2", answering(ticking(&thought, 30))).await.0, "primary");
}

#[tokio::test]
async fn a_finished_reply_does_not_wait_for_a_server_that_never_closes() {
    assert_eq!(outcome("", hanging(answering(events([])))).await.0, "primary");
}
