//! What Helm charts and kustomizations say about the files around them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{Content, Input, Tree, normalise};
use crate::failure::Result;
use crate::kube::label;
use crate::yaml::{self, Documents, Node};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|name| NAMES.iter().any(|known| name == *known))
}

#[derive(Default)]
pub struct Overlays {
    /// Each patch file, with the kind that its `target` names.
    patches: HashMap<PathBuf, String>,
    /// For a file or folder, the folders whose kustomizations list it.
    listed_by: HashMap<PathBuf, Vec<PathBuf>>,
    /// For a kustomization's folder, the labels that it sets.
    labels: HashMap<PathBuf, Vec<(String, String)>>,
}

impl Overlays {
    /// From the kustomizations among `inputs`, and those in the folders above `starts`.
    pub fn read(tree: &Tree, inputs: &[Input], starts: &[PathBuf]) -> Result<Self> {
        let mut files: Vec<_> = inputs.iter().filter(|input| is_kustomization(&input.path)).cloned().collect();
        let inside = |folder: &&Path| tree.root.as_ref().is_none_or(|root| folder.starts_with(root));
        let above: BTreeSet<_> = starts.iter().flat_map(|start| start.ancestors().skip(1).take_while(inside)).collect();
        for path in
            above.into_iter().flat_map(|folder| NAMES.map(|name| folder.join(name))).filter(|path| tree.is_file(path))
        {
            files.extend(tree.list(&path)?.into_iter().flatten());
        }
        let parse = |_: &Input, content| {
            let Content::Bytes(bytes) = content else { return None };
            Documents::new(&yaml::decode(bytes).0).filter_map(|document| document.root.ok()).find(Node::is_map)
        };
        let mut overlays = Self::default();
        for (input, root) in files.iter().zip(tree.read_each(&files, &|_| false, parse)?) {
            if let Some((folder, root)) = input.path.parent().zip(root) {
                overlays.add(folder, &root);
            }
        }
        Ok(overlays)
    }

    fn add(&mut self, folder: &Path, root: &Node) {
        let resolve =
            |node: &Node| node.str().filter(|text| !text.contains('\n')).map(|text| normalise(&folder.join(text)));
        for patch in ["patches", "patchesJson6902", "patchesStrategicMerge"].iter().flat_map(|list| root[list].items())
        {
            let file = resolve(patch).or_else(|| resolve(&patch["path"]));
            self.patches.extend(file.map(|file| (file, patch["target"]["kind"].text().to_owned())));
        }
        for listed in
            ["resources", "bases", "components"].iter().flat_map(|list| root[list].items()).filter_map(resolve)
        {
            self.listed_by.entry(listed).or_default().push(folder.into());
        }
        // A component acts on the resources of whatever lists it.
        for component in root["components"].items().iter().filter_map(resolve) {
            self.listed_by.entry(folder.into()).or_default().push(component);
        }
        let reaches_pods = |entry: &&Node| {
            ["includeSelectors", "includeTemplates"].iter().any(|flag| entry[flag].bool() == Some(true))
        };
        let maps = root["labels"]
            .items()
            .iter()
            .filter(reaches_pods)
            .map(|entry| &entry["pairs"])
            .chain([&root["commonLabels"]]);
        self.labels.entry(folder.into()).or_default().extend(maps.flat_map(label::read));
    }

    /// If the file is a patch, the kind that it targets, which may be empty.
    pub fn patch_target(&self, path: &Path) -> Option<&str> {
        if self.patches.is_empty() { None } else { self.patches.get(path).map(String::as_str) }
    }

    /// The labels that some kustomization sets on the Pods in this file.
    pub fn later_labels(&self, path: &Path) -> Vec<(String, String)> {
        if self.listed_by.is_empty() {
            return Vec::new();
        }
        let (mut seen, mut next) = (BTreeSet::new(), vec![path]);
        while let Some(listed) = next.pop() {
            next.extend(
                self.listed_by
                    .get(listed)
                    .into_iter()
                    .flatten()
                    .map(PathBuf::as_path)
                    .filter(|folder| seen.insert(*folder)),
            );
        }
        seen.into_iter().filter_map(|folder| self.labels.get(folder)).flatten().cloned().collect()
    }

    /// Whether the file lies in `templates/` beside a `Chart.yaml`.
    pub fn is_template(tree: &Tree, path: &Path) -> bool {
        path.to_string_lossy().contains("templates")
            && path
                .ancestors()
                .any(|folder| folder.ends_with("templates") && tree.is_file(&folder.with_file_name("Chart.yaml")))
    }
}
