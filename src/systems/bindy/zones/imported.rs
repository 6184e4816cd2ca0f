//! The zone file whose records a DNSZone takes in, by an annotation.

use super::mounted::ConfigMaps;
use super::spec::ZoneSpec;
use crate::kube::{Located, Location, Resource};
use crate::systems::bindy::PREFIX;
use crate::systems::bindy::dns::{Fault, FaultKind, Name, zone_file};
use crate::yaml::path;

/// On a DNSZone: `CONFIGMAP/KEY`, a zone file in the zone's namespace.
pub const ZONE_FILE: &str = "strew.dev/zone-file";

pub fn annotation_at(zone: &Located<ZoneSpec>) -> Location {
    zone.id.at(path!["metadata", "annotations", ZONE_FILE])
}

/// `None` if the zone names no file. `ttl` is for the records to which the file gives none.
pub(super) fn read(
    zone: &Located<ZoneSpec>,
    apex: &Name,
    ttl: u32,
    config_maps: &ConfigMaps,
) -> Option<Result<zone_file::ZoneFile, Fault>> {
    let reference = zone.annotations.get(ZONE_FILE)?;
    let (map, file) = match find(zone, reference, config_maps) {
        Ok(found) => found,
        Err((message, help)) => {
            let fault = FaultKind::NotImported.at(annotation_at(zone), message, &help);
            return Some(Err(fault));
        }
    };
    Some(Ok(zone_file::read(apex, file, Some(ttl), &|path| {
        file_in(map, path.rsplit('/').next()?)
    })))
}

fn file_in<'a>(map: Resource<'a>, key: &str) -> Option<zone_file::File<'a>> {
    Some((map.root["data"][key].str()?, map.id.at(path!["data", key])))
}

/// The error is a message and its help.
fn find<'a>(
    zone: &Located<ZoneSpec>,
    reference: &str,
    config_maps: &ConfigMaps<'a>,
) -> Result<(Resource<'a>, zone_file::File<'a>), (String, String)> {
    let Some((name, key)) = reference.split_once('/') else {
        let message = format!("`{reference}` does not name a zone file");
        return Err((message, "write `CONFIGMAP/KEY`".into()));
    };
    let namespace = zone.namespace.as_deref();
    let exact = config_maps.named(namespace, zone.scope, name);
    let renamed = config_maps.renamed(namespace, name, &zone.name);
    let ((Some(map), _) | (None, &[map])) = (exact, &renamed[..]) else {
        let help = "add it to the input, in the zone's namespace".into();
        return Err((format!("there is no ConfigMap/{name} in the input"), help));
    };
    if map.root.is_null() {
        let message = format!("no key of ConfigMap/{name} starts like a zone file");
        let help = format!("mend the file's first line, or start the name with `{PREFIX}`");
        return Err((message, help));
    }
    match file_in(map, key) {
        Some(file) => Ok((map, file)),
        None => Err((
            format!("ConfigMap/{name} has no key `{key}` under `data`"),
            "name the key that holds the zone file".into(),
        )),
    }
}
