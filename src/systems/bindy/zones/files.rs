//! Compiled zones and their declarations as files, each small enough for a ConfigMap.
//!
//! Their text is hashed into every Pod that serves them, so changing a byte here restarts those Pods.

use sha2::{Digest, Sha256};

use crate::systems::bindy::dns::{Name, Zone, distinct};
use crate::wording::hex;

/// Where all these files are mounted.
pub(super) const FOLDER: &str = "/etc/bind/compiled";
pub(super) const DECLARATIONS: &str = "zones.conf";
pub const DECLARATIONS_PATH: &str = "/etc/bind/compiled/zones.conf";
/// named writes a signed zone's journal beside its file, so that file is mounted into this writable folder.
pub(super) const WRITABLE_FOLDER: &str = "/etc/bind/zones";

/// `kubectl apply` copies an object, as JSON, into an annotation, and those hold 256 KiB. The rest is for metadata.
pub const APPLY_BYTES: usize = 240_000;

pub(super) struct CompiledFile {
    pub name: String,
    pub text: String,
}

/// The length of a text within a string of kubectl's JSON, which escapes the characters of HTML too.
pub fn json_size(text: &str) -> usize {
    let sizes = text.bytes().map(|byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        b'<' | b'>' | b'&' | ..b' ' => 6,
        _ => 1,
    });
    sizes.sum()
}

pub(super) fn short_hash(text: &str) -> String {
    hex(&Sha256::digest(text)[..5])
}

/// The zone's name, cut short where it would not fit into the name of a file or an object.
pub(super) fn stem(apex: &Name) -> String {
    const LONGEST: usize = 80;
    let name = apex.to_string();
    if name.len() <= LONGEST {
        return name;
    }
    format!("{}x{}", &name[..LONGEST - 11], short_hash(&name))
}

pub(super) fn zone_file_name(apex: &Name) -> String {
    format!("{}.zone", stem(apex))
}

/// The first file includes the others.
pub(super) fn zone(zone: &Zone) -> Vec<CompiledFile> {
    let records = zone
        .sets()
        .flat_map(distinct)
        .filter(|record| !record.is_opaque());
    let lines = records.map(|record| format!("{record}\n"));
    split(&zone_file_name(&zone.apex), lines, |path| {
        format!("$INCLUDE \"{path}\"\n")
    })
}

/// A zone as one server declares it.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    pub apex: &'a Name,
    /// The name of the policy that signs it.
    pub policy: Option<&'a str>,
    pub is_transferred: bool,
}

impl Declaration<'_> {
    /// One line, which the Pod's scripts read too.
    fn line(&self) -> String {
        let mut folder = FOLDER;
        let mut signing = String::new();
        if let Some(policy) = self.policy {
            folder = WRITABLE_FOLDER;
            signing = format!(" dnssec-policy \"{policy}\"; inline-signing yes;");
            if self.is_transferred {
                // Signing raises the serial, and a new Pod would else start below the old one's.
                signing.push_str(" serial-update-method unixtime;");
            }
        }
        let (apex, file) = (self.apex, zone_file_name(self.apex));
        format!(
            "zone \"{apex}\" {{ type primary; file \"{folder}/{file}\"; notify no;{signing} }};\n"
        )
    }
}

pub(super) fn declarations(zones: &[Declaration]) -> Vec<CompiledFile> {
    split(DECLARATIONS, zones.iter().map(Declaration::line), |path| {
        format!("include \"{path}\";\n")
    })
}

/// `name`, then `name.2` and so on if the lines need more than one ConfigMap.
fn split(
    name: &str,
    lines: impl Iterator<Item = String>,
    include: fn(&str) -> String,
) -> Vec<CompiledFile> {
    let (mut texts, mut text, mut size) = (Vec::new(), String::new(), 0);
    for line in lines {
        let more = json_size(&line);
        if size > 0 && size + more > APPLY_BYTES {
            texts.push(std::mem::take(&mut text));
            size = 0;
        }
        text.push_str(&line);
        size += more;
    }
    texts.push(text);

    let mut files: Vec<CompiledFile> = Vec::new();
    for (index, text) in texts.into_iter().enumerate() {
        let mut name = name.to_owned();
        if let Some(first) = files.first_mut() {
            name = format!("{name}.{}", index + 1);
            first.text.push_str(&include(&format!("{FOLDER}/{name}")));
        }
        files.push(CompiledFile { name, text });
    }
    files
}
