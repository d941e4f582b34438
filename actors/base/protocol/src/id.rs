//! Names for streams, sessions and calls.

use std::{fmt, str::FromStr, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An event's place in its stream. The first event is 1; 0 stands for "before the first".
pub type Seq = u64;

/// `len` random lower-case letters and digits, from the system's generator: fit for secrets too.
pub fn token(len: usize) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut bytes = vec![0; len];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

macro_rules! name {
    ($(#[$attribute:meta])* $name:ident) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        $(#[$attribute])*
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name! {
    /// A journal and its inbox, named `kind/name`: `session/work`, `job/k3x9`, `memory/main`.
    StreamId
}

name! {
    /// A session's name. It is safe as a file name and as a step in an actor's path.
    #[serde(try_from = "String")]
    SessionId
}

name! {
    /// Our own id for a tool call, unique across sessions. It is safe as a file name.
    CallId
}

impl StreamId {
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The inbox for what the owner should hear of, wherever they are.
    pub fn owner() -> Self {
        Self::new("owner")
    }

    pub fn session(&self) -> Option<SessionId> {
        self.0.strip_prefix(SessionId::PREFIX).map(|name| SessionId(name.into()))
    }
}

impl SessionId {
    /// What the names of sessions' streams begin with.
    pub const PREFIX: &str = "session/";
    pub const MAX_BYTES: usize = 200;

    /// A name that no session has yet, such as `run-4k7q0zt3mw`.
    pub fn fresh(kind: &str) -> Self {
        Self(format!("{kind}-{}", token(10)).into())
    }

    pub fn stream(&self) -> StreamId {
        StreamId::new(format!("{}{self}", Self::PREFIX))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} cannot name a session: use up to {max} bytes of letters, digits and - _ . : @ + =, \
     not starting with a dot",
    max = SessionId::MAX_BYTES
)]
pub struct BadName(String);

impl FromStr for SessionId {
    type Err = BadName;

    fn from_str(name: &str) -> Result<Self, BadName> {
        let allowed = |c: char| c.is_alphanumeric() || "-_.:@+=".contains(c);
        if (1..=Self::MAX_BYTES).contains(&name.len()) && !name.starts_with('.') && name.chars().all(allowed)
        {
            Ok(Self(name.into()))
        } else {
            Err(BadName(crate::text::clip(name, 60).into_owned()))
        }
    }
}

impl TryFrom<String> for SessionId {
    type Error = BadName;

    fn try_from(name: String) -> Result<Self, BadName> {
        name.parse()
    }
}

impl CallId {
    pub fn fresh() -> Self {
        Self(format!("call_{}", token(20)).into())
    }
}
