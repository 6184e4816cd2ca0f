//! Unpacks a gzipped tar. Only ordinary files come out of it, and none outside the folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;

use super::http::MAX_BYTES;

/// `skipped` is how many folders to take off the front of each name.
pub fn unpack(archive: &[u8], folder: &Path, skipped: usize) -> io::Result<()> {
    let mut tar = tar::Archive::new(GzDecoder::new(archive).take(MAX_BYTES));
    let outcome = unpack_entries(&mut tar, folder, skipped);
    if tar.into_inner().limit() == 0 {
        let limit = MAX_BYTES >> 20;
        return Err(io::Error::other(format!("it holds more than {limit} MiB")));
    }
    outcome
}

fn unpack_entries(
    tar: &mut tar::Archive<impl Read>,
    folder: &Path,
    skipped: usize,
) -> io::Result<()> {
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
            let path = folder.join(PathBuf::from_iter(&names[skipped..]));
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            io::copy(&mut entry, &mut File::create(path)?)?;
        }
    }
    Ok(())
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
