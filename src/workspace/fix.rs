//! Tries fixes out. The files are read, built and judged again with the new texts, and nothing is written.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use super::{Listing, Opened, Request, Workspace};
use crate::failure::Result;
use crate::lint::fix::{Baseline, FixPlan, Regression, Rewrite, SkipReason};
use crate::lint::{Diagnostic, FileReach, Project};

impl Request {
    /// The fixes of the `wanted` findings that can be written, and that leave the whole result no worse.
    pub fn plan_fixes<'a>(
        &self,
        workspace: &'a Workspace,
        findings: &'a [Diagnostic],
        wanted: impl Fn(&Diagnostic) -> bool,
    ) -> FixPlan<'a> {
        let mut plan = FixPlan::new(&workspace.project.manifests, findings, wanted);
        let mut names = HashMap::new();
        plan.leave(|fix| match writable(&fix.file.path) {
            Ok(identity) if *names.entry(identity).or_insert(&fix.file.path) == &fix.file.path => {
                None
            }
            Ok(_) => Some(SkipReason::Linked),
            Err(skip_reason) => Some(skip_reason),
        });
        if !plan.fixes.is_empty() && self.try_out(workspace, &mut plan).is_err() {
            plan.leave(|_| Some(SkipReason::Unchecked));
        }
        plan
    }

    fn try_out(&self, judged: &Workspace, plan: &mut FixPlan) -> Result<()> {
        // A file may be in other targets too. To learn which read it, none need be built.
        let survey = Request {
            target: None,
            only_targets: Some(BTreeSet::new()),
            ..self.clone()
        };
        let wider = match self.wider_listing(judged, plan)? {
            Some(listing) => Some(survey.read(judged.reopen(&[]), listing)?),
            None => None,
        };
        let whole = wider.as_ref().unwrap_or(judged);
        let reach = reach_of(plan, &whole.project);
        let listing = whole.listing.within(&reach);
        let request = Request {
            only_targets: Some(reach.targets),
            ..survey
        };
        let is_all_that_was_judged = wider.is_none()
            && judged.project.manifests.builds.is_empty()
            && listing.inputs.len() == judged.listing.inputs.len();
        let part;
        let unfixed = if is_all_that_was_judged {
            judged
        } else {
            part = request.read(whole.reopen(&[]), listing)?;
            &part
        };

        let before = Baseline::of(&unfixed.project);
        plan.leave(|fix| {
            before
                .is_blind_to(&fix.file.path)
                .then_some(SkipReason::Unchecked)
        });
        plan.keep_harmless(|fixes, rewrites| {
            match request.read(unfixed.reopen(rewrites), unfixed.listing.clone()) {
                Ok(fixed) => before.harms(
                    &Baseline::of(&fixed.project),
                    fixes,
                    &judged.project.manifests,
                ),
                Err(_) => vec![Regression::default()],
            }
        });
        Ok(())
    }

    /// The whole repository, if only a part was judged and the rest can rest on a fixed file, as an overlay does on
    /// its base.
    fn wider_listing(&self, judged: &Workspace, plan: &FixPlan) -> Result<Option<Listing>> {
        let Workspace {
            tree,
            listing,
            project,
            ..
        } = judged;
        let top = tree.root.as_ref().unwrap_or(&tree.cwd);
        let is_part = top.parent().is_some()
            && listing
                .starts
                .iter()
                .all(|start| start.starts_with(top) && start != top);
        let feeds_builds =
            plan.fixes.iter().any(|fix| fix.file.is_listed) || !project.manifests.builds.is_empty();
        let paths = if is_part && feeds_builds {
            std::slice::from_ref(top)
        } else if self.target.is_some() {
            &listing.starts
        } else {
            return Ok(None);
        };
        let mut wider = Listing::new(
            &judged.reopen(&[]),
            &Request::default(),
            paths,
            &[&project.config],
        )?;
        wider.sort();
        let mut named = listing.inputs.clone();
        named.retain(|input| !wider.holds(&input.path));
        wider.inputs.extend(named);
        Ok(Some(wider))
    }
}

impl Workspace {
    fn reopen(&self, rewrites: &[Rewrite]) -> Opened {
        let mut texts = self.tree.texts().clone();
        for (file, text) in rewrites {
            // A build reads through a link to its target.
            texts.extend(fs::canonicalize(&file.path).map(|target| (target, text.clone())));
            texts.insert(file.path.clone(), text.clone());
        }
        Opened {
            tree: self.tree.with_texts(texts),
            config: self.project.config.clone(),
        }
    }
}

/// No fix changes a label, so each stays within its object's namespace.
fn reach_of<'a>(plan: &FixPlan, project: &'a Project) -> FileReach<'a> {
    let fixes = plan.fixes.iter();
    let files = fixes.clone().map(|fix| fix.file.path.as_os_str()).collect();
    let namespaces: Option<_> = fixes.map(|fix| fix.object.namespace.as_deref()).collect();
    project.reach(&files, namespaces.as_ref())
}

/// What tells a file from every other, whatever its names, if the user may write it.
#[cfg(unix)]
fn writable(path: &Path) -> Result<(u64, u64), SkipReason> {
    use std::os::unix::fs::MetadataExt;
    let found = unprotected(path)?;
    match rustix::fs::access(path, rustix::fs::Access::WRITE_OK) {
        Ok(()) => Ok((found.dev(), found.ino())),
        Err(_) => Err(SkipReason::ReadOnly),
    }
}

#[cfg(not(unix))]
fn writable(path: &Path) -> Result<std::path::PathBuf, SkipReason> {
    unprotected(path)?;
    fs::canonicalize(path).map_err(|_| SkipReason::NotOnDisk)
}

/// The superuser may write any file, but one that is marked read-only is meant to stay as it is.
fn unprotected(path: &Path) -> Result<fs::Metadata, SkipReason> {
    match fs::metadata(path) {
        Ok(found) if found.permissions().readonly() => Err(SkipReason::ReadOnly),
        Ok(found) if found.is_file() => Ok(found),
        _ => Err(SkipReason::NotOnDisk),
    }
}
