//! Routing and access, as a chat channel sees them.

mod pairing;
mod rights;
mod routing;

use perennial_gateway::Client;
use perennial_protocol::command::Said;
use perennial_protocol::event::Outcome;
use perennial_protocol::services::access::{AccessAnswer, AccessQuery, ChatAddress, ChatMessage, ChatSender};
use perennial_protocol::session::Refusal;
use perennial_protocol::{SessionId, id};
use perennial_testkit::{Harness, Role, Script, in_time, say};

use crate::connect;

/// Someone in a chat.
#[derive(Clone)]
struct Talker {
    client: Client,
    chat: ChatAddress,
    from: ChatSender,
}

impl Talker {
    /// In their direct chat. `identity` is `channel:id`.
    async fn new(daemon: &Harness, identity: &str) -> Self {
        let (channel, id) = identity.split_once(':').unwrap();
        Self {
            client: connect(daemon).await,
            chat: ChatAddress { channel: channel.into(), id: format!("with-{id}"), ..ChatAddress::default() },
            from: ChatSender { id: id.into(), name: id.to_uppercase(), owner: false },
        }
    }

    async fn owner(daemon: &Harness, identity: &str) -> Self {
        let mut owner = Self::new(daemon, identity).await;
        owner.from.owner = true;
        owner
    }

    async fn with_role(daemon: &Harness, identity: &str, role: &str) -> Self {
        pair(daemon, &["approve", identity, "--role", role]).await;
        Self::new(daemon, identity).await
    }

    fn in_group(&self, id: &str) -> Self {
        Self { chat: ChatAddress { id: id.into(), group: true, ..self.chat.clone() }, ..self.clone() }
    }

    fn in_thread(&self, id: &str) -> Self {
        Self { chat: ChatAddress { thread: Some(id.into()), ..self.chat.clone() }, ..self.clone() }
    }

    fn message(&self, key: &str, text: &str) -> ChatMessage {
        let (chat, from) = (self.chat.clone(), self.from.clone());
        ChatMessage { chat, from, key: key.into(), content: text.into(), reply_to: None }
    }

    async fn deliver(&self, message: ChatMessage) -> Result<AccessAnswer, Refusal> {
        in_time("the message to be routed", self.client.query(AccessQuery::Message(message.into()))).await
    }

    async fn write(&self, text: &str) -> Result<AccessAnswer, Refusal> {
        self.deliver(self.message(&id::token(10), text)).await
    }

    async fn send_keyed(&self, key: &str, text: &str) -> (SessionId, Said) {
        match self.deliver(self.message(key, text)).await.unwrap() {
            AccessAnswer::Routed { session, said } => (session, said),
            other => panic!("{text:?} was not routed: {other:?}"),
        }
    }

    async fn send(&self, text: &str) -> (SessionId, Said) {
        self.send_keyed(&id::token(10), text).await
    }

    async fn outcome(&self, (session, said): &(SessionId, Said)) -> Outcome {
        in_time("the turn", self.client.outcome(session, said.turn.as_ref().unwrap())).await.unwrap()
    }

    /// The turn's text, or the command's.
    async fn ask(&self, text: &str) -> String {
        let sent = self.send(text).await;
        if sent.1.turn.is_some() { self.outcome(&sent).await.text } else { sent.1.text }
    }

    async fn code(&self) -> String {
        match self.write("hello").await.unwrap() {
            AccessAnswer::Pairing { code, text } if text.contains(&code) => code,
            other => panic!("no code in {other:?}"),
        }
    }

    async fn is_ignored(&self) -> bool {
        self.write("hello").await.unwrap() == AccessAnswer::Ignored
    }

    /// The chat's session, for someone who knows only its address.
    async fn session(&self) -> Option<SessionId> {
        match self.client.query(AccessQuery::Session { chat: self.chat.clone(), from: None }).await.unwrap() {
            AccessAnswer::Session(session) => session,
            other => panic!("no session in {other:?}"),
        }
    }
}

async fn pair(home: &Harness, args: &[&str]) -> String {
    home.cli(&[&["pair"], args].concat()).await.ok().into()
}

async fn notices(client: &Client) -> Vec<String> {
    client.status().await.unwrap().notices.into_iter().map(|notice| notice.text).collect()
}

/// Answers with all that has been said in the session: `one | two`.
fn recite() -> Script {
    Script::by(|request| {
        let said =
            request.texts(Role::User).into_iter().map(|text| text.split("\n\n[Context: ").next().unwrap());
        say(said.collect::<Vec<_>>().join(" | "))
    })
}
