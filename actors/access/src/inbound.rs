//! From a chat message to a turn or a command.

use perennial_protocol::{
    SessionId,
    command::{Invocation, Said},
    envelope::{Attendance, Envelope, Prompt, Role, Sender, Settings, Terms},
    services::access::{AccessAnswer, ChatAddress, ChatMessage, ChatSender, role_name},
    session::Refusal,
};
use serde_json::Value;

use crate::{
    Handle,
    address::{self, Chat, OWNER, Speaker},
    bindings,
    roster::{Event, Roster},
    routes::{Conversation, Delivery},
};

/// The commands whose argument is a message.
const MESSAGES: [&str; 2] = ["steer", "queue"];
/// The commands whose argument names a session that does not exist yet.
const NAMING: [&str; 3] = ["new", "reset", "branch"];

impl Handle {
    pub(crate) async fn receive(&self, message: ChatMessage) -> Result<AccessAnswer, Refusal> {
        let ChatMessage { chat, from, key, content, reply_to } = message;
        let chat = Chat::new(chat)?;
        let speaker = chat.speaker(from)?;
        address::check_id(&key)?;
        // Linked chats share a session, and their platforms' keys may coincide.
        let thread = chat.thread.as_deref().unwrap_or_default();
        let key = format!("message-{}", address::digest(&[&chat.address(), thread, &speaker.id, &key]));

        let Some((sender, conversation)) = self.identify(&chat, &speaker).await? else {
            return self.turn_away(&chat, &speaker, &key, reply_to).await;
        };
        self.note_presence(&chat, &speaker).await?;
        let delivery = self.routes.assign(&chat, &conversation, &sender, &key).await?;
        let mut prompt = Prompt {
            content,
            reply_to,
            settings: Settings { agent: delivery.agent.clone(), ..Settings::default() },
            terms: Terms { attendance: Attendance::Present, ..Terms::default() },
            ..Prompt::default()
        };
        let session = delivery.session.clone();
        let said = match Invocation::parse(&session, &sender, &key, &prompt) {
            Some(invocation) => self.run(&chat, &speaker, delivery, invocation).await?,
            None => {
                if !prompt.content.text.trim().is_empty() || !prompt.content.images.is_empty() {
                    attribute(&mut prompt.content.text, &speaker, &sender);
                }
                self.env
                    .sessions
                    .submit(&session, Envelope::keyed(&key, sender, prompt.into()), None)
                    .await?;
                Said { turn: Some(key), ..Said::default() }
            }
        };
        Ok(AccessAnswer::Routed { session: said.switch_to.clone().unwrap_or(session), said })
    }

    pub(crate) async fn session_of(
        &self,
        chat: ChatAddress,
        from: Option<ChatSender>,
    ) -> Result<Option<SessionId>, Refusal> {
        let chat = Chat::new(chat)?;
        let (sender, conversation) = match from {
            Some(from) => self.identify(&chat, &chat.speaker(from)?).await?.unzip(),
            None => {
                let silent_group = || chat.is_group.then(|| self.conversation(&chat, None, None, None));
                (None, self.routes.latest(&chat).await?.or_else(silent_group))
            }
        };
        let Some(conversation) = conversation else { return Ok(None) };
        self.routes.current(&chat, &conversation, sender.as_ref()).await.map(Some)
    }

    /// Nothing, for a speaker who has no role here.
    async fn identify(
        &self,
        chat: &Chat,
        speaker: &Speaker,
    ) -> Result<Option<(Sender, Conversation)>, Refusal> {
        self.register.refresh().await?;
        Ok(self.register.read(|roster| {
            let linked = roster.person(&speaker.identity);
            let (person, role) = match speaker.is_owner {
                true => (OWNER, Role::Owner),
                false => (linked, roster.role(&speaker.identity, Some(&chat.place()))?),
            };
            let shared = roster.shared_chat(&speaker.identity).filter(|_| person == linked);
            let group = chat.is_group.then(|| chat.address());
            let sender = Sender { person: person.into(), role, origin: chat.channel.clone(), group };
            Some((sender, self.conversation(chat, Some(&speaker.id), Some(person), shared)))
        }))
    }

    fn conversation(
        &self,
        chat: &Chat,
        id: Option<&str>,
        person: Option<&str>,
        shared: Option<&str>,
    ) -> Conversation {
        let (agent, own) = (bindings::agent(&self.env.config(), chat, id), chat.place().chat);
        match (chat.is_group, chat.thread.as_deref()) {
            (true, thread) => Conversation::new(agent, None, &own, thread),
            (false, None) => Conversation::new(agent, person, shared.unwrap_or(&own), None),
            (false, thread) => Conversation::new(agent, person, &own, thread),
        }
    }

    /// The roster must know where someone's role comes from, to tell when their work has lost it.
    async fn note_presence(&self, chat: &Chat, speaker: &Speaker) -> Result<(), Refusal> {
        let (place, is_group) = (chat.place(), chat.is_group);
        let is_noted =
            |roster: &Roster| speaker.is_owner || roster.has_seen(&speaker.identity, &place, is_group);
        if self.register.read(is_noted) {
            return Ok(());
        }
        let (identity, name) = (speaker.identity.clone(), speaker.name.clone());
        let seen = Event::Seen { identity, name, place: place.clone(), is_group };
        let decide =
            |roster: &Roster| roster.check_room().map(|()| (!is_noted(roster)).then(|| seen.clone().into()));
        self.register.change(None, decide).await.map(drop)
    }

    async fn run(
        &self,
        chat: &Chat,
        speaker: &Speaker,
        delivery: Delivery,
        mut invocation: Invocation,
    ) -> Result<Said, Refusal> {
        if let Some(said) = self.routes.switched(chat, &invocation.key).await? {
            return Ok(said);
        }
        let Invocation { name, arguments, sender, key, .. } = &mut invocation;
        let (key, has_argument) = (key.clone(), !arguments.is_empty());
        // The owner might come to use the same name, and others would then read along.
        if has_argument && NAMING.contains(&name.as_str()) && (sender.role != Role::Owner || chat.is_group) {
            return Err(Refusal::Forbidden(format!(
                "only the owner names a session, and not in a group; send /{name} by itself"
            )));
        }
        if has_argument && MESSAGES.contains(&name.as_str()) {
            attribute(arguments, speaker, sender);
        }
        let said = self.env.sessions.command(invocation).await?;
        self.routes.switch(chat, delivery, &key, said, has_argument).await
    }
}

/// Says who speaks in a group. The name is quoted and further lines are indented, so that neither can
/// pass for someone else's message.
fn attribute(text: &mut String, speaker: &Speaker, sender: &Sender) {
    if sender.group.is_some() {
        let name =
            Value::from(if speaker.name.is_empty() { speaker.id.as_str() } else { speaker.name.as_str() });
        *text = format!("{name} ({}): {}", role_name(sender.role), text.replace('\n', "\n  "));
    }
}
