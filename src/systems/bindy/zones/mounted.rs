//! What a server finds at a path, as far as the ConfigMaps in the input tell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::kube::{FolderScope, Location, Resource};
use crate::systems::bindy::dns::zone_file;
use crate::systems::bindy::{Fleet, PREFIX, Server, named};
use crate::yaml::{Node, path};

/// named's working folder, where a relative path starts.
const WORKING_FOLDER: &str = "/var/cache/bind";
/// The Pod's own `emptyDir` volumes.
const EMPTY_FOLDERS: [&str; 2] = [WORKING_FOLDER, "/etc/bind/zones"];

/// Whether a ConfigMap can hold a nameserver's files. The data of the others need not be kept.
pub fn may_be_mounted(config_map: &Node) -> bool {
    let mut entries = ["data", "binaryData"]
        .iter()
        .flat_map(|field| config_map[*field].entries());
    config_map["metadata"]["name"].text().starts_with(PREFIX)
        || entries.any(|entry| {
            entry.key.starts_with(named::CONF) || zone_file::starts_like_one(entry.value.text())
        })
}

/// `None` unless the name ends as those that kustomize's generators make.
fn without_hash(name: &str) -> Option<&str> {
    const ALPHABET: &str = "2456789bcdfghkmt";
    let (stem, hash) = name.rsplit_once('-')?;
    (hash.len() == 10 && hash.chars().all(|c| ALPHABET.contains(c))).then_some(stem)
}

/// By namespace and name.
#[derive(Default)]
pub struct ConfigMaps<'a>(BTreeMap<(&'a str, &'a str), Vec<Resource<'a>>>);

impl<'a> ConfigMaps<'a> {
    pub fn new(all: Vec<Resource<'a>>) -> Self {
        let mut kept = Self::default();
        for map in all {
            let key = (map.namespace.unwrap_or_default(), map.name);
            kept.0.entry(key).or_default().push(map);
        }
        kept
    }

    /// The one that a fleet's Pods get under this name.
    pub fn find(&self, fleet: &Fleet, name: &str) -> Option<Resource<'a>> {
        self.named(fleet.namespace, fleet.scope, name)
    }

    /// Of several copies, the one in the folder of `asker`.
    pub fn named(
        &self,
        namespace: Option<&str>,
        asker: FolderScope,
        name: &str,
    ) -> Option<Resource<'a>> {
        let all: &BTreeMap<(&str, &str), _> = &self.0;
        match &all.get(&(namespace.unwrap_or_default(), name))?[..] {
            [only] => Some(*only),
            copies => copies
                .iter()
                .find(|map| map.scope.folder == asker.folder)
                .copied(),
        }
    }

    /// What kustomize seems to have made of a ConfigMap that is not there: the same name with a hash, or with a prefix
    /// and a suffix that `asker`, the name of the object that refers to it, has too. They are in the order of their names.
    pub fn renamed(&self, namespace: Option<&str>, name: &str, asker: &str) -> Vec<Resource<'a>> {
        let (all, namespace): (&BTreeMap<(&str, &str), _>, _) =
            (&self.0, namespace.unwrap_or_default());
        if all.contains_key(&(namespace, name)) {
            return Vec::new();
        }
        let own = all
            .range((namespace, "")..)
            .take_while(|(key, _)| key.0 == namespace);
        let mut maps: Vec<Resource<'a>> = own.flat_map(|(_, copies)| copies).copied().collect();
        maps.retain(|map| {
            let affixes = without_hash(map.name).unwrap_or(map.name).split_once(name);
            affixes.is_some_and(|(prefix, suffix)| {
                asker.starts_with(prefix) && asker.ends_with(suffix)
            })
        });

        maps
    }

    pub fn key(&self, fleet: &Fleet, name: &str, key: &str) -> MountedFile<'a> {
        let Some(map) = self.find(fleet, name) else {
            return MountedFile::Unknown;
        };
        match map.root["data"][key].str() {
            Some(text) => MountedFile::Text(text, map.id.at(path!["data", key])),
            None if map.root["binaryData"].entry(key).is_some() => MountedFile::Unknown,
            None => MountedFile::Absent(format!("ConfigMap/{name} has no key `{key}`")),
        }
    }
}

pub enum MountedFile<'a> {
    /// With the field that holds it.
    Text(&'a str, Location),
    /// With the reason.
    Absent(String),
    Unknown,
}

/// The files of one server.
pub struct Mounted<'m, 'a> {
    pub config_maps: &'m ConfigMaps<'a>,
    pub fleet: &'m Fleet<'m>,
    pub server: &'m Server<'m>,
}

impl<'a> Mounted<'_, 'a> {
    /// The user's mount that holds the path, its volume, and the path within that volume.
    fn mount_of(&self, path: &Path) -> Option<(&Json, &Json, PathBuf)> {
        let mounts = self.server.setting(|pod| &pod.volume_mounts)?.iter();
        let holding = mounts.filter_map(|mount| {
            Some((mount, path.strip_prefix(mount["mountPath"].as_str()?).ok()?))
        });
        let (mount, rest) = holding.min_by_key(|(_, rest)| rest.components().count())?;
        let mut volumes = self.server.setting(|pod| &pod.volumes)?.iter();
        let volume = volumes.find(|volume| volume["name"] == mount["name"])?;
        let start = Path::new(mount["subPath"].as_str().unwrap_or_default());
        Some((
            mount,
            volume,
            start.components().chain(rest.components()).collect(),
        ))
    }

    /// The official image has nothing below `/data`. An image of the user's may.
    fn is_unmounted_data(&self, path: &Path) -> bool {
        path.starts_with("/data") && !self.server.has_own_image()
    }

    pub fn file(&self, path: &str) -> MountedFile<'a> {
        let path = Path::new(WORKING_FOLDER).join(path);
        let Some((mount, volume, within)) = self.mount_of(&path) else {
            let is_empty = EMPTY_FOLDERS.iter().any(|folder| path.starts_with(folder));
            if is_empty || self.is_unmounted_data(&path) {
                return MountedFile::Absent("nothing is mounted there".into());
            }
            return MountedFile::Unknown;
        };
        let source = &volume["configMap"];
        let (Some(name), true) = (source["name"].as_str(), mount["subPathExpr"].is_null()) else {
            return MountedFile::Unknown;
        };
        let Some(items) = source["items"].as_array().filter(|items| !items.is_empty()) else {
            let key = within.to_string_lossy();
            return self.config_maps.key(self.fleet, name, &key);
        };
        let mut items = items.iter();
        let meant = items.find(|item| item["path"].as_str().map(Path::new) == Some(&*within));
        match meant.and_then(|item| item["key"].as_str()) {
            Some(key) => self.config_maps.key(self.fleet, name, key),
            None => MountedFile::Absent("the volume's `items` do not list it".into()),
        }
    }

    /// Whether named certainly cannot make a file beside this one.
    pub fn is_in_read_only_folder(&self, path: &str) -> bool {
        let path = Path::new(WORKING_FOLDER).join(path);
        match path.parent().and_then(|folder| self.mount_of(folder)) {
            Some((mount, volume, _)) => {
                mount["readOnly"] == true
                    || volume["configMap"].is_object()
                    || volume["secret"].is_object()
            }
            // The runtime makes the folder for a file that is mounted alone, and root owns it.
            None => self.is_unmounted_data(&path),
        }
    }
}
