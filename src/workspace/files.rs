//! Reads the listed files, and those that the builds add, into manifests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Listing;
use crate::build::may_ask_for_builds;
use crate::deployed::Build;
use crate::failure::Result;
use crate::gap::Reason;
use crate::manifests::{
    FileGap, FileOrigin, Kustomizations, Manifests, ParsedFile, Reading, Retention, files_read_by,
};
use crate::paths::{
    KUSTOMIZATION_NAMES, has_extension, is_helmfile, is_kustomization, relative, show,
};
use crate::source::{Content, Input, Tree};
use crate::yaml::{self, Documents, Node};

/// The listed files, read once before anything is known of the builds.
pub(super) struct ListedFiles<'a> {
    tree: &'a Tree,
    listing: &'a Listing,
    reading: Reading<'a>,
    kustomizations: Kustomizations,
    /// One for each of the listing's inputs.
    parsed_files: Vec<ParsedFile>,
}

impl<'a> ListedFiles<'a> {
    /// With `links_count`, a link is read even when its target is too, since the two may belong to different targets.
    pub fn read(
        tree: &'a Tree,
        listing: &'a Listing,
        reading: Reading<'a>,
        links_count: bool,
    ) -> Result<Self> {
        let mut files = Self {
            tree,
            listing,
            reading,
            kustomizations: Kustomizations::default(),
            parsed_files: Vec::new(),
        };
        files.add_kustomizations(&kustomizations_around(tree, listing)?)?;
        files.parsed_files = match &listing.parsed {
            Some(parsed) => {
                parsed.get_or_parse(tree, &listing.inputs, &files.kustomizations, |inputs| {
                    files.parse(inputs, links_count)
                })?
            }
            None => files.parse(&listing.inputs, links_count)?,
        };
        Ok(files)
    }

    fn parse(&self, inputs: &[Input], links_count: bool) -> Result<Vec<ParsedFile>> {
        self.tree.read_each(
            inputs,
            &|target| !links_count && self.listing.holds(target),
            |input, content| self.parsed_file(input, content, true, None),
        )
    }

    /// Those that were not named and may hold a Flux or Argo CD object, or a helmfile state.
    pub fn declaring(&self) -> Vec<PathBuf> {
        let read = self.listing.inputs.iter().zip(&self.parsed_files);
        let declaring = read.filter(|(input, parsed_file)| parsed_file.may_declare && !input.named);
        declaring.map(|(input, _)| input.path.clone()).collect()
    }

    /// Reads what the builds need and the first reading did not keep, and joins it all.
    pub fn into_manifests(mut self, builds: Vec<Build>) -> Result<Manifests> {
        let needs = files_read_by(&builds);
        let mut inputs = Vec::new();
        for (path, need) in &needs {
            match self.listing.position(path) {
                Some(at) if self.parsed_files[at].meets(*need) => {}
                Some(at) => inputs.push(self.listing.inputs[at].clone()),
                None => inputs.extend(unlisted(self.tree, path)?),
            }
        }
        inputs.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut kustomizations = inputs.clone();
        kustomizations
            .retain(|input| is_kustomization(&input.path) && !self.listing.holds(&input.path));
        self.add_kustomizations(&kustomizations)?;
        let parsed_files = self.tree.read_each(&inputs, &|_| false, |input, content| {
            self.parsed_file(
                input,
                content,
                self.listing.holds(&input.path),
                Some(needs[&input.path]),
            )
        })?;
        for (input, parsed_file) in inputs.iter().zip(parsed_files) {
            match self.listing.position(&input.path) {
                Some(at) => self.parsed_files[at] = parsed_file,
                None => self.parsed_files.push(parsed_file),
            }
        }
        Ok(Manifests::new(self.parsed_files, builds, &self.reading))
    }

    fn add_kustomizations(&mut self, inputs: &[Input]) -> Result<()> {
        let roots = self
            .tree
            .read_each(inputs, &|_| false, |_, content| first_map(content))?;
        for (input, root) in inputs.iter().zip(roots) {
            if let Some(folder) = input.path.parent() {
                self.kustomizations.add(folder, &root.unwrap_or_default());
            }
        }
        Ok(())
    }

    fn parsed_file(
        &self,
        input: &Input,
        content: Content,
        is_asked_for: bool,
        need: Option<Retention>,
    ) -> ParsedFile {
        let origin = FileOrigin {
            name: &input.name,
            path: &input.path,
            named: input.named,
            is_asked_for,
            is_template: is_template(self.tree, &input.path)
                || is_for_helmfile(&input.path, &content),
            need,
            may_declare: may_ask_for_builds,
            kustomizations: &self.kustomizations,
        };
        match content {
            Content::Bytes(bytes) => ParsedFile::of_file(&origin, bytes, &self.reading),
            Content::StrayLink => ParsedFile::stray_link(&origin),
            Content::Filtered => ParsedFile::unseen(&origin, filtered()),
            Content::OtherRepository | Content::Nothing => ParsedFile::empty(&origin),
        }
    }
}

fn filtered() -> FileGap {
    FileGap {
        reason: Reason::Unread,
        message:
            "git stores this file through a filter, such as git-crypt or LFS, and strew runs none"
                .into(),
        help: "check the work tree, or list the file under `exclude` in strew.yaml".into(),
    }
}

/// A file that a build reads and the listing lacks, such as a base outside the given folder.
pub(super) fn unlisted(tree: &Tree, path: &Path) -> Result<Option<Input>> {
    if !tree.is_file(path) {
        return Ok(None);
    }
    let Some(mut input) = tree.list(path)?.and_then(|mut inputs| inputs.pop()) else {
        return Ok(None);
    };
    input.name = show(&relative(path, &tree.cwd));
    input.path = path.into();
    input.named = false;
    Ok(Some(input))
}

/// Those in the listing, and those in the folders above the paths that were given.
fn kustomizations_around(tree: &Tree, listing: &Listing) -> Result<Vec<Input>> {
    let listed = listing
        .inputs
        .iter()
        .filter(|input| is_kustomization(&input.path));
    let mut found: Vec<_> = listed.chain(&listing.bystanders).cloned().collect();
    let top = tree.root.as_deref().unwrap_or(Path::new(""));
    let above = listing
        .starts
        .iter()
        .flat_map(|start| start.ancestors().skip(1));
    let above = above.filter(|folder| folder.starts_with(top));
    for folder in BTreeSet::from_iter(above) {
        for name in KUSTOMIZATION_NAMES {
            found.extend(unlisted(tree, &folder.join(name))?);
        }
    }
    Ok(found)
}

fn first_map(content: Content) -> Option<Node> {
    let Content::Bytes(bytes) = content else {
        return None;
    };
    let (text, _) = yaml::decode(bytes);
    Documents::new(&text)
        .filter_map(|document| document.root.ok())
        .find(Node::is_map)
}

/// Whether it is a Go template that helmfile would render. Before version 1 it rendered every state.
fn is_for_helmfile(path: &Path, content: &Content) -> bool {
    let Content::Bytes(bytes) = content else {
        return false;
    };
    has_extension(path, &["gotmpl"])
        || (is_helmfile(path) && bytes.windows(2).any(|pair| pair == b"{{"))
}

/// Whether the file lies in `templates/` beside a `Chart.yaml`.
fn is_template(tree: &Tree, path: &Path) -> bool {
    let mut folders = path
        .ancestors()
        .filter(|folder| folder.ends_with("templates"));
    path.to_string_lossy().contains("templates")
        && folders.any(|folder| tree.is_file(&folder.with_file_name("Chart.yaml")))
}
