//! `perennial auth`: keys and accounts.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context as _, Result};
use console::Term;
use perennial_config::edit;
use perennial_env::Live;
use perennial_model::{Access, Handle, ProviderInfo};

use super::Context;
use super::exit::usage;
use super::model::explained;
use super::output::{self, Format};

const MAX_LINE_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every provider, and what it is reached with (the default)
    #[command(alias = "status")]
    List,
    /// Sign in to a provider's account or, if it has none, save its key in .env
    Login {
        provider: Option<String>,
        /// Save a key, read from the terminal or standard input, in place of signing in
        #[arg(long)]
        key: bool,
    },
    /// Forget the tokens of an account
    Logout { provider: String },
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let models = Handle::new(&Live::new(cx.load()?), None);
    let providers = models.providers();
    let find = |name: &str| {
        let found = providers.iter().find(|provider| provider.name.eq_ignore_ascii_case(name));
        found
            .ok_or_else(|| usage(format!("there is no provider named `{name}`; `perennial auth` lists them")))
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => args.format.print(providers.as_slice(), table),
        Action::Login { provider: None, .. } => {
            let accounts: Vec<_> =
                providers.iter().filter(|one| one.signs_in).map(|one| &*one.name).collect();
            let accounts = accounts.join(", ");
            Err(usage(format!(
                "name a provider: one with accounts ({accounts}), or any other to save its key"
            )))
        }
        Action::Login { provider: Some(name), key } => match find(&name)? {
            provider if provider.signs_in && !key => sign_in(&models, provider).await,
            provider => save_key(provider, cx).await,
        },
        Action::Logout { provider } => {
            let ProviderInfo { name, access, .. } = find(&provider)?;
            match (models.sign_out(name).await.map_err(explained)?, access) {
                (true, _) => output::print(format_args!("Signed out of {name}.")),
                (false, Access::Key) => {
                    Err(usage(format!("{name} has a key: remove it from where you set it")))
                }
                (false, _) => output::print(format_args!("You were not signed in to {name}.")),
            }
        }
    }
}

fn table(providers: &[ProviderInfo]) -> String {
    let row = |provider: &ProviderInfo| {
        let access = match provider.access {
            Access::None => "",
            Access::Key => "key",
            Access::Account => "signed in",
            Access::Cloud => "cloud credentials",
        };
        let accounts = if provider.signs_in { "yes" } else { "" };
        [&*provider.name, access, provider.variable.unwrap_or_default(), accounts].map(str::to_owned)
    };
    output::table(["provider", "has", "key variable", "accounts"], providers.iter().map(row))
}

async fn sign_in(models: &Handle, provider: &ProviderInfo) -> Result<()> {
    let name = &provider.name;
    let begun = models.sign_in(name).await.map_err(explained)?;
    output::note(format_args!("Open this page, on any device:\n\n  {}\n", begun.url));
    let pasted = match &begun.code {
        Some(code) => {
            output::note(format_args!("Enter the code {code} there. Waiting…"));
            String::new()
        }
        None => ask("Paste the code that it shows:", false).await?,
    };
    begun.finish(&pasted).await.map_err(explained)?;
    if provider.access == Access::Key {
        output::warn(format_args!("{name} also has a key, which is used while it is set"));
    }
    output::print(format_args!("Signed in to {name}. See its models with `perennial model list {name}`."))
}

async fn save_key(provider: &ProviderInfo, cx: &Context) -> Result<()> {
    let name = &provider.name;
    let variable = provider.variable.ok_or_else(|| {
        usage(format!("{name} has no usual variable for a key: set providers.{name}.api_keys in config.toml"))
    })?;
    let key = ask(&format!("Paste the key for {name}:"), true).await?;
    edit::set_var(&cx.home, variable, &key)?;
    if std::env::var(variable).is_ok_and(|set| !set.is_empty() && set != key) {
        output::warn(format_args!("{variable} is also in the environment, which wins"));
    }
    output::print(format_args!("Saved {variable} in {}.", cx.home.env_file().display()))
}

/// One line from the user. A terminal does not echo a secret.
pub async fn ask(question: &str, secret: bool) -> Result<String> {
    output::note(question);
    let read = move || {
        if secret && io::stdin().is_terminal() && Term::stderr().is_term() {
            return Term::stderr().read_secure_line();
        }
        let mut line = String::new();
        io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line).map(|_| line)
    };
    let line = tokio::task::spawn_blocking(read).await?.context("cannot read the answer")?;
    match line.trim_start_matches('\u{feff}').trim() {
        "" => Err(usage("nothing was entered")),
        _ if line.len() as u64 >= MAX_LINE_BYTES => Err(usage("the answer is longer than 64 KB")),
        answer => Ok(answer.to_owned()),
    }
}
