//! Which session a conversation is in, and which one each message went to.
//!
//! A conversation's stream, `route/…`, ends with its present session. A chat's stream, `chat/…`, has an
//! event for each message, under the message's key. Neither is ever folded, or kept in memory.

use std::hash::{BuildHasher, RandomState};

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use perennial_env::Env;
use perennial_protocol::{
    SessionId, StreamId,
    command::Said,
    envelope::Sender,
    session::{Activity, Refusal, Summary},
    store::Entry,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    address::{Chat, digest},
    write::{self, Attempts, Batch},
};

/// One agent's talk with a group, in a thread, or with one person.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    stream: StreamId,
    agent: String,
}

impl Conversation {
    /// A direct chat names its person, so that it starts afresh if it becomes another's.
    pub fn new(agent: String, person: Option<&str>, chat: &str, thread: Option<&str>) -> Self {
        let name = digest(&[&agent, person.unwrap_or_default(), chat, thread.unwrap_or_default()]);
        Self { stream: StreamId::new(format!("route/{name}")), agent }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Route {
    session: SessionId,
    /// Someone asked for it by name, so it may be another agent's, or another person's.
    is_named: bool,
}

/// What became of a message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delivery {
    conversation: Conversation,
    pub session: SessionId,
    /// Nothing, where the session keeps the one that it has.
    pub agent: Option<String>,
    /// What the command said that moved the conversation to this session.
    said: Option<Said>,
}

pub struct Routes {
    env: Env,
    /// Spare the messages of one chat from overtaking each other's commits.
    lanes: [Mutex<()>; 64],
    hasher: RandomState,
}

impl Routes {
    pub fn new(env: &Env) -> Self {
        Self {
            env: env.clone(),
            lanes: std::array::from_fn(|_| Mutex::default()),
            hasher: RandomState::new(),
        }
    }

    /// Fixes for ever where the message with this key goes.
    pub async fn assign(
        &self,
        chat: &Chat,
        conversation: &Conversation,
        sender: &Sender,
        key: &str,
    ) -> Result<Delivery, Refusal> {
        let (store, stream) = (&*self.env.store, stream_of(chat));
        let (_lane, mut attempts) = (self.lane(&stream).lock().await, Attempts::default());
        loop {
            let head = write::head(store, &stream).await?;
            if let Some(delivery) = write::recall(store, &stream, key).await? {
                return Ok(delivery);
            }
            let mut batch = Batch::default();
            let (session, keeps_agent) = self.resolve(chat, conversation, Some(sender), &mut batch).await?;
            let agent = (!keeps_agent).then(|| conversation.agent.clone());
            let delivery = Delivery { conversation: conversation.clone(), session, agent, said: None };
            batch.append(&stream, head, Some(key), &delivery);
            if attempts.commit(store, batch).await? {
                return Ok(delivery);
            }
        }
    }

    /// The session that the next message will go to.
    pub async fn current(
        &self,
        chat: &Chat,
        conversation: &Conversation,
        sender: Option<&Sender>,
    ) -> Result<SessionId, Refusal> {
        let (_lane, mut attempts) = (self.lane(&stream_of(chat)).lock().await, Attempts::default());
        loop {
            let mut batch = Batch::default();
            let (session, _) = self.resolve(chat, conversation, sender, &mut batch).await?;
            if attempts.commit(&*self.env.store, batch).await? {
                return Ok(session);
            }
        }
    }

    /// The conversation of a chat's latest message.
    pub async fn latest(&self, chat: &Chat) -> Result<Option<Conversation>, Refusal> {
        let (store, stream) = (&*self.env.store, stream_of(chat));
        let last = write::event::<Delivery>(store, &stream, write::head(store, &stream).await?).await?;
        Ok(last.map(|entry| entry.event.conversation))
    }

    /// What the command with this key said, if it has moved its conversation.
    pub async fn switched(&self, chat: &Chat, key: &str) -> Result<Option<Said>, Refusal> {
        let delivery =
            write::recall::<Delivery>(&*self.env.store, &stream_of(chat), &switch_key(key)).await?;
        Ok(delivery.and_then(|delivery| delivery.said))
    }

