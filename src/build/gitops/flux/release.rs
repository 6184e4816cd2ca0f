//! A Flux HelmRelease: a chart, a stack of values, and post-renderers.

use sha2::{Digest, Sha256};

use super::source::{self, SourceRef};
use super::{Reconciliation, SourceIgnore, add_common_labels, patches_and_images};
use crate::build::files::RootedPath;
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::remote::{OciContent, Remote};
use crate::build::spec::{BuildSource, BuildStep, ReleaseSource};
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::wording::hex;
use crate::yaml::Node;

/// A chart's folder, and its `valuesFiles`.
type ReleaseChart = (RootedPath, Vec<RootedPath>);

impl Reconciliation<'_> {
    pub(super) fn release(&mut self) {
        let (object, spec) = (self.object, self.object.spec());
        self.build.namespace = stated(&spec["targetNamespace"]).or(object.namespace.clone());
        let mut release =
            ReleaseSource::new(None, release_name(object), self.build.namespace.clone());
        match self.chart() {
            Ok(_) if Unknown::marks(&release.name) => {
                let message = format!("the release's name, `{}`, is not known", release.name);
                let gap = BuildGap::for_variable(object.site(&object.root), message);
                self.build.missing.push(gap);
            }
            Ok((folder, defaults)) => (release.chart, release.defaults) = (Some(folder), defaults),
            // The chart is what the user must supply first.
            Err(missing) => self.build.missing.insert(0, missing),
        }
        self.add_values(&mut release);
        self.build.sources.push(BuildSource::Release(release));
        for renderer in spec["postRenderers"].items() {
            self.post_render(&patches_and_images(&renderer["kustomize"]));
        }
        let mut labels = spec["commonMetadata"].clone();
        labels.retain(|_| false);
        add_common_labels(&mut labels, spec);
        self.post_render(&labels);
    }

    fn post_render(&mut self, fields: &Node) {
        if !fields.entries().is_empty() {
            let step = BuildStep::Kustomize(self.object.sourced(fields));
            self.build.steps.push(step);
        }
    }

    fn chart(&mut self) -> Result<ReleaseChart, BuildGap> {
        let (object, reference) = (self.object, &self.object.spec()["chartRef"]);
        if reference.is_null() {
            return self.described(object, &object.spec()["chart"]["spec"]);
        }
        if !object.spec()["chart"].is_null() {
            let (title, help) = (object.title(), "remove one of them");
            let message =
                format!("{title} has both `chart` and `chartRef`, which the API server refuses");
            return Err(object.lacks(Reason::BuildFailed, reference, message, help));
        }
        let source = SourceRef::new(self.resolver, object, reference);
        let site = object.site(reference);
        let folder = match source.find().filter(|_| source.stand_in().is_none()) {
            Some(found) if found.kind_name() == "HelmChart" => {
                let chart = self.described(&found.seen_from(object), found.spec());
                return chart.map_err(|missing| BuildGap { site, ..missing });
            }
            Some(found) if found.kind_name() == "OCIRepository" => {
                self.build.missing.extend(found.doubts.clone());
                let remote = source::in_registry(found, OciContent::Chart);
                self.resolver.context.find_remote(&remote, &site)?
            }
            _ => self.use_artifact(source, "Chart.yaml")?.root,
        };
        Ok((folder, Vec::new()))
    }

    /// The chart that the spec of a HelmChart in `owner` describes.
    fn described(&mut self, owner: &GitOpsObject, spec: &Node) -> Result<ReleaseChart, BuildGap> {
        let (context, reference) = (self.resolver.context, &spec["sourceRef"]);
        let source = SourceRef::new(self.resolver, owner, reference);
        let (folder, top) = if reference["kind"].text() != "HelmRepository" {
            let artifact = self.use_artifact(source, spec["chart"].text())?;
            let folder = artifact.join(spec["chart"].text());
            if artifact
                .ignore
                .drops(&context.files, &folder.path.join("Chart.yaml"))
            {
                let message = format!("the source of {} leaves out its chart", self.build.name);
                let gap = owner.lacks(Reason::BuildFailed, spec, message, SourceIgnore::HELP);
                self.build.missing.push(gap);
            }
            (folder, artifact.root)
        } else if let Some(folder) = context.stand_in_for(&chart_in(&source::key(reference), spec))
        {
            (folder.clone(), folder)
        } else {
            let url = source.find().ok_or_else(|| source.undefined())?.spec()["url"].text();
            let folder = context.find_remote(&chart_in(url, spec), &owner.site(spec))?;
            (folder.clone(), folder)
        };
        let mut names = Vec::from_iter(stated(&spec["valuesFile"]));
        names.extend(spec["valuesFiles"].scalars());
        let names = names.iter().map(|name| name.trim_start_matches('/'));
        let mut defaults = Vec::from_iter(names.map(|name| top.join(name)));
        if spec["ignoreMissingValuesFiles"].bool() == Some(true) {
            defaults.retain(|file| context.files.is_file(file));
        }
        Ok((folder, defaults))
    }
}

fn chart_in(repository: &str, spec: &Node) -> Remote {
    let version = stated(&spec["version"]).filter(|version| version != "*");
    Remote::Chart {
        repository: repository.into(),
        name: spec["chart"].text().into(),
        version: version.unwrap_or_default(),
    }
}

fn release_name(object: &GitOpsObject) -> String {
    let prefix = stated(&object.spec()["targetNamespace"]).map(|namespace| namespace + "-");
    let name = stated(&object.spec()["releaseName"]);
    let name = name.unwrap_or_else(|| prefix.unwrap_or_default() + object.name());
    match name.get(..40) {
        Some(start) if name.len() > 53 && !Unknown::marks(&name) => {
            format!("{start}-{}", hex(&Sha256::digest(&name)[..6]))
        }
        _ => name,
    }
}
