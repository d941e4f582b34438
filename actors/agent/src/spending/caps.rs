//! The daily and monthly caps, which warn and then stop.

use jiff::civil::Date;
use perennial_env::{Env, tell_owner};
use perennial_protocol::{StreamId, model::ModelError, store::StoreError};

use super::dollars;

/// Refuses a call past a cap. Returns the warnings that no one has had yet.
pub async fn check_caps(env: &Env) -> Result<Vec<String>, ModelError> {
    let config = env.config();
    if config.spend.daily.is_none() && config.spend.monthly.is_none() {
        return Ok(Vec::new());
    }
    let unreadable = |error: StoreError| ModelError::Unavailable { why: error.to_string(), until: None };
    let (today, mut warnings) = (env.today(), Vec::new());
    let periods = [
        ("daily", config.spend.daily, today, today),
        ("monthly", config.spend.monthly, today.first_of_month(), today.last_of_month()),
    ];
    for (name, cap, first, last) in periods {
        let Some(cap) = cap else { continue };
        let spent = env.store.spent(first..=today, None).await.map_err(unreadable)?.cost;
        let figures = format!("{} of the {name} cap of {}", dollars(spent), dollars(cap));
        if spent >= cap {
            let why = format!(
                "Models have used {figures}. Raise spend.{name} in config.toml, or wait until after {last}."
            );
            tell_once(env, "reached", (name, first, cap), &why).await.map_err(unreadable)?;
            // No time is given, so that work which sleeps on this notices a raised cap too.
            return Err(ModelError::Unavailable { why, until: None });
        }
        let warning = format!("Models have used {figures}.");
        if spent >= cap * config.spend.warn_at
            && tell_once(env, "near", (name, first, cap), &warning).await.map_err(unreadable)?
        {
            warnings.push(warning);
        }
    }
    Ok(warnings)
}

/// Whether this is the first time in the period.
async fn tell_once(
    env: &Env,
    level: &str,
    (name, first, cap): (&str, Date, f64),
    text: &str,
) -> Result<bool, StoreError> {
    let key = format!("cap/{level}/{name}/{first}/{cap}");
    let is_first = env.store.receipt(&StreamId::owner(), &key).await?.is_none();
    if is_first {
        env.store.commit(vec![tell_owner(key, text)]).await?;
    }
    Ok(is_first)
}
