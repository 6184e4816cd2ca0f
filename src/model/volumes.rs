//! From a Pod's claims, through volumes and storage classes, to the nodes on which it can run.

use super::scoped::ScopedIndex;
use crate::kube::{Driver, PodSet, Resource, Storage, VolumeReach};
use crate::manifests::Target;
use crate::systems::Kind;
use crate::yaml::{Node, path};

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
/// Past this many, a StatefulSet's Pods are not told apart.
const MOST_ORDINALS: usize = 500;

pub struct Volumes<'a> {
    claims: ScopedIndex<'a>,
    volumes: ScopedIndex<'a>,
    /// The same volumes, by the claims that they are set aside for.
    reserved: ScopedIndex<'a>,
    classes: ScopedIndex<'a>,
}

fn has_mode(claim: &Node, modes: &[&str]) -> bool {
    let mut own = claim["accessModes"].items().iter();
    own.any(|mode| modes.contains(&mode.text()))
}

impl<'a> Volumes<'a> {
    pub fn of(target: &Target<'a>) -> Self {
        let volumes = ScopedIndex::of_kind(target, Kind::PersistentVolume);
        let mut reserved = ScopedIndex::default();
        for volume in volumes.all() {
            let claim = &volume.root["spec"]["claimRef"];
            let is_free = matches!(volume.root["status"]["phase"].text(), "Released" | "Failed");
            if let Some(name) = claim["name"].str().filter(|_| !is_free) {
                reserved.add(claim["namespace"].str(), name, volume);
            }
        }
        Self {
            claims: ScopedIndex::of_kind(target, Kind::PersistentVolumeClaim),
            classes: ScopedIndex::of_kind(target, Kind::StorageClass),
            volumes,
            reserved,
        }
    }

    /// For the set's Pods, which have this spec. `templates` are a StatefulSet's `volumeClaimTemplates`.
    pub fn storage(&self, set: &PodSet, pod: &Node, templates: &[Node]) -> Storage {
        let mut storage = Storage::default();
        for volume in pod["volumes"].items() {
            let ephemeral = &volume["ephemeral"]["volumeClaimTemplate"]["spec"];
            if let Some(name) = volume["persistentVolumeClaim"]["claimName"].str() {
                self.add_claim(&mut storage, set, name);
            } else if ephemeral.is_map() {
                // Each Pod gets a new one, so none stays behind.
                self.add_class(&mut storage, set, ephemeral);
            }
        }
        for template in templates {
            self.add_template(&mut storage, set, template);
        }
        storage
    }

    /// Replaces the guess from a class's name by what its provisioner is known to make.
    pub fn settle_attachment(&self, set: &mut PodSet) {
        let drivers = set
            .claims
            .iter()
            .map(|claim| self.driver_of(set, &claim.name));
        for (driver, claim) in Vec::from_iter(drivers).into_iter().zip(&mut set.claims) {
            if let Some(volume) = &mut claim.volume
                && let Some(driver) = driver.filter(|driver| *driver != Driver::Unknown)
            {
                volume.is_attached = driver == Driver::ZonalDisk;
                volume.seems_detached = false;
            }
        }
    }

