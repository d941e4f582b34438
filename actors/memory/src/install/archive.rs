//! Unpacking zip and tar archives: regular files only, inside the folder, within limits.

use std::{
    fs::{self, OpenOptions},
    io::{self, Cursor, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path},
};

use flate2::read::GzDecoder;

const MAX_ENTRIES: usize = 20_000;
const MAX_BYTES: u64 = 256 << 20;

pub fn is_named(path: &str) -> bool {
    [".zip", ".skill", ".tar", ".tar.gz", ".tgz"].iter().any(|end| path.to_lowercase().ends_with(end))
}

pub fn unpack(data: &[u8], folder: &Path) -> io::Result<()> {
    let mut sink = Sink { folder, entries: 0, bytes: 0 };
    match data {
        [b'P', b'K', ..] => unzip(data, &mut sink),
        // Entries that are passed over are inflated too, so the stream has a limit of its own.
        [0x1f, 0x8b, ..] => untar(GzDecoder::new(data).take(2 * MAX_BYTES), &mut sink),
        _ if data.get(257..262) == Some(b"ustar") => untar(data, &mut sink),
        _ => Err(io::Error::other("it is not a zip, tar or tar.gz file")),
    }
}

fn unzip(data: &[u8], sink: &mut Sink<'_>) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(data))?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.is_file() {
            // Some of Windows' tools write backslashes.
            let name = entry.name()?.replace('\\', "/");
            if !name.ends_with('/') {
                sink.write(name.as_ref(), entry.unix_mode().unwrap_or_default(), entry)?;
            }
        }
    }
    Ok(())
}

fn untar(data: impl Read, sink: &mut Sink<'_>) -> io::Result<()> {
    for entry in tar::Archive::new(data).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = entry.path()?.into_owned();
            sink.write(&name, entry.header().mode()?, entry)?;
        }
    }
    Ok(())
}

struct Sink<'a> {
    folder: &'a Path,
    entries: usize,
    bytes: u64,
}

impl Sink<'_> {
    fn write(&mut self, name: &Path, mode: u32, content: impl Read) -> io::Result<()> {
        if !name.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("its entry {} leads outside it", name.display())));
        }
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600 | (mode & 0o100))
            .open(path)?;
        self.bytes += io::copy(&mut content.take(MAX_BYTES - self.bytes + 1), &mut file)?;
        self.entries += 1;
        if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!(
                "it holds over {MAX_ENTRIES} files or {} MiB",
                MAX_BYTES >> 20
            )));
        }
        Ok(())
    }
}
