//! Reads both sides of a change, so that neither its settings nor its layout can take anything out of sight.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Listing, Opened, Request, Workspace, configuration};
use crate::config::Config;
use crate::deployed::Text;
use crate::diff::{Impact, NotComputed, Sides, settings};
use crate::failure::{Failure, Result};
use crate::gap::Reason;
use crate::manifests::{Built, FileError, FileErrorKind, FileGap, Manifests};
use crate::parallel;
use crate::paths::{is_kustomization, relative, show};
use crate::source::files::Files;
use crate::source::{PathEntry, Revision};
use crate::yaml::Span;

/// The side after a change.
pub struct Head {
    /// With the checks of both sides.
    pub workspace: Workspace,
    pub loosened: Option<Loosened>,
    /// References that gave way to others, which the same stand-in was judged for.
    unseen_versions: Vec<[String; 2]>,
}

/// For a change that makes `strew.yaml` check less.
pub struct Loosened {
    pub sections: Vec<&'static str>,
    /// Under the new settings alone.
    pub workspace: Workspace,
}

impl Head {
    /// The effects of the change from `base` to this. They are found twice if a cause takes a marked build to be sure.
    pub fn impact_since(&mut self, base: &mut Workspace) -> Impact {
        let impact = self.impact(base);
        if [base.trace_wanted(), self.workspace.trace_wanted()].contains(&true) {
            return self.impact(base);
        }
        impact
    }

    fn impact(&self, base: &Workspace) -> Impact {
        let projects = Sides {
            base: &base.project,
            head: &self.workspace.project,
        };
        let loosened = self.loosened.as_ref();
        let mut impact = Impact::of(projects, loosened.map(|own| &own.workspace.project));
        for [before, after] in &self.unseen_versions {
            impact
                .not_computed
                .push(NotComputed::behind_stand_in(before, after));
        }
        impact
    }
}

impl Request {
    /// A path need be on only one side.
    pub fn load_both(&self, before: &Revision, after: &Revision) -> Result<(Workspace, Head)> {
        let base = self.open_base(before)?;
        let head = self.open_after(&base.config, after)?;
        let configs = [&base.config, &head.config];
        let old = Listing::new(&base, self, &self.paths, &configs)?;
        let new = Listing::new(&head, self, &self.paths, &configs)?;
        if let Some(path) = old.missing.iter().find(|path| new.missing.contains(path)) {
            return Err(Failure::io("read", path, "it is on neither side"));
        }
        // The second side finds in the cache what the first has built.
        let size = if old.has_builds() {
            0
        } else {
            old.inputs.len()
        };
        let earlier = base.config.clone();
        let (base, head) = parallel::both(
            size,
            || self.read(base, old),
            || self.read_head(head, new, &earlier),
        );
        let (mut base, mut head) = (base?, head?);
        head.workspace.note_what_left_sight(&base);
        if let (Some(earlier), Some(later)) = (&base.builder, &head.workspace.builder) {
            head.unseen_versions = later.stand_ins().left_behind_since(&earlier.stand_ins());
        }
        base.keep_inputs_of_changed_builds(&head.workspace)?;
        head.workspace.keep_inputs_of_changed_builds(&base)?;
        base.trace_findings();
        head.workspace.trace_findings();
        self.check_target(&[&head.workspace.project, &base.project])?;
        Ok((base, head))
    }

    /// An earlier revision, with which to tell the findings of `now` that are new.
    pub fn load_earlier(&self, earlier: &Revision, now: &Revision) -> Result<Workspace> {
        let (base, head) = (self.open_base(earlier)?, self.open(now)?);
        let configs = [&base.config, &head.config];
        let mut listing = Listing::new(&base, self, &self.paths, &configs)?;
        // A file that is gone may have been moved to where we look.
        if !self.paths.is_empty()
            && let Ok(everything) = Listing::new(&base, self, &[], &configs)
        {
            listing.add(everything, |path| !head.tree.is_file(path));
        }
        self.read(base, listing)
    }

    /// As `load`, for a revision that is a change to `base`.
    pub fn load_since(&self, base: &Workspace, now: &Revision) -> Result<Head> {
        let earlier = &base.project.config;
        let opened = self.open_after(earlier, now)?;
        let mut listing = self.list(&opened, now)?;
        if opened.config.exclude.patterns != earlier.exclude.patterns {
            listing = Listing::new(&opened, self, &self.paths, &[earlier, &opened.config])?;
        }
        let mut head = self.read_head(opened, listing, earlier)?;
        head.workspace.note_what_left_sight(base);
        self.check_target(&[&head.workspace.project])?;
        Ok(head)
    }

    /// On both sides, a source that follows the base's branch gets that side's files.
    fn open_after(&self, base: &Config, revision: &Revision) -> Result<Opened> {
        let mut opened = self.open(revision)?;
        opened.config.build.base_revision = base.build.base_revision.clone();
        Ok(opened)
    }

