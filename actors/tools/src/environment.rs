//! The variables that a child process gets.

use std::collections::BTreeMap;

use perennial_config::Config;
use perennial_protocol::session::Environment;

/// The client's variables, or else this process's, without secrets other than those passed on or `allowed`.
pub fn for_child(
    config: &Config,
    client: Option<&Environment>,
    allowed: &[String],
) -> BTreeMap<String, String> {
    let mut variables: BTreeMap<_, _> = match client {
        Some(client) => client.0.iter().cloned().collect(),
        None => std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect(),
    };
    let passed = [&config.terminal.pass_env, allowed].concat();
    for name in config.secret_names().iter().filter(|name| !passed.contains(name)) {
        variables.remove(name);
    }
    for name in passed {
        if let Some(value) = config.var(&name) {
            variables.entry(name).or_insert_with(|| value.expose().to_owned());
        }
    }
    variables
}
