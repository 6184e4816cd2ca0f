//! Builds again with markers, where the layers alone do not tell who wrote a value, or whether it came out.

use rayon::prelude::*;

use super::Workspace;
use crate::build::BuildOverrides;
use crate::deployed::Output;
use crate::lint::{self, LintResult, Purpose, RawFindings, Suppression};
use crate::manifests::Anchor;
use crate::trace::MarkedBuild;

/// A value passes through at most this many builds that need markers, as from an overlay into a HelmRelease's chart.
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
        self.build_marked(self.project.tracer().marked_builds_for_settings());
        let mut raw_findings = lint::examine(&self.project, purpose);
        if !notes {
            raw_findings.drop_notes(&self.project);
        }
        if !self.project.manifests.builds.is_empty() {
            self.trace(&Vec::from_iter(raw_findings.anchors().cloned()));
        }
        raw_findings
    }

    /// Returns whether any of the places needed a marked build.
    fn trace(&mut self, anchors: &[Anchor]) -> bool {
        for round in 0..MOST_ROUNDS {
            let rebuilds = self.project.tracer().marked_builds_for(anchors);
            if rebuilds.is_empty() {
                return round > 0;
            }
            self.build_marked(rebuilds);
        }
        true
    }

    fn build_marked(&mut self, mut rebuilds: Vec<MarkedBuild>) {
        let Some(builder) = &self.builder else {
            return;
        };
        let builds = &self.project.manifests.builds;
        let outputs: Vec<_> = rebuilds
            .par_iter_mut()
            .with_max_len(1)
            .map(|rebuild| {
                let name = &builds[rebuild.build.0].build.name;
                tracing::debug!("building {name} again with markers, to trace its values");
                let overrides = BuildOverrides {
                    files: std::mem::take(&mut rebuild.files),
                    nodes: std::mem::take(&mut rebuild.nodes),
                };
                builder.rebuild(rebuild.build, &overrides).output
            })
            .collect();
        for (rebuild, output) in rebuilds.iter().zip(&outputs) {
            let stream = match output {
                Output::Stream(text) => Some(text.as_str()),
                _ => None,
            };
            self.project
                .traces
                .learn(&self.project.manifests, rebuild, stream);
        }
    }
}
