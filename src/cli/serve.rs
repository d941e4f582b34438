//! `perennial serve`.

use anyhow::Result;
use perennial_config::Config;
use perennial_env::Live;
use perennial_protocol::model::{Choice, Model};

use super::{Context, weights};
use crate::daemon;

pub async fn run(cx: &Context) -> Result<()> {
    let config = cx.load()?;
    cx.home.create()?;
    // Without consent, the daemon starts all the same, and a turn says how to get the model.
    if cx.options.yes {
        weights::prepare_all(cx, &config, Some(&main_model(&config).await)).await?;
    }
    daemon::serve(config, || cx.load()).await
}

async fn main_model(config: &Config) -> String {
    match &config.model {
        Some(model) => model.clone(),
        None => {
            let models = perennial_model::Handle::new(&Live::new(config.clone()), None);
            models.describe(&Choice::Default).await.map_or("builtin".into(), |found| found.name)
        }
    }
}
