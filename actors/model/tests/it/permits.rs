//! The cap on calls in flight.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use perennial_protocol::model::{Priority, Request};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::rig::*;
use crate::server::{Response, Server, Step, events};

async fn capped(script: Vec<Response>) -> (Rig, Server) {
    let server = Server::playing(script).await;
    (Rig::new(&format!("model = 'a/m'\nlimits.model_calls = 1\n{}", table("a", &server, ""))).await, server)
}

fn gated(gate: &Arc<Semaphore>) -> Response {
    events([])
        .then(Step::Gate(gate.clone()))
        .events([delta(serde_json::json!({ "content": "." })), finish("stop")])
}

async fn first_request(server: &Server) {
    while server.seen().is_empty() {
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn people_go_first_and_trees_take_turns() {
    let gate = Arc::new(Semaphore::new(0));
    let (rig, server) = capped(vec![gated(&gate); 6]).await;
    let asks = ["busy", "busy", "busy", "quiet", "quiet", "person"].map(|root| {
        let priority = if root == "person" { Priority::Person } else { Priority::Background };
        rig.send(Request { root: root.parse().unwrap(), priority, ..request([user(root)]) })
    });
    // On one thread, all have joined the queue by the time that the first has reached the server.
    join(join_all(asks), async {
        first_request(&server).await;
        gate.add_permits(6);
    })
    .await;
    let order: Vec<_> =
        server.seen().iter().map(|seen| seen.json["messages"][1]["content"].clone()).collect();
    assert_eq!(order, ["busy", "person", "busy", "quiet", "busy", "quiet"]);
}

#[tokio::test]
async fn calls_that_are_stopped_give_up_their_places() {
    let (rig, server) = capped(vec![gated(&Arc::new(Semaphore::new(0))), say("fine")]).await;
    tokio::select! {
        _ = join(rig.ask(), rig.ask()) => panic!("the gate is shut"),
        () = first_request(&server) => {}
    }
    assert_eq!(timeout(Duration::from_secs(60), rig.ask()).await.unwrap().unwrap().reply.text, "fine");
}

#[tokio::test]
async fn a_call_that_waits_to_retry_holds_no_place() {
    let (rig, server) = capped(vec![refusal(429, "Wait").header("retry-after", "50"), say("fine")]).await;
    let other = async {
        first_request(&server).await;
        rig.send(named("a/other", [user("hi")])).await
    };
    tokio::select! {
        _ = rig.ask() => panic!("it did not wait"),
        answer = other => assert_eq!(answer.unwrap().reply.text, "fine"),
    }
}
