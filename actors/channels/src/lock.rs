//! Keeps two profiles from listening with one token, which would give each half of the messages.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use perennial_config::{Home, Secret};
use sha2::{Digest, Sha256};

/// The kernel frees the lock when the file is closed, however its process ends. Where no lock can be
/// made, as under a read-only user folder, the account runs without one.
pub fn claim(token: &Secret, home: &Home, account: &str) -> Result<Option<File>, String> {
    let folder =
        std::env::home_dir().map_or_else(|| home.state(), |user| user.join(".local/state/perennial"));
    let path = folder.join(format!("token-{}.lock", hex::encode(Sha256::digest(token.expose()))));
    match lock(&folder, &path, &format!("`{account}` of {}", home.root().display())) {
        Ok(file) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Err(format!(
            "this token is in use by the account {}; stop that one, or make another bot",
            fs::read_to_string(&path).unwrap_or_default()
        )),
        Err(TryLockError::Error(error)) => {
            tracing::warn!(account, %error, "cannot lock the token in {}", folder.display());
            Ok(None)
        }
    }
}

fn lock(folder: &Path, path: &Path, holder: &str) -> Result<File, TryLockError> {
    let open = || -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        File::options().create(true).append(true).open(path)
    };
    let mut file = open().map_err(TryLockError::Error)?;
    file.try_lock()?;
    file.set_len(0).and_then(|()| file.write_all(holder.as_bytes())).map_err(TryLockError::Error)?;
    Ok(file)
}
