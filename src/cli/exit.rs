//! From how a command ended to the process's exit code.

use std::process::ExitCode;

use perennial_config::ConfigError;
use perennial_protocol::session::Refusal;

use super::output;

/// Ends a command that has already said all that it has to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("exit code {}", *self as u8)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Interrupted = 130,
}

/// An error in how the command was called.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Refusal::Invalid(message.into()).into()
}

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    let exit = result.map_or_else(|error| explain(&error), |()| Exit::Done);
    ExitCode::from(exit as u8)
}

fn explain(error: &anyhow::Error) -> Exit {
    if let Some(exit) = error.downcast_ref() {
        return *exit;
    }
    output::error(format_args!("{error:#}"));
    let is_usage = error
        .chain()
        .any(|cause| cause.is::<ConfigError>() || matches!(cause.downcast_ref(), Some(Refusal::Invalid(_))));
    if is_usage { Exit::Usage } else { Exit::Failed }
}
