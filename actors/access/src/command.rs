//! `/pair`.

use async_trait::async_trait;
use perennial_protocol::{
    command::{Command, CommandInfo, Invocation, Said},
    envelope::Role,
    services::{
        Service,
        access::{AccessAnswer, AccessList, AccessQuery, role_name, role_named},
    },
    session::Refusal,
};

use crate::{Handle, address, pairing::shown};

const ARGUMENTS: &str = "[approve WHO [ROLE] | revoke WHO | link WHO TO | unlink WHO]";

pub struct Pair(pub Handle);

#[async_trait]
impl Command for Pair {
    fn info(&self) -> CommandInfo {
        CommandInfo::new("pair", ARGUMENTS, "List who has access, or change it", Role::Owner)
    }

    async fn run(&self, invocation: &Invocation) -> Result<Said, Refusal> {
        match self.0.serve(&invocation.sender, &invocation.key, parse(invocation)?).await? {
            AccessAnswer::List(list) => Ok(Said::text(describe(&list))),
            AccessAnswer::Changed(text) => Ok(Said::text(text)),
            other => unreachable!("/pair asks nothing that is answered by {other:?}"),
        }
    }
}

fn parse(Invocation { arguments, sender, .. }: &Invocation) -> Result<AccessQuery, Refusal> {
    let invalid = |why: &str| Refusal::Invalid(why.into());
    let subject = |word: &str| match (word.eq_ignore_ascii_case("here"), &sender.group) {
        (true, Some(group)) => Ok(address::whole_chat(group)),
        (true, None) => Err(invalid("`here` is a group chat; send this in the group")),
        (false, _) => Ok(word.to_owned()),
    };
    let mut words = arguments.split_whitespace();
    let verb = words.next().unwrap_or("list").to_lowercase();
    Ok(match (verb.as_str(), words.collect::<Vec<_>>().as_slice()) {
        ("list", []) if sender.group.is_some() => {
            return Err(invalid("the list is not shown in a group; ask in a direct chat"));
        }
        ("list", []) => AccessQuery::List,
        ("approve", [who]) => AccessQuery::Approve { who: subject(who)?, role: Role::Member },
        ("approve", [who, role]) => {
            AccessQuery::Approve { who: subject(who)?, role: role_named(role).map_err(invalid)? }
        }
        ("revoke", [who]) => AccessQuery::Revoke { who: subject(who)? },
        ("link", [who, to]) => AccessQuery::Link { who: subject(who)?, to: subject(to)? },
        ("unlink", [who]) => AccessQuery::Unlink { who: subject(who)? },
        _ => return Err(invalid(&format!("use /pair {ARGUMENTS}"))),
    })
}

fn describe(AccessList { requests, grants }: &AccessList) -> String {
    let requests = requests
        .iter()
        .map(|it| format!("- `{}` asks to pair, as {}: code `{}`", it.identity, shown(&it.name), it.code));
    let grants = grants.iter().map(|it| {
        let name = if it.name.is_empty() { String::new() } else { format!(" ({})", shown(&it.name)) };
        let link = it.linked_to.as_ref().map(|to| format!(", linked to `{to}`")).unwrap_or_default();
        format!("- `{}`{name}: {}{link}", it.who, it.role.map_or("revoked", role_name))
    });
    let lines: Vec<_> = requests.chain(grants).collect();
    if lines.is_empty() { "No one is paired, and no one has asked.".into() } else { lines.join("\n") }
}
