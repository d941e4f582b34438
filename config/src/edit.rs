//! Changing one setting in the user's own files. Comments, order and `${NAME}` references stay.

use std::fs::File;
use std::path::Path;

pub use toml_edit::Value;
use toml_edit::{DocumentMut, Item, Key, Table};

use crate::text::read_as_saved;
use crate::{Config, ConfigError, Home, env, write_atomic};

/// A value as typed on a command line: TOML if it reads as such (`90`, `true`, `["a"]`), otherwise text.
pub fn parse_value(typed: &str) -> Value {
    typed.parse::<Value>().ok().filter(|value| !value.is_datetime()).unwrap_or_else(|| typed.into())
}

/// Sets one key in `config.toml`. A value that would not load is refused, and nothing is written.
pub fn set(home: &Home, dotted_key: &str, value: impl Into<Value>) -> Result<(), ConfigError> {
    let file = home.config_file();
    rewrite(home, &file, |old| {
        let mut document: DocumentMut = old.parse().map_err(|error: toml_edit::TomlError| {
            Config::parse(home, old).err().unwrap_or_else(|| ConfigError::in_file(&file, error.message()))
        })?;
        put(&mut document, dotted_key, value.into()).map_err(|why| ConfigError::about(dotted_key, why))?;
        let new = document.to_string();
        // A file with several mistakes can be mended one key at a time.
        let is_elsewhere = |error: &ConfigError| {
            !error.key.as_deref().is_some_and(|key| dotted_key.starts_with(key))
                && Config::parse(home, old).is_err()
        };
        match Config::parse(home, &new) {
            Err(error) if !is_elsewhere(&error) => Err(error),
            _ => Ok(new),
        }
    })
}

/// Sets one variable in `.env`.
pub fn set_var(home: &Home, name: &str, value: &str) -> Result<(), ConfigError> {
    if !env::is_variable(name) {
        return Err(ConfigError::about(name, "a variable's name is letters, digits and `_`"));
    }
    let file = home.env_file();
    let defines = |line: &&str| {
        line.split_once('=').is_some_and(|(key, _)| key.trim().trim_start_matches("export ").trim() == name)
    };
    rewrite(home, &file, |old| {
        let entry = format!("{name}={}", quote(value));
        let mut lines: Vec<&str> = old.lines().collect();
        let place = lines.iter().position(defines).unwrap_or(lines.len());
        lines.retain(|line| !defines(line));
        lines.insert(place, &entry);
        let new = lines.join("\n") + "\n";
        env::parse(&file, &new).map(|_| new)
    })
}

fn quote(value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/+=".contains(c)) {
        return value.to_owned();
    }
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
    format!("\"{escaped}\"")
}

fn put(document: &mut DocumentMut, dotted_key: &str, mut value: Value) -> Result<(), &'static str> {
    const FORM: &str = "expected a key such as `model` or `limits.steps`";
    let path = Key::parse(dotted_key).map_err(|_| FORM)?;
    let (last, parents) = path.split_last().ok_or(FORM)?;
    let mut table = document.as_item_mut().as_table_like_mut().ok_or(FORM)?;
    for parent in parents {
        let mut heading = Table::new();
        heading.set_implicit(true);
        let item = table.entry(parent).or_insert(Item::Table(heading));
        table = item.as_table_like_mut().ok_or("part of this key names a value, not a table")?;
    }
    match table.get_mut(last) {
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        Some(_) => return Err("this is a table; set one of its keys"),
        None => drop(table.insert(last, Item::Value(value))),
    }
    Ok(())
}

/// Replaces a file's text under a lock on the home, so that edits made at once all last.
fn rewrite(
    home: &Home,
    file: &Path,
    change: impl FnOnce(&str) -> Result<String, ConfigError>,
) -> Result<(), ConfigError> {
    let failed = |error| ConfigError::in_file(file, error);
    home.create().map_err(failed)?;
    let lock = File::open(home.root()).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let saved = read_as_saved(file).map_err(failed)?.unwrap_or_default();
    write_atomic(file, saved.restyle(&change(&saved.text)?)).map_err(failed)
}
