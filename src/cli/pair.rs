//! `perennial pair`.

use anyhow::{Result, bail};
use perennial_protocol::envelope::Role;
use perennial_protocol::services::access::{
    AccessAnswer, AccessGrant, AccessList, AccessQuery, PairingRequest, role_name, role_named,
};

use super::Context;
use super::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the open codes, and who has which role (the default)
    List,
    /// Give a role to a person, or to everyone in a chat or a workspace
    Approve {
        /// A code, CHANNEL:ID, chat:CHANNEL:ID or workspace:CHANNEL:ID
        who: String,
        /// owner, member or guest
        #[arg(long, default_value = "member", value_parser = role_named)]
        role: Role,
    },
    /// Shut a person out, or take the role from a chat or a workspace
    Revoke {
        /// A code, CHANNEL:ID, chat:CHANNEL:ID or workspace:CHANNEL:ID
        who: String,
    },
    /// Make two identities one person, with one conversation
    Link {
        /// A code, or CHANNEL:ID
        who: String,
        /// CHANNEL:ID of someone who has a role, or `owner`
        to: String,
    },
    /// Make a linked identity unknown again
    Unlink {
        /// CHANNEL:ID
        who: String,
    },
}

pub async fn run(Args { action, format }: Args, cx: &Context) -> Result<()> {
    let query = match action.unwrap_or(Action::List) {
        Action::List => AccessQuery::List,
        Action::Approve { who, role } => AccessQuery::Approve { who, role },
        Action::Revoke { who } => AccessQuery::Revoke { who },
        Action::Link { who, to } => AccessQuery::Link { who, to },
        Action::Unlink { who } => AccessQuery::Unlink { who },
    };
    match cx.client().await?.query(query).await? {
        AccessAnswer::List(list) => format.print(&list, describe),
        AccessAnswer::Changed(text) => {
            format.print(&serde_json::json!({ "changed": text }), |_| text.clone())
        }
        _ => bail!("the daemon's answer makes no sense to this version of Perennial; restart the daemon"),
    }
}

fn describe(AccessList { requests, grants }: &AccessList) -> String {
    let request = |it: &PairingRequest| {
        [it.code.clone(), it.identity.clone(), it.name.clone(), output::ago(it.expires)]
    };
    let grant = |it: &AccessGrant| {
        let role = it.role.map_or("revoked", role_name);
        [it.who.clone(), it.name.clone(), role.into(), it.linked_to.clone().unwrap_or_default()]
    };
    let mut tables = Vec::new();
    if !requests.is_empty() {
        tables.push(output::table(["code", "who", "name", "expires"], requests.iter().map(request)));
    }
    if !grants.is_empty() {
        tables.push(output::table(["who", "name", "role", "linked to"], grants.iter().map(grant)));
    }
    if tables.is_empty() { "No one is paired, and no one has asked.".into() } else { tables.join("\n\n") }
}
