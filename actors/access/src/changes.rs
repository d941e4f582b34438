//! What the owner decides: approving, revoking and linking.

use perennial_protocol::{
    envelope::{Envelope, News, Report, Role, Sender},
    services::access::{AccessAnswer, AccessList, role_name},
    session::Refusal,
    store::Op,
    text,
};

use crate::{
    Handle,
    address::{OWNER, Subject},
    register::Change,
    roster::{Event, Roster, Standing},
};

impl Handle {
    pub(crate) async fn list(&self) -> Result<AccessList, Refusal> {
        self.register.refresh().await?;
        Ok(self.register.read(Roster::list))
    }

    pub(crate) async fn change(
        &self,
        key: &str,
        decide: impl Fn(&Roster) -> Result<Change, Refusal> + Send,
    ) -> Result<AccessAnswer, Refusal> {
        let event = self.register.change(Some(key), move |roster| decide(roster).map(Some)).await?;
        Ok(AccessAnswer::Changed(event.map(describe).unwrap_or_default()))
    }
}

pub fn approve(roster: &Roster, who: &str, role: Role) -> Result<Change, Refusal> {
    roster.check_room()?;
    let identity = match Subject::parse(who)? {
        Subject::Place(place) => return Ok(Event::Opened { place, role }.into()),
        subject => identity(roster, subject)?,
    };
    match roster.person(&identity) {
        OWNER => Err(Refusal::Invalid(format!("{identity} is linked to the owner; unlink it first"))),
        person => Ok(Change {
            event: Event::Approved { identity: person.into(), role },
            message: welcome(roster, &identity),
        }),
    }
}

pub fn revoke(roster: &Roster, who: &str) -> Result<Change, Refusal> {
    let identity = match Subject::parse(who)? {
        Subject::Place(place) if roster.place_role(&place).is_some() => {
            return Ok(Event::Closed { place }.into());
        }
        Subject::Place(place) => return Err(unknown(format!("{place} has no role"))),
        subject => identity(roster, subject)?,
    };
    // A slip of the finger must not pass for shutting someone out.
    if !roster.knows(&identity) {
        return Err(unknown(format!("no one is known as {identity}")));
    }
    let person = Some(roster.person(&identity)).filter(|person| *person != OWNER).unwrap_or(&identity);
    Ok(Event::Revoked { identity: person.into() }.into())
}

pub fn link(roster: &Roster, who: &str, to: &str) -> Result<Change, Refusal> {
    roster.check_room()?;
    let linked = identity(roster, Subject::parse(who)?)?;
    let to = match to.trim().eq_ignore_ascii_case(OWNER) {
        true => OWNER.to_owned(),
        false => roster.person(&identity(roster, Subject::parse(to)?)?).to_owned(),
    };
    if roster.role(&to, None).is_none() {
        return Err(unknown(format!("{to} has no role, so approve it first")));
    }
    if linked == to {
        return Err(Refusal::Invalid("those are one person already".into()));
    }
    Ok(Change { message: welcome(roster, &linked), event: Event::Linked { identity: linked, to } })
}

pub fn unlink(roster: &Roster, who: &str) -> Result<Change, Refusal> {
    let identity = identity(roster, Subject::parse(who)?)?;
    match roster.standing(&identity) {
        Standing::Linked(_) => Ok(Event::Unlinked { identity }.into()),
        _ => Err(unknown(format!("{identity} is not linked to another"))),
    }
}

fn identity(roster: &Roster, subject: Subject) -> Result<String, Refusal> {
    match subject {
        Subject::Identity(identity) => Ok(identity),
        Subject::Code(code) => match roster.requests().find(|request| request.code == code) {
            Some(request) => Ok(request.identity.clone()),
            None => Err(unknown(format!("there is no code {}, or it has expired", text::line(&code, 20)))),
        },
        Subject::Place(place) => {
            Err(Refusal::Invalid(format!("{place} is not a person, so it has no links")))
        }
    }
}

fn unknown(what: String) -> Refusal {
    Refusal::NotFound(format!("{what}; `perennial pair` lists codes, people and chats"))
}

/// Tells one who asked to pair that they may go ahead.
fn welcome(roster: &Roster, identity: &str) -> Option<Op> {
    let to = roster.requests().find(|request| request.identity == identity)?.reply_to.as_ref()?;
    let report = Report::new(None, &to.tag, News::Notice("The owner has let you in. Go ahead.".into()));
    Some(Op::Put {
        stream: to.inbox.clone(),
        envelope: Envelope::new(Sender::owner("perennial"), report.into()),
    })
}

fn describe(event: Event) -> String {
    match event {
        Event::Approved { identity, role } => format!("{identity} has the role {}.", role_name(role)),
        Event::Revoked { identity } => format!("{identity} is revoked."),
        Event::Linked { identity, to } => format!("{identity} is the same person as {to}."),
        Event::Unlinked { identity } => format!("{identity} is no longer linked."),
        Event::Opened { place, role } => format!("Everyone in {place} has the role {}.", role_name(role)),
        Event::Closed { place } => format!("{place} no longer has a role."),
        Event::Requested(_) | Event::Seen { .. } => unreachable!("these are appended without a key"),
    }
}
