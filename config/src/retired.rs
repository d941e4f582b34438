//! Keys that an earlier release read. They never stop a start.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Warning;
use crate::document::Source;

pub(crate) struct Retired {
    /// The dotted key.
    pub key: &'static str,
    /// The key in the same table that took its place, if one did.
    pub successor: Option<&'static str>,
}

/// A release that removes or renames a key adds it here.
pub(crate) const RETIRED: &[Retired] = &[];

/// Moves or drops each retired key, in memory.
pub(crate) fn migrate(root: &mut DeTable, retired: &[Retired], source: Source) -> Vec<Warning> {
    let migrate_one = |Retired { key, successor }: &Retired| {
        let mut path = key.split('.');
        let name = path.next_back()?;
        let table = path.try_fold(&mut *root, |table, step| match table.get_mut(step)?.get_mut() {
            DeValue::Table(inner) => Some(inner),
            _ => None,
        })?;
        let (old, value) = table.remove_entry(name)?;
        let advice = match *successor {
            Some(new) if !table.contains_key(new) => {
                table.insert(Spanned::new(old.span(), new.into()), value);
                format!("this key is now called `{new}`; rename it")
            }
            _ => "this key is no longer used; remove it".to_owned(),
        };
        Some(source.error(old.span().start, key, advice))
    };
    retired.iter().filter_map(migrate_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retired_keys_are_migrated_with_a_warning() {
        let source = Source { file: "config.toml".as_ref(), text: "colour = 1\n[limits]\nturns = 7\n" };
        let retired = [
            Retired { key: "colour", successor: None },
            Retired { key: "limits.turns", successor: Some("steps") },
            Retired { key: "spend.weekly", successor: None },
        ];
        let mut root = DeTable::parse(source.text).unwrap();

        let warnings = migrate(root.get_mut(), &retired, source);

        assert_eq!(
            warnings.iter().map(Warning::to_string).collect::<Vec<_>>(),
            [
                "config.toml:1: colour: this key is no longer used; remove it",
                "config.toml:3: limits.turns: this key is now called `steps`; rename it",
            ]
        );
        let config: crate::Config = serde::Deserialize::deserialize(toml::Deserializer::from(root)).unwrap();
        assert_eq!(config.limits.steps, 7);
    }
}