    /// Whether a Pod with this spec mounts a volume that its driver attaches to one node at a time.
    pub fn has_attached_disk(&self, set: &PodSet, pod: &Node) -> bool {
        let written = pod["volumes"].items().iter();
        let claims =
            written.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].str());
        claims
            .filter_map(|claim| self.volume_of(set, claim))
            .any(|volume| {
                let spec = &volume.root["spec"];
                Driver::named(spec["csi"]["driver"].text()) == Driver::ZonalDisk
                    && !has_mode(spec, &["ReadWriteMany", "ReadOnlyMany"])
            })
    }

    fn driver_of(&self, set: &PodSet, claim: &str) -> Option<Driver> {
        let claim = self
            .claims
            .find(set.namespace.as_deref(), claim, set.scope)?;
        let class = self.class_of(set, &claim.root["spec"])?;
        Some(Driver::named(class.root["provisioner"].text()))
    }

    fn add_claim(&self, storage: &mut Storage, set: &PodSet, name: &str) {
        let Some(claim) = self.claims.find(set.namespace.as_deref(), name, set.scope) else {
            storage.unseen.push(format!("PersistentVolumeClaim/{name}"));
            storage.stays_in_zone = true;
            return;
        };
        let spec = &claim.root["spec"];
        storage.is_exclusive |= has_mode(spec, &["ReadWriteOncePod"]);
        match (self.volume_of(set, name), spec["volumeName"].text()) {
            (Some(volume), _) => storage.reach.extend(VolumeReach::of_volume(volume)),
            (None, "") => self.add_unbound(storage, set, spec),
            (None, volume) => {
                storage.unseen.push(format!("PersistentVolume/{volume}"));
                storage.stays_in_zone |= !has_mode(spec, &["ReadWriteMany", "ReadOnlyMany"]);
            }
        }
    }

    fn add_template(&self, storage: &mut Storage, set: &PodSet, template: &Node) {
        let told_apart = if self.volumes.is_empty() {
            0
        } else {
            set.replicas.min(MOST_ORDINALS)
        };
        let mut bound = 0;
        for position in 0..told_apart {
            let claim = format!(
                "{}-{}-{}",
                template["metadata"]["name"].text(),
                set.name,
                set.first_ordinal + position
            );
            if let Some(volume) = self.volume_of(set, &claim) {
                let reach = VolumeReach::of_volume(volume).into_iter();
                storage
                    .reach_by_ordinal
                    .extend(reach.map(|reach| (position, reach)));
                bound += 1;
            }
        }
        if bound < set.replicas {
            self.add_unbound(storage, set, &template["spec"]);
        }
    }

    fn volume_of(&self, set: &PodSet, claim: &str) -> Option<Resource<'a>> {
        let (namespace, from) = (set.namespace.as_deref(), set.scope);
        let written = self.claims.find(namespace, claim, from);
        match written.map_or("", |claim| claim.root["spec"]["volumeName"].text()) {
            "" => self.reserved.find(namespace, claim, from),
            name => self.volumes.find(None, name, from),
        }
    }

    fn add_unbound(&self, storage: &mut Storage, set: &PodSet, claim: &Node) {
        let driver = self.add_class(storage, set, claim);
        storage.stays_in_zone |=
            driver != Driver::FileShare && !has_mode(claim, &["ReadWriteMany", "ReadOnlyMany"]);
    }

    /// For a claim whose volume is yet to be made.
    fn add_class(&self, storage: &mut Storage, set: &PodSet, claim: &Node) -> Driver {
        let Some(class) = self.class_of(set, claim) else {
            storage.unseen.push(match claim["storageClassName"].text() {
                "" => "the default StorageClass".into(),
                name => format!("StorageClass/{name}"),
            });
            return Driver::Unknown;
        };
        storage.reach.extend(VolumeReach::of_class(class));
        let driver = Driver::named(class.root["provisioner"].text());
        if driver == Driver::ZonalDisk
            && class.root["volumeBindingMode"].text() != "WaitForFirstConsumer"
        {
            storage.placed_early_by =
                Some((class.name.into(), class.id.at(path!["volumeBindingMode"])));
        }
        driver
    }

    fn class_of(&self, set: &PodSet, claim: &Node) -> Option<Resource<'a>> {
        if let Some(name) = claim["storageClassName"].str() {
            return self.classes.find(None, name, set.scope);
        }
        let defaults = self.classes.all().filter(|class| {
            class.root["metadata"]["annotations"][DEFAULT_CLASS].text() == "true"
                && set.scope.sees(class.scope)
        });
        // Of several, the API server takes the newest.
        defaults.max_by_key(|class| class.root["metadata"]["creationTimestamp"].text())
    }
}
