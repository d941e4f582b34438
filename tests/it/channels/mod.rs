//! Chat channels, through the binary, against a strict mock of the Telegram Bot API.

mod bridge;
mod commands;
mod conformance;
mod mock;
mod scheduled;
mod telegram;

use perennial_testkit::*;

use self::mock::{BOT_TOKEN, Telegram};
use crate::harness;

/// The owner's id, which is also that of their private chat.
const OWNER: i64 = 7;
const STRANGER: i64 = 8;
const GROUP: i64 = -100;

#[derive(Clone, Copy)]
enum Adapter {
    Telegram,
    /// The example bridge, which speaks to the same mock.
    Bridge,
}

impl Adapter {
    fn account(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Bridge => "bridge-demo",
        }
    }

    fn table(self, account: &str, platform: &Telegram, token: &str) -> String {
        let (url, program) =
            (platform.url(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bridge/bridge.py"));
        let connection = match self {
            Self::Telegram => format!("token = '{token}'\napi_url = '{url}'"),
            Self::Bridge => format!(
                "command = ['python3', '{program}']\nenv = {{ BOT_TOKEN = '{token}', API_URL = '{url}' }}"
            ),
        };
        format!("[channels.{account}]\nowners = [{OWNER}]\nstream = false\ndebounce = 0\n{connection}\n")
    }

    /// A home with an account on a fresh platform, and no daemon yet.
    fn home(self, script: impl Into<Script>) -> (Harness, Telegram) {
        let platform = Telegram::start();
        (harness(script).with_config(&self.table(self.account(), &platform, BOT_TOKEN)), platform)
    }

    async fn serve(self, script: impl Into<Script>) -> (Harness, Telegram) {
        let (home, platform) = self.home(script);
        (home.serve().await, platform)
    }
}

/// Answers "re: " and the last word that begins with `#`.
fn echo() -> Script {
    Script::by(|request| {
        say(format!(
            "re: {}",
            request.last_user().split_whitespace().rfind(|it| it.starts_with('#')).unwrap_or("?")
        ))
    })
}

/// Waits for a state, and returns the problem that goes with it.
async fn state(home: &Harness, account: &str, wanted: &str) -> String {
    let mut problem = None;
    eventually(&format!("{account} to be {wanted}"), async || {
        let rows = home.cli(&["channels", "status", "--json"]).await.json();
        let row =
            rows.as_array().unwrap().iter().find(|row| row["account"] == account && row["state"] == wanted);
        problem = row.map(|row| row["problem"].as_str().unwrap_or_default().to_owned());
        problem.is_some()
    })
    .await;
    problem.unwrap()
}