    /// A file that `--config` names serves both sides, but a change can edit it like any other.
    fn open_base(&self, revision: &Revision) -> Result<Opened> {
        let mut opened = self.open(revision)?;
        if let Revision::Commit(name) = revision {
            opened.config.build.base_revision = Some(name.clone());
        }
        let Some(file) = &self.config else {
            return Ok(opened);
        };
        let path = opened.tree.absolute(file);
        if opened.tree.is_from_git(&path)
            && let Ok((_, stored)) =
                Files::new(opened.tree.clone()).read(&opened.tree.rooted(&path, &opened.tree.cwd))
        {
            let bases = path.parent().into_iter().chain([&*opened.tree.cwd]);
            let bases = bases.map(Path::to_owned).collect();
            let earlier = configuration::parse(&show(file), &stored.text(), bases)?;
            settings::take_checks(&mut opened.config, earlier);
        }
        Ok(opened)
    }

    /// `listing` leaves out only what both sides exclude.
    fn read_head(&self, mut opened: Opened, listing: Listing, base: &Config) -> Result<Head> {
        let head = &opened.config;
        let sections = settings::loosened(Sides { base, head });
        let mut loosened = None;
        if !sections.is_empty() {
            let own = Opened {
                tree: opened.tree.clone(),
                config: head.clone(),
            };
            let listing = Listing::new(&own, self, &self.paths, &[head])?;
            let workspace = self.read(own, listing)?;
            loosened = Some(Loosened {
                sections,
                workspace,
            });
            opened.config = settings::with_checks_of_both(Sides { base, head });
        }
        let workspace = self.read(opened, listing)?;
        Ok(Head {
            unseen_versions: Vec::new(),
            workspace,
            loosened,
        })
    }
}

impl Workspace {
    /// Adds a gap for what the base judged, and is not deleted but only no longer read. By itself it would be none.
    fn note_what_left_sight(&mut self, base: &Workspace) {
        for folder in self.folders_that_lead_elsewhere(&base.project.manifests) {
            let gap = FileGap {
                reason: Reason::Unread,
                message: "this folder is now a submodule or a link, which strew does not look into"
                    .into(),
                help: "check it where it is kept".into(),
            };
            self.add_gap(folder, gap);
        }
        for file in self.roots_that_nothing_builds(&base.project.manifests) {
            let gap = FileGap {
                reason: Reason::NotBuilt,
                message: "this was built by itself, and now nothing builds it".into(),
                help: "list it where it is deployed, or delete it".into(),
            };
            self.add_gap(file, gap);
        }
    }

    fn folders_that_lead_elsewhere(&self, base: &Manifests) -> BTreeSet<PathBuf> {
        let files = base.files.iter().filter(|file| file.is_asked_for);
        let folders = BTreeSet::from_iter(files.flat_map(|file| file.path.ancestors().skip(1)));
        let elsewhere = folders
            .into_iter()
            .filter(|folder| self.leads_elsewhere(folder));
        elsewhere.map(Path::to_owned).collect()
    }

    fn leads_elsewhere(&self, folder: &Path) -> bool {
        let mut starts = self.listing.starts.iter();
        let is_inside = starts.any(|start| folder.starts_with(start) && folder != start);
        // A listing has files, and the repositories within it.
        self.listing.holds(folder)
            || (is_inside && matches!(self.tree.entry(folder), Some(PathEntry::Link(_))))
    }

    /// Such as an overlay that has become a Component, or a chart that has become a library.
    fn roots_that_nothing_builds(&self, base: &Manifests) -> BTreeSet<PathBuf> {
        let builds = self.project.manifests.builds.iter();
        let read = BTreeSet::from_iter(builds.flat_map(|built| &built.build.reads));
        let earlier = base.builds.iter().filter(|built| !built.objects.is_empty());
        let roots = earlier.filter_map(root_file);
        let unread = roots.filter(|file| {
            !read.contains(file) && self.listing.holds(file) && self.tree.is_file(file)
        });
        unread.cloned().collect()
    }

    fn add_gap(&mut self, path: PathBuf, gap: FileGap) {
        let manifests = &mut self.project.manifests;
        let name = show(&relative(&path, &self.tree.cwd));
        let known = manifests.files.iter().position(|file| file.path == path);
        let file = known.unwrap_or_else(|| {
            manifests.keep_text(name, path, Vec::new());
            manifests.files.len() - 1
        });
        manifests.file_errors.push(FileError {
            file,
            object: None,
            kind: FileErrorKind::FileGap(gap, Span::default()),
        });
    }
}

/// The `kustomization.yaml` or `Chart.yaml` of a build that nothing else asks for.
fn root_file(built: &Built) -> Option<&PathBuf> {
    match &built.build.declared.text {
        Text::File(path) if built.build.declared.span == Span::default() => {
            (is_kustomization(path) || path.ends_with("Chart.yaml")).then_some(path)
        }
        _ => None,
    }
}
