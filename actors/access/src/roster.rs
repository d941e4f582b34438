//! Who is who: a fold of the `access/roster` stream.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perennial_protocol::{
    envelope::{ReplyTo, Role, Sender},
    services::access::{AccessGrant, AccessList, PairingRequest},
    session::Refusal,
    store::Entry,
};
use serde::{Deserialize, Serialize};

use crate::address::{self, OWNER, Place};

/// Identities, groups and places with a role, together.
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Requested(Request),
    /// Someone who has a role spoke in a new place.
    Seen {
        identity: String,
        name: String,
        place: Place,
        is_group: bool,
    },
    Approved {
        identity: String,
        role: Role,
    },
    Revoked {
        identity: String,
    },
    Linked {
        identity: String,
        to: String,
    },
    Unlinked {
        identity: String,
    },
    Opened {
        place: String,
        role: Role,
    },
    Closed {
        place: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub code: String,
    pub identity: String,
    pub name: String,
    pub expires: Timestamp,
    /// Of the message that asked.
    pub key: String,
    pub reply_to: Option<ReplyTo>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standing {
    /// They have whatever role the chat has.
    #[default]
    Visitor,
    Role(Role),
    /// To an identity that is not linked itself, or to the owner.
    Linked(String),
    Revoked,
}

#[derive(Default)]
struct Identity {
    name: String,
    standing: Standing,
    /// The direct chat that they last wrote in.
    direct: Option<Place>,
    /// While others are linked to it: what stands for all their direct chats.
    shared: Option<String>,
}

/// A person is named by the identity that their others are linked to.
#[derive(Default)]
pub struct Roster {
    identities: BTreeMap<String, Identity>,
    /// By `Place::chat`.
    groups: BTreeMap<String, Place>,
    places: BTreeMap<String, Role>,
    requests: Vec<Request>,
}

impl Roster {
    pub fn apply(&mut self, Entry { at, event, .. }: Entry<Event>) {
        self.requests.retain(|request| request.expires > at);
        match event {
            Event::Requested(request) => self.requests.push(request),
            Event::Seen { identity, name, place, is_group } => {
                let known = self.identities.entry(identity).or_default();
                known.name = name;
                if is_group {
                    self.groups.insert(place.chat.clone(), place);
                } else {
                    known.direct = Some(place);
                }
            }
            Event::Approved { identity, role } => self.settle(identity, Standing::Role(role)),
            Event::Revoked { identity } => self.settle(identity, Standing::Revoked),
            Event::Unlinked { identity } => self.settle(identity, Standing::Visitor),
            Event::Linked { identity, to } => self.link(identity, to),
            Event::Opened { place, role } => drop(self.places.insert(place, role)),
            Event::Closed { place } => drop(self.places.remove(&place)),
        }
    }

    fn settle(&mut self, identity: String, standing: Standing) {
        let request = self.requests.extract_if(.., |request| request.identity == identity).last();
        let known = self.identities.entry(identity).or_default();
        if let Some(request) = request {
            known.name = request.name;
        }
        if let Standing::Linked(person) = std::mem::replace(&mut known.standing, standing)
            && !self.identities.values().any(|it| it.is_linked_to(&person))
            && let Some(alone) = self.identities.get_mut(&person)
        {
            alone.shared = None;
        }
    }

    fn link(&mut self, identity: String, to: String) {
        for follower in self.identities.values_mut().filter(|it| it.is_linked_to(&identity)) {
            follower.standing = Standing::Linked(to.clone());
        }
        self.identities.entry(identity.clone()).or_default().shared = None;
        self.settle(identity, Standing::Linked(to.clone()));
        if let Some(Identity { shared, direct, .. }) = self.identities.get_mut(&to) {
            shared.get_or_insert_with(|| direct.as_ref().map_or(to, |place| place.chat.clone()));
        }
    }

    pub fn knows(&self, identity: &str) -> bool {
        self.identities.contains_key(identity) || self.requests().any(|request| request.identity == identity)
    }

    pub fn standing(&self, identity: &str) -> &Standing {
        self.identities.get(identity).map_or(&Standing::Visitor, |known| &known.standing)
    }

    pub fn person<'a>(&'a self, identity: &'a str) -> &'a str {
        if let Standing::Linked(person) = self.standing(identity) { person } else { identity }
    }

    /// The person's own role, or else the chat's, or else the workspace's.
    pub fn role(&self, identity: &str, place: Option<&Place>) -> Option<Role> {
        match self.person(identity) {
            OWNER => Some(Role::Owner),
            person => match self.standing(person) {
                Standing::Role(role) => Some(*role),
                Standing::Revoked | Standing::Linked(_) => None,
                Standing::Visitor => {
                    let Place { chat, workspace } = place?;
                    self.place_role(chat).or_else(|| self.place_role(workspace.as_ref()?))
                }
            },
        }
    }

    pub fn place_role(&self, place: &str) -> Option<Role> {
        self.places.get(place).copied()
    }

    /// What is left of the role that work began with. Those who came by no chat, such as devices, keep theirs.
    pub fn role_now(&self, sender: &Sender) -> Option<Role> {
        let Some(known) = self.identities.get(&sender.person) else { return Some(sender.role) };
        let place = match &sender.group {
            Some(group) => self.groups.get(&address::whole_chat(group)),
            None => known.direct.as_ref(),
        };
        let role = self.role(&sender.person, place)?.min(sender.role);
        // An owner's work sees all that the owner may, so it cannot go on under a lesser role.
        (role == sender.role || sender.role != Role::Owner).then_some(role)
    }

    /// What stands for all of a person's direct chats, if this identity is one of several.
    pub fn shared_chat(&self, identity: &str) -> Option<&str> {
        match self.person(identity) {
            OWNER => Some(OWNER),
            person => self.identities.get(person)?.shared.as_deref(),
        }
    }

    /// Whether [`role_now`](Self::role_now) can tell the role of what this identity begins here.
    pub fn has_seen(&self, identity: &str, place: &Place, is_group: bool) -> bool {
        self.identities.get(identity).is_some_and(|known| {
            Some(place) == if is_group { self.groups.get(&place.chat) } else { known.direct.as_ref() }
        })
    }

    /// Those that have not expired.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        let now = Timestamp::now();
        self.requests.iter().filter(move |request| request.expires > now)
    }

    pub fn check_room(&self) -> Result<(), Refusal> {
        if self.identities.len() + self.groups.len() + self.places.len() < MAX_ENTRIES {
            return Ok(());
        }
        Err(Refusal::Failed(format!(
            "this home knows {MAX_ENTRIES} people and chats, which is the limit; use another profile for more"
        )))
    }

    pub fn list(&self) -> AccessList {
        let request =
            |Request { code, identity, name, expires, .. }| PairingRequest { code, identity, name, expires };
        let people =
            self.identities.iter().filter(|(_, it)| it.standing != Standing::Visitor).map(|(who, it)| {
                let linked_to =
                    Some(self.person(who)).filter(|person| *person != who.as_str()).map(Into::into);
                AccessGrant { who: who.clone(), name: it.name.clone(), role: self.role(who, None), linked_to }
            });
        let places = self.places.iter().map(|(who, role)| AccessGrant {
            who: who.clone(),
            name: String::new(),
            role: Some(*role),
            linked_to: None,
        });
        AccessList {
            requests: self.requests().cloned().map(request).collect(),
            grants: people.chain(places).collect(),
        }
    }
}

impl Identity {
    fn is_linked_to(&self, person: &str) -> bool {
        matches!(&self.standing, Standing::Linked(to) if to == person)
    }
}
