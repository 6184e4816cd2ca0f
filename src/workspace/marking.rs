//! Builds again with markers, where the layers alone do not tell who wrote a value, or whether it came out.

use rayon::prelude::*;

use super::Workspace;
use crate::build::BuildOverrides;
use crate::deployed::Output;
use crate::lint::{self, LintResult, Purpose, RawFindings, Suppression};
use crate::manifests::Anchor;
use crate::trace::MarkedBuild;

/// A value passes through at most this many builds that need a probe, as from an overlay into a HelmRelease's chart.
const MOST_ROUNDS: usize = 4;

impl Workspace {
    /// Every rule on every target, with each finding at the line that wrote it. Without `notes`, those are left out.
    pub fn check(&mut self, suppression: Suppression, notes: bool) -> LintResult {
        let purpose = Purpose::Check(suppression);
        self.examine(purpose, notes)
            .conclude(&self.project, purpose)
    }

    /// Makes the places of the warnings and errors sure, for a command that finds them again by itself.
    pub fn trace_findings(&mut self) {
        let builds = &self.project.manifests.builds;
        if builds.iter().any(|built| built.stream.is_some()) {
            self.examine(Purpose::Check(Suppression::Audited), false);
        }
    }

    pub(super) fn trace_wanted(&mut self) -> bool {
        let wanted = self.project.tracer().take_wanted();
        self.trace(&wanted)
    }

    fn examine(&mut self, purpose: Purpose, notes: bool) -> RawFindings {
        self.build_marked(self.project.tracer().setting_probes());
        let mut examination = lint::examine(&self.project, purpose);
        if !notes {
            examination.drop_notes(&self.project);
        }
        if !self.project.manifests.builds.is_empty() {
            self.trace(&Vec::from_iter(examination.anchors().cloned()));
        }
        examination
    }

    /// Returns whether any of the places needed a marked build.
    fn trace(&mut self, anchors: &[Anchor]) -> bool {
        for round in 0..MOST_ROUNDS {
            let probes = self.project.tracer().probes(anchors);
            if probes.is_empty() {
                return round > 0;
            }
            self.build_marked(probes);
        }
        true
    }

    fn build_marked(&mut self, mut probes: Vec<MarkedBuild>) {
        let Some(builder) = &self.builder else {
            return;
        };
        let builds = &self.project.manifests.builds;
        let outputs: Vec<_> = probes
            .par_iter_mut()
            .with_max_len(1)
            .map(|probe| {
                let name = &builds[probe.build.0].build.name;
                tracing::debug!("building {name} again with markers, to trace its values");
                let overrides = BuildOverrides {
                    files: std::mem::take(&mut probe.files),
                    nodes: std::mem::take(&mut probe.nodes),
                };
                builder.rebuild(probe.build, &overrides).output
            })
            .collect();
        for (probe, output) in probes.iter().zip(&outputs) {
            let stream = match output {
                Output::Stream(text) => Some(text.as_str()),
                _ => None,
            };
            self.project
                .traces
                .learn(&self.project.manifests, probe, stream);
        }
    }
}
