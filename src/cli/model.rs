//! `perennial model`: see, choose and download models.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;
use perennial_config::edit;
use perennial_env::Live;
use perennial_model::{Access, Handle};
use perennial_protocol::model::{Choice, Model, ModelError, ModelInfo};

use super::Context;
use super::auth::ask;
use super::exit::usage;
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
    /// Show the model in use (the default)
    Show,
    /// List the models of one provider, or of all that are set up
    List { provider: Option<String> },
    /// Choose a model, by its name or else from a list, and save it in config.toml
    #[command(alias = "pick")]
    Set {
        #[arg(value_name = "PROVIDER/MODEL")]
        name: Option<String>,
        /// Choose the auxiliary model
        #[arg(long)]
        aux: bool,
    },
    /// Download a built-in model ahead of its use
    #[cfg(feature = "builtin")]
    Download {
        #[arg(default_value = "builtin")]
        name: String,
    },
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let live = Live::new(cx.load()?);
    let models = Handle::new(&live, builtin(&live));
    match args.action.unwrap_or(Action::Show) {
        Action::Show => {
            let info = models.describe(&Choice::Default).await.map_err(explained)?;
            args.format.print(&info, |info| table(std::slice::from_ref(info)))
        }
        Action::List { provider } => args.format.print(list(&models, provider).await?.as_slice(), table),
        Action::Set { name, aux } => {
            let name = match name {
                Some(name) => name,
                None => pick(&list(&models, None).await?).await?,
            };
            let info = models.describe(&Choice::Named(name)).await.map_err(explained)?;
            let key = if aux { "aux_model" } else { "model" };
            edit::set(&cx.home, key, &info.name)?;
            output::print(format_args!("{key} is now {}.", info.name))
        }
        #[cfg(feature = "builtin")]
        Action::Download { name } => match perennial_inference::prepare(&live, &name, cx.options.yes).await {
            Err(perennial_inference::PrepareError::Unknown(why)) => Err(usage(why)),
            outcome => Ok(outcome?),
        },
    }
}

/// What is not set up is the caller's to mend.
pub fn explained(error: ModelError) -> anyhow::Error {
    match error {
        ModelError::Unconfigured(advice) => usage(advice),
        other => other.into(),
    }
}

async fn list(models: &Handle, provider: Option<String>) -> Result<Vec<ModelInfo>> {
    match provider.as_deref() {
        Some("builtin") => return builtin_models(models).await,
        Some(provider) => return models.models(provider).await.map_err(explained),
        None => {}
    }
    let providers: Vec<_> = models.providers().into_iter().filter(|provider| provider.at_hand).collect();
    let answers = join_all(providers.iter().map(|provider| models.models(&provider.name))).await;
    let mut all = Vec::new();
    for (provider, answer) in providers.iter().zip(answers) {
        match answer {
            Ok(listed) => all.extend(listed),
            // A local server that no one has set up is usually just not there.
            Err(_) if provider.access == Access::None && !provider.has_table => {}
            Err(error) => output::warn(error),
        }
    }
    all.extend(builtin_models(models).await?);
    Ok(all)
}

async fn pick(choices: &[ModelInfo]) -> Result<String> {
    for (number, choice) in (1..).zip(choices) {
        output::note(format_args!("{number:>4}  {}", choice.name));
    }
    let answer = ask("Which one? Give its number, or any provider/model:", false).await?;
    let Ok(number) = answer.parse::<usize>() else { return Ok(answer) };
    let choice = number.checked_sub(1).and_then(|index| choices.get(index));
    choice.map(|choice| choice.name.clone()).ok_or_else(|| usage(format!("{number} is not in the list")))
}

fn table(models: &[ModelInfo]) -> String {
    let price = |price: Option<f64>| price.map(|price| format!("{price:.2}")).unwrap_or_default();
    let row = |info: &ModelInfo| {
        [
            info.name.clone(),
            info.context_tokens.to_string(),
            price(info.input_price),
            price(info.output_price),
        ]
    };
    output::table(["model", "context", "$/M in", "$/M out"], models.iter().map(row))
}

#[cfg(feature = "builtin")]
fn builtin(live: &Live) -> Option<Arc<dyn Model>> {
    Some(Arc::new(perennial_inference::Handle::new(live)))
}

#[cfg(feature = "builtin")]
async fn builtin_models(models: &Handle) -> Result<Vec<ModelInfo>> {
    use perennial_inference::{Kind, SOURCES};

    let mut all = Vec::new();
    for source in SOURCES.iter().filter(|source| source.kind != Kind::Embedding) {
        all.push(models.describe(&Choice::Named(source.model())).await?);
    }
    Ok(all)
}

#[cfg(not(feature = "builtin"))]
fn builtin(_: &Live) -> Option<Arc<dyn Model>> {
    None
}

#[cfg(not(feature = "builtin"))]
async fn builtin_models(_: &Handle) -> Result<Vec<ModelInfo>> {
    Ok(Vec::new())
}
