//! Which targets nothing deploys, in a repository where Flux, Argo CD or helmfile says what is deployed.
//!
//! Such a target is still built and checked. In doubt, a target counts as deployed.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::BuildContext;
use super::gitops::{GitOpsKind, is_conventional_home};
use super::spec::BuildSpec;
use crate::deployed::{Build, Output};
use crate::gap::Reason;

/// Where a chain of builds begins, unless Argo CD or helmfile asks for it.
#[derive(Clone, Debug)]
pub struct BuildStart {
    pub kind: StartKind,
    /// The folder that stands for its cluster.
    pub home: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartKind {
    /// A release in strew.yaml.
    Configured,
    /// A Flux object, or a kustomization or a chart of controllers' objects. A person or a bootstrap may apply it.
    ByHand,
    /// A Flux object in a folder that is deployed without it.
    PassedOver,
    /// Any other kustomization or chart that nothing lists.
    Unlisted,
}

struct TargetBuilds<'a> {
    start: Option<&'a BuildStart>,
    builds: Vec<(&'a BuildSpec, &'a Build)>,
}

/// Sets `is_left_over`. There is one build spec for each build.
pub fn mark(context: &BuildContext, specs: &[BuildSpec], builds: &mut [Build]) {
    let mut targets = BTreeMap::new();
    for (spec, build) in specs.iter().zip(&*builds) {
        let target = targets.entry(&spec.target).or_insert(TargetBuilds {
            start: spec.start.as_ref(),
            builds: Vec::new(),
        });
        target.builds.push((spec, build));
    }
    let evidence = DeployedEvidence::of(context, &Vec::from_iter(targets.values()));
    let left_over = (targets.iter()).filter(|(_, target)| evidence.shows_left_over(target));
    let names: HashSet<_> = left_over.map(|(name, _)| *name).collect();
    for build in builds {
        build.is_left_over = names.contains(&build.target);
    }
}

/// What the targets that may be deployed say of the others.
struct DeployedEvidence<'a> {
    context: &'a BuildContext,
    /// Some controller, or helmfile, deploys files of this repository.
    has_deployer: bool,
    /// A build that may deploy any folder did not run.
    has_unbuilt_deployer: bool,
    /// A set's inputs are not all known, and may name any folder.
    has_open_set: bool,
    /// The folders from which a sure cluster takes files, and which do not hold that cluster's own folder.
    stocks: HashSet<&'a Path>,
}

impl<'a> DeployedEvidence<'a> {
    fn of(context: &'a BuildContext, targets: &[&'a TargetBuilds<'a>]) -> Self {
        let mut evidence = Self {
            context,
            has_deployer: false,
            has_unbuilt_deployer: false,
            has_open_set: false,
            stocks: stocks(context, targets),
        };
        for target in targets {
            if !evidence.is_shelved(target) && !evidence.is_unreached(target) {
                for (spec, build) in &target.builds {
                    evidence.add(spec, build);
                }
            }
        }
        evidence
    }

    fn add(&mut self, spec: &BuildSpec, build: &Build) {
        let (is_deployer, may_deploy_any) = match (spec.declarer, &spec.start) {
            (Some(kind), _) => (kind.deploys_folders(), kind.deploys_folders()),
            (None, Some(start)) => (false, start.kind == StartKind::ByHand),
            // One with no source is a state of helmfile that could not be loaded.
            (None, None) => (true, spec.sources.is_empty()),
        };
        self.has_deployer |= is_deployer && !build.reads.is_empty();
        let mut reasons = build.missing.iter().map(|gap| gap.reason);
        self.has_unbuilt_deployer |= may_deploy_any
            && matches!(build.output, Output::Unbuilt)
            && !reasons.all(|reason| matches!(reason, Reason::NotFetched | Reason::NotOffline));
        self.has_open_set |= !build.missing.is_empty()
            && matches!(
                spec.declarer,
                Some(GitOpsKind::ApplicationSet | GitOpsKind::ResourceSet)
            );
    }

    fn shows_left_over(&self, target: &TargetBuilds) -> bool {
        let is_unlisted = target.kind() == Some(StartKind::Unlisted);
        let may_be_reached = self.has_unbuilt_deployer || (self.has_open_set && is_unlisted);
        self.has_deployer
            && (self.is_shelved(target) || (self.is_unreached(target) && !may_be_reached))
    }

    /// Whether it lies in a hidden folder, such as `.archive`.
    fn is_shelved(&self, target: &TargetBuilds) -> bool {
        target.start.is_some_and(|start| {
            start.kind != StartKind::Configured
                && is_hidden(self.context, &start.home)
                && !target.deploys_itself()
        })
    }

    fn is_unreached(&self, target: &TargetBuilds) -> bool {
        let Some(start) = target.start else {
            return false;
        };
        match start.kind {
            StartKind::Configured => false,
            StartKind::PassedOver => true,
            StartKind::Unlisted => !is_conventional_home(&start.home),
            StartKind::ByHand => {
                let mut above = start.home.ancestors();
                !target.is_sure(self.context) && above.any(|folder| self.stocks.contains(folder))
            }
        }
    }
}

fn stocks<'a>(context: &BuildContext, targets: &[&'a TargetBuilds<'a>]) -> HashSet<&'a Path> {
    let mut stocks = HashSet::new();
    for target in targets.iter().filter(|target| target.is_sure(context)) {
        let Some(BuildStart { home, .. }) = target.start else {
            continue;
        };
        for file in target.builds.iter().flat_map(|(_, build)| &build.reads) {
            let folders = file.ancestors().skip(1);
            stocks.extend(folders.take_while(|folder| !home.starts_with(folder)));
        }
    }
    stocks
}

fn below_top<'p>(context: &BuildContext, path: &'p Path) -> &'p Path {
    path.strip_prefix(&context.top.path)
        .unwrap_or(Path::new(""))
}

fn is_hidden(context: &BuildContext, folder: &Path) -> bool {
    let mut names = below_top(context, folder).iter();
    names.any(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl TargetBuilds<'_> {
    fn kind(&self) -> Option<StartKind> {
        self.start.map(|start| start.kind)
    }

    /// As after `flux bootstrap`.
    fn deploys_itself(&self) -> bool {
        self.start.is_some_and(|start| {
            self.builds.iter().any(|(spec, build)| {
                spec.declarer.is_some_and(GitOpsKind::deploys_folders)
                    && start.home.starts_with(&build.root)
            })
        })
    }

    /// Whether it is a cluster by more than the lack of anything that applies it.
    fn is_sure(&self, context: &BuildContext) -> bool {
        self.start.is_some_and(|start| {
            let mut names = below_top(context, &start.home).iter();
            let is_named_so = names.any(|name| name == "cluster" || name == "clusters");
            start.kind == StartKind::ByHand
                && (self.deploys_itself() || (is_named_so && !is_hidden(context, &start.home)))
        })
    }
}
