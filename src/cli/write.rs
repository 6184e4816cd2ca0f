//! Writes files whole or not at all, and keeps their owner, mode and links.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::failure::{Failure, Result};
use crate::interrupt::Delay;
use crate::source::refuse_committed_link;

/// Every file is written beside its place before any is moved there, so a full disk changes nothing.
/// Dropping a batch removes what it staged, and Ctrl-C waits for that.
pub struct Batch {
    staged: Vec<(PathBuf, Staged)>,
    /// Dropped last.
    delay: Delay,
}

enum Staged {
    Beside(TempPath),
    /// A new file could not stand for the old one, which has other names, an owner that we may not give, or a folder
    /// that we may not write to.
    InPlace(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
enum Care {
    Usual,
    OnlyCopy,
    Private,
}

impl Batch {
    pub fn new() -> Self {
        Self {
            staged: Vec::new(),
            delay: Delay::begin(),
        }
    }

    /// For a file that can be made again, such as a report. It is never written through a link.
    pub fn stage(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        refuse_link(path)?;
        self.add(path, bytes, Care::Usual)
    }

    /// The same, for a file that only its owner may read.
    pub fn stage_private(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        refuse_link(path)?;
        self.add(path, bytes, Care::Private)
    }

    /// The new bytes reach the disk before the old ones go.
    pub fn stage_only_copy(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.add(path, bytes, Care::OnlyCopy)
    }

    fn add(&mut self, path: &Path, bytes: &[u8], care: Care) -> Result<()> {
        if self.delay.is_interrupted() {
            return Err(Failure::new("interrupted, so nothing was written"));
        }
        // Through a symbolic link, it is the target that is replaced.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let staged =
            stage(&target, bytes, care).map_err(|error| Failure::io("write", path, error))?;
        self.staged.push((target, staged));
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        // These can fail for lack of room, which a move cannot.
        self.staged
            .sort_by_key(|(_, staged)| matches!(staged, Staged::Beside(_)));
        for (path, staged) in self.staged.drain(..) {
            let written = match staged {
                Staged::Beside(new) => new.persist(&path).map_err(|error| error.error),
                Staged::InPlace(bytes) => overwrite(&path, &bytes),
            };
            written.map_err(|error| Failure::io("write", &path, error))?;
        }
        Ok(())
    }
}

fn refuse_link(path: &Path) -> Result<()> {
    refuse_committed_link(path)?;
    if path.is_symlink() {
        let failure = Failure::io("write", path, "it is a link");
        return Err(failure.help("remove it, or name the file that it leads to"));
    }
    Ok(())
}

#[cfg(unix)]
pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
}

#[cfg(not(unix))]
pub fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

fn stage(path: &Path, bytes: &[u8], care: Care) -> io::Result<Staged> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(Metadata::is_dir) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    // Opened as any new file is, so that the umask sets its mode.
    let made = tempfile::Builder::new()
        .prefix(".strew-")
        .make_in(folder.unwrap_or(Path::new(".")), |path| {
            File::create_new(path)
        });
    let mut new = match made {
        Err(error) if old.is_some() && error.kind() == io::ErrorKind::PermissionDenied => {
            return Ok(Staged::InPlace(bytes.into()));
        }
        made => made?,
    };
    if let Some(old) = &old {
        if !take_over(new.as_file(), old) {
            return Ok(Staged::InPlace(bytes.into()));
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    if care == Care::Private {
        make_private(new.path())?;
    }
    new.write_all(bytes)?;
    if care == Care::OnlyCopy {
        new.as_file().sync_all()?;
    }
    Ok(Staged::Beside(new.into_temp_path()))
}

/// Gives the new file the old one's owner and group, and tells whether it can then stand for it.
#[cfg(unix)]
fn take_over(new: &File, old: &Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    old.nlink() == 1 && fchown(new, Some(old.uid()), Some(old.gid())).is_ok()
}

#[cfg(not(unix))]
fn take_over(_: &File, _: &Metadata) -> bool {
    true
}

/// The file is not emptied first, so the old bytes keep their room and can be put back.
#[expect(clippy::disallowed_methods, reason = "the batch has vetted the path")]
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::read(path)?;
    write_over(path, bytes).inspect_err(|_| drop(write_over(path, &old)))
}

fn write_over(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Whether `path` is a pipe, a device or one of our own descriptors, such as `/dev/stdout`. It cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|descriptors| path.starts_with(descriptors));
    is_descriptor || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Writes one report, to a file or a stream.
pub fn report(path: &Path, text: &str) -> Result<()> {
    if is_stream(path) {
        return send(path, text.as_bytes());
    }
    let mut batch = Batch::new();
    batch.stage(path, text.as_bytes())?;
    batch.commit()
}

/// Adds to a stream. A reader that has gone away is no failure.
pub fn send(path: &Path, bytes: &[u8]) -> Result<()> {
    // Opened anew, a file behind standard output would have a position of its own, and be written over.
    if ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]
        .map(Path::new)
        .contains(&path)
    {
        return super::console::emit(bytes);
    }
    refuse_committed_link(path)?;
    let stream = File::options().append(true).open(path);
    match stream.and_then(|mut stream| stream.write_all(bytes)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::io("write", path, error))
        }
        _ => Ok(()),
    }
}