    /// Moves the conversation where a command said, once for each key. Returns what was said that once.
    pub async fn switch(
        &self,
        chat: &Chat,
        Delivery { conversation, .. }: Delivery,
        key: &str,
        said: Said,
        is_named: bool,
    ) -> Result<Said, Refusal> {
        let Some(session) = said.switch_to.clone() else { return Ok(said) };
        let (store, stream) = (&*self.env.store, stream_of(chat));
        let route = Route { session: session.clone(), is_named };
        let delivery = Delivery { conversation, session, agent: None, said: Some(said.clone()) };
        let (_lane, mut attempts) = (self.lane(&stream).lock().await, Attempts::default());
        loop {
            let head = write::head(store, &stream).await?;
            if let Some(said) = self.switched(chat, key).await? {
                return Ok(said);
            }
            let (mut batch, routes) = (Batch::default(), &delivery.conversation.stream);
            batch.append(routes, write::head(store, routes).await?, None, &route);
            batch.append(&stream, head, Some(&switch_key(key)), &delivery);
            if attempts.commit(store, batch).await? {
                return Ok(said);
            }
        }
    }

    /// The present session, and whether it keeps its own agent. A move to a fresh one joins the batch.
    async fn resolve(
        &self,
        chat: &Chat,
        Conversation { stream, .. }: &Conversation,
        sender: Option<&Sender>,
        batch: &mut Batch,
    ) -> Result<(SessionId, bool), Refusal> {
        let store = &*self.env.store;
        let head = write::head(store, stream).await?;
        if let Some(Entry { at, event: Route { session, is_named }, .. }) =
            write::event(store, stream, head).await?
        {
            let summary = store.stream(&session.stream()).await?.as_ref().map(Summary::of).transpose()?;
            let named = summary.as_ref().filter(|_| is_named);
            let is_barred =
                named.zip(sender).is_some_and(|(summary, sender)| !sender.may_see(&summary.opener));
            if !is_barred && !self.is_over(&session, at, summary.as_ref()).await? {
                return Ok((session, named.is_some()));
            }
        }
        let route = Route { session: SessionId::fresh(&chat.channel), is_named: false };
        batch.append(stream, head, None, &route);
        Ok((route.session, false))
    }

    /// Whether a reset is due. None is while there is work, so that `/stop` and answers reach it.
    async fn is_over(
        &self,
        session: &SessionId,
        since: Timestamp,
        summary: Option<&Summary>,
    ) -> Result<bool, Refusal> {
        let (config, now) = (self.env.config(), Timestamp::now());
        let reset = &config.access.reset;
        let active = summary.map_or(since, |summary| summary.updated.max(since));
        let is_due = reset.idle.is_some_and(|idle| active + idle.get() <= now)
            || reset
                .daily_at
                .and_then(|time| next(time, since, &config.timezone()))
                .is_some_and(|at| at <= now);
        let is_at_rest = summary.is_none_or(|it| it.state == Activity::Idle && it.children.is_empty());
        Ok(is_due && is_at_rest && self.env.store.inbox(&session.stream()).await?.is_empty())
    }

    fn lane(&self, stream: &StreamId) -> &Mutex<()> {
        &self.lanes[self.hasher.hash_one(stream) as usize % self.lanes.len()]
    }
}

fn stream_of(chat: &Chat) -> StreamId {
    StreamId::new(format!("chat/{}", digest(&[&chat.address(), chat.thread.as_deref().unwrap_or_default()])))
}

fn switch_key(key: &str) -> String {
    format!("{key}/switch")
}

/// The first moment after `since` at which the zone's clocks show this time, or skip it.
fn next(time: Time, since: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let day = zone.to_datetime(since).date();
    let mut moments =
        [day, day.tomorrow().ok()?].into_iter().flat_map(|day| zone.to_timestamp(day.to_datetime(time)));
    moments.find(|at| *at > since)
}
