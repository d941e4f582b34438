//! What a skill says of itself, in the dialects of agentskills.io, Hermes Agent, OpenClaw and Claude Code.

use std::{env, os::unix::fs::PermissionsExt, path::Path};

use perennial_config::Config;
use perennial_protocol::{scan, text};
use serde_json::Value;

use super::{front_matter, key, slug};

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
pub const MAX_SKILL_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub is_command: bool,
    pub is_indexed: bool,
    /// The tool that its command calls with the arguments as typed.
    pub dispatch: Option<String>,
    /// Variables that it wants in its commands.
    pub secrets: Vec<String>,
    /// Files that it expects under the home folder.
    pub credentials: Vec<String>,
    /// Its keys under `[skills.settings]`, with their defaults.
    pub settings: Vec<(String, Value)>,
    needs: Needs,
}

#[derive(Clone, Debug, Default)]
struct Needs {
    systems: Vec<String>,
    environments: Vec<String>,
    programs: Vec<String>,
    any_program: Vec<String>,
    variables: Vec<String>,
    settings: Vec<String>,
    tools: Vec<String>,
    /// It stands in for these, and is offered only without them.
    stands_in_for: Vec<String>,
}

impl Manifest {
    /// All that is known of a skill that does not load.
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// The manifest and the body of a SKILL.md. A skill that gives no name has its folder's.
    pub fn parse<'a>(text: &'a str, folder: &str) -> Result<(Self, &'a str), String> {
        if text.len() > MAX_SKILL_BYTES {
            return Err(format!("it is over {} MiB; move detail to other files", MAX_SKILL_BYTES >> 20));
        }
        let (fields, body) = front_matter::split(text)?;
        let top = Value::Object(fields);
        let metadata = nested(&top["metadata"]);
        let hermes = nested(&metadata["hermes"]);
        let claw = ["openclaw", "clawdbot", "clawdis"].iter().find_map(|name| metadata.get(name));
        let claw = claw.map(nested).unwrap_or_default();

        let name = slug(&scalar(&top["name"]).unwrap_or_else(|| folder.into()));
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
            return Err(format!("its name must be 1 to {MAX_NAME_CHARS} letters, digits and hyphens"));
        }
        let opening = || body.lines().find(|line| line.starts_with(char::is_alphanumeric)).map(str::to_owned);
        let description = Some(list(&top["description"]).join(" ")).filter(|text| !text.trim().is_empty());
        let description = description.or_else(opening).ok_or("it has no `description`; add one")?;
        let description = text::line(&description, MAX_DESCRIPTION_CHARS);
        if let Some(finding) = scan::injection(&description) {
            return Err(format!("its description looks like prompt injection: {finding}"));
        }

        let requires = if is_true(&claw["always"]) { &Value::Null } else { &claw["requires"] };
        let needs = Needs {
            systems: lists([&top["platforms"], &claw["os"]]),
            environments: list(&top["environments"]),
            programs: list(&requires["bins"]),
            any_program: list(&requires["anyBins"]),
            variables: list(&requires["env"]),
            settings: list(&requires["config"]),
            tools: lists([&hermes["requires_tools"], &hermes["requires_toolsets"]]),
            stands_in_for: lists([&hermes["fallback_for_tools"], &hermes["fallback_for_toolsets"]]),
        };
        let mut secrets = lists([
            &top["required_environment_variables"],
            &top["prerequisites"]["env_vars"],
            &top["setup"]["collect_secrets"],
            &claw["requires"]["env"],
            &claw["primaryEnv"],
            &claw["envVars"],
        ]);
        secrets
            .retain(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        secrets.sort();
        secrets.dedup();
        let setting = |item: &Value| Some((scalar(&item["key"])?, item["default"].clone()));
        let manifest = Self {
            name,
            description,
            argument_hint: text::line(&list(&top["argument-hint"]).join(" "), 80),
            is_command: top.get("user-invocable").is_none_or(is_true),
            is_indexed: !is_true(&top["disable-model-invocation"]),
            dispatch: scalar(&top["command-tool"]).filter(|_| top["command-dispatch"] == "tool"),
            secrets,
            credentials: list(&top["required_credential_files"]),
            settings: items(&hermes["config"]).iter().filter_map(setting).collect(),
            needs,
        };
        Ok((manifest, body))
    }

    /// Why it cannot be used on this machine, with these settings.
    pub fn obstacle(&self, config: &Config) -> Option<String> {
        let Needs { systems, environments, programs, any_program, variables, settings, .. } = &self.needs;
        let fits = |all: &[String], test: fn(&str) -> bool| all.is_empty() || all.iter().any(|one| test(one));
        if config.skills.disabled.iter().any(|name| key(name) == key(&self.name)) {
            Some("it is listed in `skills.disabled`".into())
        } else if !fits(systems, is_this_system) {
            Some(format!("it runs only on {}", systems.join(" or ")))
        } else if !fits(environments, is_this_environment) {
            Some(format!("it runs only in {}", environments.join(" or ")))
        } else if let Some(program) = programs.iter().find(|program| !is_installed(program)) {
            Some(format!("it needs the program {program}; install it"))
        } else if !fits(any_program, is_installed) {
            Some(format!("it needs one of the programs {}; install one", any_program.join(", ")))
        } else if let Some(name) = variables.iter().find(|name| config.var(name).is_none()) {
            Some(format!("it needs the variable {name}; add it to .env"))
        } else {
            let unset = settings.iter().find(|key| !config.skills.settings.get(*key).is_some_and(is_set))?;
            Some(format!("it needs \"{unset}\" = true under [skills.settings]"))
        }
    }

    /// Whether a session with these tools should be told of it.
    pub fn suits(&self, tools: &[String]) -> bool {
        let has = |wanted: &String| tools.iter().any(|tool| belongs(tool, wanted));
        self.is_indexed && self.needs.tools.iter().all(has) && !self.needs.stands_in_for.iter().any(has)
    }
}

