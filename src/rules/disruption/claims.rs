//! Volume claims that two Pods of one workload cannot always mount at once.

use super::rollout::{self, RECREATE_TEXT};
use crate::kube::{AccessMode, Claim, Controller, PodSet};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::spread::rollout::{held_claim, is_contended};
use crate::wording::count;

rules! {
    /// Several replicas that mount one `ReadWriteOnce` or `ReadWriteOncePod` claim.
    ///
    /// Under `ReadWriteOnce` only those on one node start, which is a warning. Under `ReadWriteOncePod` only one does,
    /// which is an error. Pods that are held to one node are left alone. It is a note if the name of the storage class
    /// suggests a local volume or a file share, since those are mounted whatever the mode says.
    ///
    /// ```diff
    ///  kind: PersistentVolumeClaim
    ///  metadata: {name: files}
    ///  spec:
    /// -  accessModes: [ReadWriteOnce]
    /// +  accessModes: [ReadWriteMany]
    ///  ---
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 2
    ///    template:
    ///      spec:
    ///        volumes:
    ///        - {name: files, persistentVolumeClaim: {claimName: files}}
    /// ```
    SHARED = "rollout-replicas-share-claim", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for set in &model.pods {
        if set.claims.is_empty() || !set.has_known_count() || !set.is_replaced_on_eviction() {
            continue;
        }
        if set.replicas > 1 {
            let claims = set.claims.iter().rev();
            let contended = claims.filter(|claim| is_contended(claim, set, model.nodes_for(set)));
            if let Some(claim) = contended.max_by_key(|claim| severity(claim)) {
                shared(set, claim, findings);
            }
        } else if let Some(claim) = held_claim(set, model.nodes_for(set)) {
            held(set, claim, findings);
        }
    }
}

fn severity(claim: &Claim) -> Severity {
    match &claim.volume {
        Some(volume) if volume.access == AccessMode::OnePod => Severity::Error,
        Some(volume) if volume.seems_detached => Severity::Note,
        _ => Severity::Warning,
    }
}

/// What a finding assumes, if it has reason to doubt it.
fn assumption(claim: &Claim) -> &'static str {
    match severity(claim) {
        Severity::Note => ", unless the volume is local or a file share, as its class suggests",
        _ => "",
    }
}

fn shared(set: &PodSet, claim: &Claim, findings: &mut Findings) {
    let Some(volume) = &claim.volume else { return };
    let (mode, effect) = match volume.access {
        AccessMode::OnePod => ("ReadWriteOncePod", "only one starts"),
        _ => ("ReadWriteOnce", "only those on one node start"),
    };
    let message = format!(
        "{} of {} mount the `{mode}` claim `{}`, so {effect}{}",
        count(set.replicas, "Pod"),
        set.describe(),
        claim.name,
        assumption(claim)
    );
    let help = match set.controller {
        Controller::StatefulSet => "use `volumeClaimTemplates`, or a `ReadWriteMany` claim",
        _ => "use a `ReadWriteMany` claim, or a StatefulSet with `volumeClaimTemplates`",
    };
    findings
        .report(&SHARED, claim.at.clone(), message)
        .severity(severity(claim))
        .related(&volume.at, "the claim's mode")
        .help(help);
}

fn held(set: &PodSet, claim: &Claim, findings: &mut Findings) {
    let Some(volume) = &claim.volume else { return };
    let (name, held) = (set.describe(), &claim.name);
    let message = match volume.access {
        AccessMode::OnePod => format!(
            "no rollout of {name} can finish: the old Pod holds the `ReadWriteOncePod` claim `{held}` until the new one is ready"
        ),
        _ => format!(
            "a rollout of {name} hangs if the new Pod lands on another node: the old Pod holds the `ReadWriteOnce` claim `{held}` until it is ready{}",
            assumption(claim)
        ),
    };
    let help = rollout::own_remedy(set).unwrap_or_else(|| format!("set `{RECREATE_TEXT}`"));
    rollout::report(set, &claim.at, message, help, severity(claim), findings);
}
