//! `perennial logs`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context as _, Result};

use super::{Context, output};
use crate::daemon::{Logs, Watcher};

#[derive(clap::Args)]
pub struct Args {
    /// How many of the last lines to print
    #[arg(long, short = 'n', default_value_t = 50)]
    lines: usize,
    /// Go on printing what is logged
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let [older, newer] = Logs::files(&cx.home);
    let watcher = args.follow.then(|| {
        cx.home.create()?;
        Watcher::new(std::slice::from_ref(&newer))
    });
    let (mut watcher, mut tail) = (watcher.transpose()?, Tail::default());
    let text = tail.read(&older)? + &tail.read(&newer)?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    print(&lines[lines.len().saturating_sub(args.lines)..].concat())?;
    if text.is_empty() {
        output::note("Nothing has been logged yet.");
    }
    while let Some(watcher) = &mut watcher {
        watcher.changed().await;
        print(&tail.read(&newer)?)?;
    }
    Ok(())
}

fn print(text: &str) -> Result<()> {
    output::write(&output::inert(text))
}

/// The file that was read last. It stays open, so that its end is not lost when it is rotated.
#[derive(Default)]
struct Tail(Option<File>);

impl Tail {
    fn read(&mut self, path: &Path) -> Result<String> {
        let mut bytes = Vec::new();
        self.read_into(path, &mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn read_into(&mut self, path: &Path, bytes: &mut Vec<u8>) -> io::Result<()> {
        let inode = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?.ino()),
        };
        if let Some(file) = &mut self.0 {
            file.read_to_end(bytes)?;
            if inode == Some(file.metadata()?.ino()) {
                return Ok(());
            }
        }
        if inode.is_some() {
            self.0.insert(File::open(path)?).read_to_end(bytes)?;
        }
        Ok(())
    }
}
