//! Builds again with markers, where a finding's line cannot be told from the layers alone.

use rayon::prelude::*;

use super::Workspace;
use crate::build::Overrides;
use crate::deployed::Output;
use crate::lint::{self, LintResult, Purpose, RawFindings, Suppression};

/// A value passes through at most this many builds that need a probe, as from an overlay into a HelmRelease's chart.
const MOST_ROUNDS: usize = 4;

impl Workspace {
    /// Every rule on every target, with each finding at the line that wrote it. Without `notes`, those are left out.
    pub fn check(&mut self, suppression: Suppression, notes: bool) -> LintResult {
        let purpose = Purpose::Check(suppression);
        let mut examination = lint::examine(&self.project, purpose);
        if !notes {
            examination.drop_notes(&self.project);
        }
        self.probe(&examination);
        examination.conclude(&self.project, purpose)
    }

    /// Makes the places of the warnings and errors sure, for a command that finds them again by itself.
    pub fn trace_findings(&mut self) {
        if self
            .project
            .manifests
            .builds
            .iter()
            .any(|built| built.stream.is_some())
        {
            let mut examination =
                lint::examine(&self.project, Purpose::Check(Suppression::Audited));
            examination.drop_notes(&self.project);
            self.probe(&examination);
        }
    }

    fn probe(&mut self, examination: &RawFindings) {
        let Some(builder) = &self.builder else {
            return;
        };
        for _ in 0..MOST_ROUNDS {
            let mut probes = self.project.manifests.probes(examination.anchors());
            if probes.is_empty() {
                return;
            }
            let outputs: Vec<_> = probes
                .par_iter_mut()
                .with_max_len(1)
                .map(|probe| {
                    let overrides = Overrides {
                        files: std::mem::take(&mut probe.files),
                        nodes: std::mem::take(&mut probe.nodes),
                    };
                    builder.rebuild(probe.build, &overrides).output
                })
                .collect();
            for (probe, output) in probes.into_iter().zip(&outputs) {
                let stream = match output {
                    Output::Stream(text) => Some(text.as_str()),
                    _ => None,
                };
                self.project.manifests.learn(probe, stream);
            }
        }
    }
}
