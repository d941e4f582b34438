//! Bounds for numbers, for use as `#[serde(deserialize_with = "range::within::<1, 100, _, _>")]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A whole number from `MIN` to `MAX`.
pub fn within<'de, const MIN: i64, const MAX: i64, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: TryFrom<i64>,
    D: Deserializer<'de>,
{
    let number = i64::deserialize(deserializer)?;
    T::try_from(number)
        .ok()
        .filter(|_| (MIN..=MAX).contains(&number))
        .ok_or_else(|| Error::custom(format!("{number} is out of range; use {MIN} to {MAX}")))
}

/// [`within`], for an optional setting.
pub fn some_within<'de, const MIN: i64, const MAX: i64, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: TryFrom<i64>,
    D: Deserializer<'de>,
{
    within::<MIN, MAX, T, D>(deserializer).map(Some)
}

/// A share: above 0, and 1 at most.
pub fn fraction<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        share if share > 0.0 && share <= 1.0 => Ok(share),
        other => Err(Error::custom(format!("{other} is out of range; use a share above 0, up to 1"))),
    }
}

/// An optional amount of money.
pub fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(deserializer)? {
        amount if amount.is_finite() && amount >= 0.0 => Ok(Some(amount)),
        other => Err(Error::custom(format!("{other} is out of range; use 0 dollars or more"))),
    }
}
