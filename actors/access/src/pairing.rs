//! What an unknown sender gets.

use jiff::Timestamp;
use perennial_config::access::Pairing;
use perennial_env::tell_owner;
use perennial_protocol::{envelope::ReplyTo, id, services::access::AccessAnswer, session::Refusal};

use crate::{
    Handle,
    address::{Chat, Speaker},
    register::Change,
    roster::{Event, Request, Roster, Standing},
};

const CODE_CHARS: usize = 8;

impl Handle {
    /// A sender has one code at a time, and only the message that earned it is answered.
    pub(crate) async fn turn_away(
        &self,
        chat: &Chat,
        speaker: &Speaker,
        key: &str,
        reply_to: Option<ReplyTo>,
    ) -> Result<AccessAnswer, Refusal> {
        if chat.is_group {
            return Ok(AccessAnswer::Ignored);
        }
        let config = self.env.config();
        let settings = &config.access.pairing;
        let request = Request {
            code: id::token(CODE_CHARS).to_uppercase(),
            identity: speaker.identity.clone(),
            name: speaker.name.clone(),
            expires: Timestamp::now() + settings.expire_after.get(),
            key: key.into(),
            reply_to,
        };
        let decide =
            |roster: &Roster| Ok(may_ask(roster, settings, chat, speaker).then(|| ask(request.clone())));
        self.register.change(None, decide).await?;

        let code =
            self.register.read(|roster| roster.requests().find(|it| it.key == key).map(|it| it.code.clone()));
        Ok(code.map_or(AccessAnswer::Ignored, |code| AccessAnswer::Pairing {
            text: format!("I don't know you yet. Ask my owner to approve this pairing code: {code}"),
            code,
        }))
    }
}

fn may_ask(roster: &Roster, settings: &Pairing, chat: &Chat, speaker: &Speaker) -> bool {
    let account = chat.prefix();
    *roster.standing(&speaker.identity) == Standing::Visitor
        && roster.requests().all(|open| open.identity != speaker.identity)
        && roster.requests().filter(|open| open.identity.starts_with(&account)).count() < settings.max_open
}

fn ask(request: Request) -> Change {
    let Request { code, identity, name, .. } = &request;
    let notice = format!(
        "{} ({identity}) asks to pair. To let them in: `perennial pair approve {code}`, or `/pair approve {code}`.",
        shown(name)
    );
    Change { message: Some(tell_owner(format!("pairing/{code}"), notice)), event: Event::Requested(request) }
}

/// A name that a stranger chose, as Markdown that can be no link, mention or markup.
pub fn shown(name: &str) -> String {
    if name.is_empty() { "Someone".into() } else { format!("`{}`", name.replace('`', "'")) }
}
