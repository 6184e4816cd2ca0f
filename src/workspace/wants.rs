//! What the builds of a revision need from elsewhere.

use std::collections::BTreeSet;

use super::files::ListedFiles;
use super::{Listing, Opened, Request, configuration};
use crate::build::{BuildScope, Builder, RemoteRef};
use crate::failure::Result;
use crate::gap::Reason;
use crate::manifests::Reading;
use crate::source::Revision;

pub struct Wants {
    /// Whether or not the cache has them. What is behind one that it lacks is not yet known.
    pub remote: BTreeSet<RemoteRef>,
    /// The helps of builds that lack a program, and so may need more than is known.
    pub programs: BTreeSet<String>,
}

impl Request {
    /// A revision with its own copy of the file that `--config` names, so that no later change has a say in it.
    pub fn open_as_committed(&self, revision: &Revision) -> Result<Opened> {
        let mut opened = self.open(revision)?;
        if let Some(file) = &self.config
            && opened.tree.is_content(&opened.tree.absolute(file))
        {
            opened.config = configuration::load_committed(&opened.tree, file)?;
        }
        Ok(opened)
    }

    /// Makes the builds, since what one yields may ask for more.
    pub fn wants(&self, opened: &Opened, revision: &Revision) -> Result<Wants> {
        let mut listing = match revision {
            // As for `diff`, a path need not be on this side.
            Revision::Commit(_) => Listing::new(opened, self, &self.paths, &[&opened.config])?,
            _ => self.list(opened, revision)?,
        };
        let Opened { tree, config } = opened;
        let options = self.build_options(tree, config);
        listing.add_helmfile_states(tree, config, Builder::new(tree, options.clone()))?;
        listing.sort();
        let files = ListedFiles::read(tree, &listing, Reading::default(), false)?;
        let mut builder = Builder::new(tree, options);
        let builds = builder.build(&BuildScope {
            inputs: &listing.inputs,
            starts: &listing.starts,
            declaring: &files.declaring(),
        });
        let missing = builds.into_iter().flat_map(|build| build.missing);
        let programs = missing.filter(|missing| missing.reason == Reason::ProgramMissing);
        Ok(Wants {
            remote: builder.wants(),
            programs: programs.map(|missing| missing.help).collect(),
        })
    }
}