/// Whether a tool has this name, or is in the toolset that Hermes Agent calls so.
fn belongs(tool: &str, name: &str) -> bool {
    let member = match name {
        "file" | "files" => "read_file",
        "search" => "web_search",
        "delegation" => "delegate_task",
        "code_execution" => "execute_code",
        "skills" => "skill_view",
        "messaging" => "send_message",
        other => other,
    };
    tool == member || tool.strip_prefix(name).is_some_and(|rest| rest.starts_with('_'))
}

fn is_this_system(name: &str) -> bool {
    match name.trim().to_lowercase().as_str() {
        "darwin" => env::consts::OS == "macos",
        name => env::consts::OS == name,
    }
}

/// An environment that is not known hides nothing.
fn is_this_environment(name: &str) -> bool {
    let exists = |path| Path::new(path).exists();
    match name.trim().to_lowercase().as_str() {
        "docker" => exists("/.dockerenv") || exists("/run/.containerenv"),
        "s6" => exists("/run/s6"),
        "kanban" => false,
        _ => true,
    }
}

fn is_installed(program: &str) -> bool {
    let runs = |found: std::fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).metadata().is_ok_and(runs))
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && *value != false && *value != "" && *value != 0
}

fn is_true(value: &Value) -> bool {
    scalar(value).is_some_and(|text| matches!(text.to_lowercase().as_str(), "true" | "yes" | "on"))
}

/// The format allows only text under `metadata`, so some skills put JSON in a string.
fn nested(value: &Value) -> Value {
    value.as_str().and_then(front_matter::json5).unwrap_or_else(|| value.clone())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// One value or several, each given plainly or as a table that names it.
fn list(value: &Value) -> Vec<String> {
    let name =
        |item: &Value| [item, &item["name"], &item["env_var"], &item["path"]].into_iter().find_map(scalar);
    items(value).iter().filter_map(name).collect()
}

fn lists<const N: usize>(values: [&Value; N]) -> Vec<String> {
    values.into_iter().flat_map(list).collect()
}
