//! The zones of a target's nameservers.

use crate::manifests::Target;
use crate::systems::bindy::Fleet;
use crate::systems::bindy::zones::Zones;
use crate::systems::bindy::zones::mounted::ConfigMaps;
use crate::systems::{Kind, System};

pub(super) fn zones<'a>(target: &Target<'a>, fleets: &[Fleet]) -> Zones<'a> {
    let manifests = target.manifests;
    // What a patch that was not built makes of a ConfigMap is not known.
    let patches = target.patches.iter().map(|id| &manifests[*id]);
    let patched: Vec<_> = patches
        .filter(|object| object.kind == Kind::ConfigMap)
        .map(|object| &object.name)
        .collect();
    let (mut objects, mut config_maps) = (Vec::new(), Vec::new());
    for &(id, visibility) in &target.members {
        let object = &manifests[id];
        if object.kind.system() == System::Zones {
            objects.push(target.resource(id, visibility));
        } else if object.kind == Kind::ConfigMap && !patched.contains(&&object.name) {
            config_maps.push(target.resource(id, visibility));
        }
    }
    if objects.is_empty() && fleets.is_empty() {
        return Zones::default();
    }
    Zones::new(&objects, ConfigMaps::new(config_maps), fleets)
}
