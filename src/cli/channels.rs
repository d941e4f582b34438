//! `perennial channels`.

use anyhow::{Result, anyhow, bail};
use perennial_channels::Target;
use perennial_config::channels::{Account, Platform};
use perennial_config::{Config, HttpUrl, Secret, Span, edit};
use perennial_gateway::Client;
use serde::Serialize;

use super::output::{self, Format};
use super::{Context, auth, exit, send};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each account's state (the default)
    Status,
    /// Set up an account. A Telegram token is asked for, or read from stdin
    Add(New),
    /// Send a message to a chat, and wait for a reply from it
    Test {
        /// ACCOUNT:CHAT, or ACCOUNT for the chat with its first owner
        chat: String,
        /// How long to wait for the reply
        #[arg(long, default_value = "2m")]
        wait: Span,
    },
}

#[derive(clap::Args)]
struct New {
    /// telegram, telegram-NAME or bridge-NAME
    account: String,
    /// The id of a sender who has every right
    #[arg(long = "owner", value_name = "ID")]
    owners: Vec<String>,
    /// A self-hosted Bot API server
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// A bridge's program and its arguments
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    account: String,
    state: String,
    problem: Option<String>,
}

pub async fn run(Args { action, format }: Args, cx: &Context) -> Result<()> {
    match action.unwrap_or(Action::Status) {
        Action::Status => format.print(status(&*cx.config()?).await?.as_slice(), describe),
        Action::Add(new) => add(new, format, cx).await,
        Action::Test { chat, wait } => test(&chat, wait, format, cx).await,
    }
}

async fn status(config: &Config) -> Result<Vec<Row>> {
    let actors = match Client::connect(config).await? {
        Some(daemon) => daemon.tree().await?,
        None => Vec::new(),
    };
    let row = |account: &String| {
        let (state, problem) =
            match actors.iter().find(|actor| actor.path == format!("edge/channel/{account}")) {
                Some(actor) => {
                    (actor.state.clone(), actor.last_failure.clone().filter(|_| actor.state != "running"))
                }
                None if actors.is_empty() => {
                    ("stopped".into(), Some("no daemon; `perennial serve` starts it".into()))
                }
                None => ("stopped".into(), Some("the daemon has not taken up this config".into())),
            };
        Row { account: account.clone(), state, problem }
    };
    Ok(config.channels.keys().map(row).collect())
}

fn describe(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "No channels. Set one up with `perennial channels add telegram`.".into();
    }
    let cells = |row: &Row| [row.account.clone(), row.state.clone(), row.problem.clone().unwrap_or_default()];
    output::table(["account", "state", "problem"], rows.iter().map(cells))
}

async fn add(New { account, owners, api_url, command }: New, format: Format, cx: &Context) -> Result<()> {
    let (config, platform) = (cx.config()?, Platform::of(&account).map_err(exit::usage)?);
    if config.channels.contains_key(&account) {
        return Err(exit::usage(format!(
            "`{account}` exists; change it in config.toml, or add `{account}-NAME`"
        )));
    }
    let next = if owners.is_empty() {
        "write to it, and pair with the code that it answers: `perennial pair approve CODE --role owner`"
            .into()
    } else {
        format!("write to it once, and run `perennial channels test {account}`")
    };
    let mut table = vec![("owners", edit::Value::from_iter(owners))];
    table.extend(api_url.as_deref().map(|url| ("api_url", url.into())));
    table.extend((!command.is_empty()).then(|| ("command", edit::Value::from_iter(command))));
    let mut bot = None;
    if platform == Platform::Telegram {
        let api_url = api_url.map(HttpUrl::try_from).transpose().map_err(exit::usage)?;
        let token =
            auth::ask("In Telegram, send /newbot to @BotFather, and paste the token here:", true).await?;
        let trial = Account { token: Some(Secret::new(token.trim())), api_url, ..Account::default() };
        bot = Some(perennial_channels::identify(&config, &trial).await.map_err(|why| anyhow!(why))?);
        let variable = format!("{}_BOT_TOKEN", account.to_uppercase().replace('-', "_"));
        edit::set_var(&cx.home, &variable, token.trim())?;
        table.insert(0, ("token", format!("${{{variable}}}").into()));
    }
    edit::set(&cx.home, &format!("channels.{account}"), edit::Value::from_iter(table))?;
    let added = serde_json::json!({ "added": account, "bot": bot });
    let link = bot.map(|bot| format!(", which is https://t.me/{bot}")).unwrap_or_default();
    format.print(&added, |_| format!("Added {account}{link}.\nWith `perennial serve` running, {next}."))
}

async fn test(chat: &str, wait: Span, format: Format, cx: &Context) -> Result<()> {
    let config = cx.config()?;
    let chat = Target::parse(&config, chat)?;
    let row = status(&config).await?.into_iter().find(|row| row.account == chat.account);
    if let Some(Row { state, problem: Some(problem), .. }) = row {
        bail!("{} is {state}: {problem}", chat.account);
    }
    send::with_post(cx, async |post| {
        let sent = post.test(&chat).await?;
        output::note(format_args!("Sending works. Now reply in {chat}."));
        let heard = tokio::time::timeout(wait.get(), post.heard(&chat, sent)).await;
        Ok(heard.map_err(|_| anyhow!("no reply came from a known sender in {chat}; check `owners`"))??)
    })
    .await?;
    format.print(&serde_json::json!({ "tested": chat.to_string() }), |_| "Both directions work.".into())
}
