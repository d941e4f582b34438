//! The local socket, however long its path.

use std::{
    io,
    os::unix::{fs::symlink, net},
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::net::UnixStream;

/// Replaces what a dead daemon left at `path`, so the caller must hold the daemon's lock.
pub(crate) fn bind(path: &Path) -> io::Result<net::UnixListener> {
    remove(path)?;
    let (path, _alias) = shorten(path)?;
    net::UnixListener::bind(path)
}

pub(crate) async fn connect(path: &Path) -> io::Result<UnixStream> {
    let (path, _alias) = shorten(path)?;
    UnixStream::connect(path).await
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// A socket's address holds about 100 bytes. A longer path is reached through a short-lived link
/// to its folder.
fn shorten(path: &Path) -> io::Result<(PathBuf, Option<TempDir>)> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if net::SocketAddr::from_pathname(path).is_err() => {
            let alias = tempfile::tempdir_in("/tmp")?;
            let link = alias.path().join("home");
            symlink(folder, &link)?;
            Ok((link.join(name), Some(alias)))
        }
        _ => Ok((path.to_owned(), None)),
    }
}
