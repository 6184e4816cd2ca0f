//! Unpacks a gzipped tar. Only ordinary files come out of it, and none outside the folder.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;

const MAX_BYTES: u64 = 256 << 20;

/// `skipped` is how many folders to take off the front of each name.
#[expect(
    clippy::disallowed_methods,
    reason = "the folder is new, and in the cache"
)]
pub fn unpack(archive: &[u8], folder: &Path, skipped: usize) -> io::Result<()> {
    for (name, bytes) in files_in(archive, skipped)? {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}

/// The same files, by relative path.
pub fn files_in(archive: &[u8], skipped: usize) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut tar = tar::Archive::new(GzDecoder::new(archive).take(MAX_BYTES));
    let outcome = read_entries(&mut tar, skipped);
    if tar.into_inner().limit() == 0 {
        let limit = MAX_BYTES >> 20;
        return Err(io::Error::other(format!("it holds more than {limit} MiB")));
    }
    outcome
}

fn read_entries(
    tar: &mut tar::Archive<impl Read>,
    skipped: usize,
) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in tar.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let mut names = Vec::new();
        for component in entry.path()?.components() {
            match component {
                Component::Normal(name) => names.push(name.to_owned()),
                Component::CurDir => {}
                _ => return Err(io::Error::other("a file's name leads out of it")),
            }
        }
        if names.len() > skipped {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.push((PathBuf::from_iter(&names[skipped..]), bytes));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(name: &str, kind: tar::EntryType) -> Vec<u8> {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut tar = tar::Builder::new(gzip);
        tar.append(&header, io::empty()).unwrap();
        tar.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn only_ordinary_files_inside_the_folder_are_unpacked() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("copy");
        let unpack = |name, kind| unpack(&archive(name, kind), &folder, 1);
        unpack("web/Chart.yaml", tar::EntryType::Regular).unwrap();
        unpack("web/link", tar::EntryType::Symlink).unwrap();
        assert!(unpack("web/../out", tar::EntryType::Regular).is_err());
        assert!(folder.join("Chart.yaml").is_file());
        assert_eq!(walkdir::WalkDir::new(&top).into_iter().count(), 3);
    }
}
