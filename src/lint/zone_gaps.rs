//! The parts of zones that only named can judge.

use super::coverage::Gap;
use super::gaps::{GIVE_THE_VALUE, gap};
use crate::gap::Reason;
use crate::manifests::Anchor;
use crate::systems::bindy::dns::{Data, Zone, type_name};
use crate::systems::bindy::zones::Zones;

pub(super) fn of_zones(zones: &Zones) -> Vec<Gap> {
    let declared = zones.declared.iter().map(|zone| &zone.contents);
    let written = zones.written.zones.iter().map(|zone| &zone.contents);
    let contents = declared.chain(written).flatten();
    let mut gaps: Vec<_> = contents.flat_map(unchecked_data).collect();
    for (at, what) in zones.written.zones.iter().flat_map(|zone| &zone.unread) {
        let message = format!("strew does not follow {what}, so the zone is only partly judged");
        let help = "write the records out, or run `named-checkzone`";
        let anchor = Anchor::Value(at.clone());
        gaps.push(gap(Reason::Unread, anchor, message, help));
    }
    for at in &zones.written.views {
        let message = "strew does not follow a `view`, so its zones are not judged";
        let help = "run `named-checkconf -z`";
        let anchor = Anchor::Value(at.clone());
        gaps.push(gap(Reason::Unread, anchor, message, help));
    }
    for at in &zones.written.with_placeholder {
        let message = "these declarations hold a `${...}` whose value is not known, so their zones are not judged";
        let anchor = Anchor::Value(at.clone());
        gaps.push(gap(Reason::Placeholder, anchor, message, GIVE_THE_VALUE));
    }
    gaps
}

fn unchecked_data(zone: &Zone) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for record in zone.records() {
        if matches!(&record.data, Data::Other(other) if !other.is_checked) {
            let rtype = type_name(record.rtype());
            let message = format!("strew cannot judge the data of this {rtype} record");
            let help = "run `named-checkzone` on the zone";
            let anchor = Anchor::Value(record.source.data());
            gaps.push(gap(Reason::UnknownKind, anchor, message, help));
        }
    }
    gaps
}
