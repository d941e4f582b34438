//! Long jobs and flows.

mod flows;
mod goals;
mod waiting;

use perennial_testkit::{Harness, Value, eventually};

/// Returns the job's id.
async fn start(home: &Harness, args: &[&str]) -> String {
    home.cli(&[&["jobs", "start"], args].concat()).await.ok().to_owned()
}

async fn show(home: &Harness, id: &str) -> Value {
    home.cli(&["jobs", "show", id, "--json"]).await.json()
}

async fn wait_until(home: &Harness, id: &str, state: &str) -> Value {
    eventually(&format!("the job to be {state}"), async || show(home, id).await["state"] == state).await;
    show(home, id).await
}

/// Watches the job, which must end as done.
async fn result(home: &Harness, id: &str) -> String {
    home.cli(&["jobs", "watch", id]).await.ok().to_owned()
}
