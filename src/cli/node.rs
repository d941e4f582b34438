//! `perennial node`: lends this machine's shell and files to another machine's daemon.

mod approval;
mod errand;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::StreamExt;
use perennial_config::{Config, Home, edit};
use perennial_env::{Live, Mode};
use perennial_gateway::Client;
use perennial_gateway::wire::{Credential, Offer, Order};
use perennial_protocol::extension::Extension;
use perennial_protocol::session::Refusal;
use perennial_protocol::{CallId, id};
use perennial_supervisor::Supervisor;
use perennial_tools::Builtins;
use tokio::sync::mpsc;

use self::errand::Lender;
use super::exit::usage;
use super::{Context, output};

const URL: &str = "PERENNIAL_NODE_URL";
const TOKEN: &str = "PERENNIAL_NODE_TOKEN";
const TOOLSETS: [&str; 2] = ["terminal", "file"];
const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The daemon's address, such as http://192.168.1.5:7337; needed only to pair
    #[arg(requires = "code")]
    url: Option<String>,
    /// What `perennial devices pair NAME --scope node` printed there
    #[arg(long, requires = "url")]
    code: Option<String>,
    /// Lend only these tools or toolsets
    #[arg(long, value_delimiter = ',', value_name = "A,B", default_value = "terminal,file")]
    tools: Vec<String>,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let live = Live::new(Config::clone(&*cx.config()?));
    // What the tools keep stays apart from this machine's own sessions.
    let store = perennial_store::Handle::new(&Home::at(cx.home.state().join("node")));
    let mut tools = Builtins::from_parts(&live, Mode::Embedded, Arc::new(store.clone())).tools();
    tools.retain(|tool| TOOLSETS.contains(&tool.toolset()));
    if let Some(name) = args
        .tools
        .iter()
        .find(|name| !tools.iter().any(|tool| [tool.name(), tool.toolset()].contains(&name.as_str())))
    {
        let known = Vec::from_iter(tools.iter().map(|tool| tool.name())).join(", ");
        return Err(usage(format!("a node has no tool {name:?}; use `file` or any of {known}")));
    }
    tools.retain(|tool| args.tools.iter().any(|name| name == tool.name() || name == tool.toolset()));

    if let (Some(url), Some(code)) = (args.url, args.code) {
        let paired = Client::remote(live.net(), &url, None)?.pair(Credential(code)).await?;
        edit::set_var(&cx.home, TOKEN, &paired.token.0)?;
        edit::set_var(&cx.home, URL, &url)?;
        output::note(format_args!("Paired as {}. From now on, `perennial node` is enough.", paired.name));
        live.replace(cx.load()?);
    }
    let (Some(url), Some(token)) = (live.config().var(URL), live.config().var(TOKEN)) else {
        return Err(usage(
            "this machine is not paired; run `perennial devices pair NAME --scope node` where the daemon is, \
             and then `perennial node URL --code CODE` here",
        ));
    };
    let client = Client::remote(live.net(), url.expose(), Some(Credential(token.expose().into())))?;
    let tree = Supervisor::one_for_one("node").child(store.child()).start().await?;
    let refusal = lend(Arc::new(Lender::new(client, live, tools, std::env::current_dir()?))).await;
    tree.stop().await;
    Err(anyhow!(refusal))
}

/// Waits out any absence of the daemon, and ends only when it is turned away.
async fn lend(lender: Arc<Lender>) -> Refusal {
    let offer = Offer { instance: id::token(20), tools: lender.specs() };
    let mut errands = HashMap::<CallId, mpsc::UnboundedSender<Order>>::new();
    let mut is_away = false;
    loop {
        let mut orders = lender.client.lend(offer.clone());
        while let Some(order) = orders.next().await {
            match order {
                Ok(Order::Ready) => {
                    is_away = false;
                    output::note(format_args!(
                        "Connected. Lending {} in {}.",
                        lender.names().join(", "),
                        lender.workspace.display()
                    ));
                }
                Ok(Order::Run(errand)) => match errands.get(&errand.call) {
                    Some(known) => drop(known.send(Order::Run(errand))),
                    None => {
                        let (orders, queue) = mpsc::unbounded_channel();
                        errands.insert(errand.call.clone(), orders);
                        tokio::spawn(lender.clone().attend(*errand, queue));
                    }
                },
                Ok(Order::Cancel(call) | Order::Settled(call)) => drop(errands.remove(&call)),
                Err(Refusal::Unavailable(why)) => {
                    if !std::mem::replace(&mut is_away, true) {
                        output::warn(format_args!("{why}. Still trying."));
                    }
                }
                Err(refusal) => return refusal,
            }
        }
        tokio::time::sleep(RETRY_AFTER).await;
    }
}
