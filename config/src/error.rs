//! What the loader tells the user.

use std::fmt;
use std::path::PathBuf;

/// A problem with the settings. It says where and what to do, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    /// The file at fault, unless the value came from a flag or the environment.
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<usize>,
    /// The dotted key, or the name of the flag or variable.
    pub key: Option<String>,
    pub message: String,
}

/// A problem that does not stop Perennial from starting.
pub type Warning = ConfigError;

impl ConfigError {
    pub(crate) fn in_file(file: impl Into<PathBuf>, message: impl ToString) -> Self {
        Self { file: Some(file.into()), line: None, key: None, message: message.to_string() }
    }

    pub(crate) fn about(key: &str, message: impl ToString) -> Self {
        Self { file: None, line: None, key: Some(key.to_owned()), message: message.to_string() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        if let Some(key) = &self.key {
            write!(f, "{key}: ")?;
        }
        f.write_str(&self.message)
    }
}
