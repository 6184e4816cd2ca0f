//! Holds each Flux Kustomization of a sandbox to the real `flux`, whenever a test runs strew on changed files.
//!
//! `flux` builds no HelmRelease, so of those it judges the object that the Kustomization yields, and Helm the rest.
//! The tests of fetching and of untrusted input go without it, since `flux` would follow their remote references.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::flux;
use crate::support::{Run, STREW, Sandbox, each, parse, run, text};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    SameObjects,
    BothRefuse,
    /// A ResourceSet, or the Kustomization of a FluxInstance. Only `flux-operator` makes those, and conda-forge and
    /// Debian do not have it.
    NeedsOperator,
    /// A fetched source, another revision, or an artifact that a pipeline or a generator packs.
    NeedsSourceController,
    /// A variable that is in no file.
    NeedsCluster,
}

/// For `Sandbox::refereed_by`.
#[expect(
    clippy::print_stdout,
    reason = "`--nocapture` shows what was not judged"
)]
pub fn judge_if_changed(sandbox: &Sandbox) {
    let mut hasher = DefaultHasher::new();
    for file in files_below(&sandbox.path("")) {
        (&file, std::fs::read(&file).unwrap()).hash(&mut hasher);
    }
    let mark = sandbox.outside(&format!("refereed-{}", hasher.finish()));
    if std::fs::create_dir(mark).is_ok() {
        println!("flux: {:?}", judge(sandbox));
    }
}

/// The verdict on each Kustomization and ResourceSet. It panics where strew and Flux differ.
pub fn judge(sandbox: &Sandbox) -> Vec<(String, Verdict)> {
    let (mut verdicts, archives) = (Vec::new(), tempfile::tempdir().unwrap());
    let listed = strew(sandbox, &["targets", "--format=json"]).json();
    for target in each(&listed["targets"]).filter(|target| target["name"].is_string()) {
        let built = strew(sandbox, &["build", "--target", text(&target["name"])]);
        let mut cluster = Cluster {
            sandbox,
            ours: Vec::from_iter(parse(&built.stdout).into_iter().map(comparable)),
            theirs: Vec::new(),
            archives: archives.path(),
            written: written_objects(sandbox),
        };
        let mut is_all_judged = target["looseObjects"] == 0;
        for build in each(&target["builds"]) {
            let verdict = cluster.judge(build);
            is_all_judged &= verdict == Some(Verdict::SameObjects);
            verdicts.extend(verdict.map(|verdict| (text(&build["name"]).into(), verdict)));
        }
        if is_all_judged {
            assert_among(&cluster.ours, &cluster.theirs);
        }
    }
    verdicts
}

/// With every program, and a cache of its own.
fn strew(sandbox: &Sandbox, arguments: &[&str]) -> Run {
    let mut command = sandbox.command(STREW);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command.env("STREW_CACHE_DIR", sandbox.outside("referee-cache"));
    run(command.args(arguments), "").ran()
}

struct Cluster<'a> {
    sandbox: &'a Sandbox,
    /// What strew gives it.
    ours: Vec<Value>,
    /// What Flux has given it so far.
    theirs: Vec<Value>,
    written: Vec<Value>,
    /// Where each source is packed, once.
    archives: &'a Path,
}

impl Cluster<'_> {
    /// `None` for a build of another kind.
    fn judge(&mut self, build: &Value) -> Option<Verdict> {
        let title = text(&build["name"]);
        let (kind, name) = (title.split('/').next()?, title.rsplit('/').next()?);
        if !matches!(kind, "Kustomization" | "ResourceSet") {
            return None;
        }
        let Some(object) = self.find(kind, name).filter(|_| kind == "Kustomization") else {
            return Some(Verdict::NeedsOperator);
        };
        let mut object = object.clone();
        let reasons = Vec::from_iter(each(&build["missing"]).map(|gap| text(&gap["reason"])));
        let artifact = tempfile::tempdir().unwrap();
        let is_remote = reasons.contains(&"not-fetched") || reasons.contains(&"not-offline");
        if is_remote || !self.unpack(&object["spec"]["sourceRef"], artifact.path()) {
            return Some(Verdict::NeedsSourceController);
        }
        if !self.inline_variables(&mut object) {
            return Some(Verdict::NeedsCluster);
        }
        let answer = self.flux_build(&object, artifact.path());
        if answer.stderr.contains("variable not set") {
            return Some(Verdict::NeedsCluster);
        }
        let is_refused = reasons.contains(&"build-failed");
        assert_eq!(answer.status != 0, is_refused, "{build:#}\n{answer:#?}");
        if is_refused {
            return Some(Verdict::BothRefuse);
        }
        let mut objects = Vec::from_iter(parse(&answer.stdout).into_iter().map(comparable));
        // A dry run prints these, and the controller then passes over them.
        objects.retain(|object| {
            let policy = &object["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/ssa"];
            !policy
                .as_str()
                .unwrap_or_default()
                .eq_ignore_ascii_case("ignore")
        });
        assert_among(&objects, &self.ours);
        self.theirs.extend(objects);
        Some(Verdict::SameObjects)
    }

    /// As it is applied, or else as it is written. strew prints no Secret's values.
    fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        // A folder may be built by itself before the Kustomization that it yields builds it again.
        let applied = self.ours.iter().rev().filter(|_| kind != "Secret");
        let mut objects = applied.chain(&self.written);
        objects.find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
    }

    /// A dry run reads no ConfigMap, so their data is written under `substitute`. False if one is in no file.
    fn inline_variables(&self, kustomization: &mut Value) -> bool {
        let Some(post_build) = kustomization["spec"].get_mut("postBuild") else {
            return true;
        };
        let mut layers = Vec::new();
        for reference in items(&post_build["substituteFrom"]) {
            match self.find(text(&reference["kind"]), text(&reference["name"])) {
                Some(found) if found["kind"] == "Secret" => layers.push(&found["stringData"]),
                Some(found) => layers.push(&found["data"]),
                None => return false,
            }
        }
        layers.push(&post_build["substitute"]);
        let entries = layers.into_iter().filter_map(Value::as_object).flatten();
        let variables = serde_json::Map::from_iter(entries.map(|(a, b)| (a.clone(), b.clone())));
        post_build["substitute"] = variables.into();
        post_build["substituteFrom"] = json!([]);
        true
    }

    /// Fills a folder with what a GitRepository holds, less what `flux` does not pack. False if that is not at hand.
    fn unpack(&self, reference: &Value, folder: &Path) -> bool {
        let name = text(&reference["name"]);
        let kind = reference["kind"].as_str().unwrap_or("GitRepository");
        let spec = self
            .find(kind, name)
            .map_or(&Value::Null, |source| &source["spec"]);
        let is_at_hand = spec["ref"].is_null() || spec["ref"]["branch"] == "main";
        if kind != "GitRepository" || !is_at_hand {
            return false;
        }
        let top = self.checkout(spec["url"].as_str().unwrap_or(name));
        let archive = self.archives.join(format!("{name}.tgz"));
        if !archive.exists() {
            let mut pack = flux(self.sandbox);
            pack.args(["build", "artifact", "--path"]).arg(&top);
            pack.arg("--output").arg(&archive);
            run(pack.args(["--ignore-paths", &patterns(&top, spec)]), "").expect(0);
        }

        let mut tar = Command::new("tar");
        run(tar.arg("-xf").arg(archive).current_dir(folder), "").expect(0);
        items(&spec["include"])
            .iter()
            .all(|include| self.include(include, folder))
    }

    fn include(&self, include: &Value, folder: &Path) -> bool {
        let other = tempfile::tempdir().unwrap();
        let is_at_hand = self.unpack(&include["repository"], other.path());
        let from = other
            .path()
            .join(include["fromPath"].as_str().unwrap_or("."));
        let to = include
            .get("toPath")
            .unwrap_or(&include["repository"]["name"]);
        for file in files_below(&from) {
            let copy = folder
                .join(text(to))
                .join(file.strip_prefix(&from).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::copy(file, copy).unwrap();
        }
        is_at_hand
    }

    /// The folder that strew.yaml names for a repository, or else the sandbox.
    fn checkout(&self, url: &str) -> PathBuf {
        let sources = self.written.iter().map(|file| &file["build"]["sources"]);
        let mut sources = sources.filter_map(Value::as_object).flatten();
        let found = sources.find(|(key, _)| last_name(key) == last_name(url));
        self.sandbox
            .path(found.map_or(".", |(_, folder)| text(folder)))
    }

    fn flux_build(&self, kustomization: &Value, artifact: &Path) -> Run {
        let (metadata, spec) = (&kustomization["metadata"], &kustomization["spec"]);
        let file = self.sandbox.outside("kustomization.json");
        std::fs::write(&file, kustomization.to_string()).unwrap();
        let mut command = flux(self.sandbox);
        command.args(["build", "kustomization", text(&metadata["name"])]);
        command.args(["--namespace", text(&metadata["namespace"])]);
        command.args(["--dry-run", "--strict-substitute", "--kustomization-file"]);
        command.arg(file).arg("--path");
        command.arg(format!("./{}", spec["path"].as_str().unwrap_or_default()));
        // The command always has the default patterns, but a source has them only if it has no others.
        if artifact.join(".sourceignore").exists() {
            command.arg("--ignore-paths=!.github/");
        }
        run(command.current_dir(artifact), "")
    }
}

fn last_name(url: &str) -> Option<&str> {
    url.trim_end_matches(".git").rsplit(['/', ':']).next()
}

/// Those of each `.gitignore` and `.sourceignore`, from the top, and then the source's own, as one flag takes them.
fn patterns(top: &Path, source: &Value) -> String {
    let mut patterns = vec![".git/".to_owned()];
    if source["sparseCheckout"].is_array() {
        patterns.push("/*".into());
        let folders = each(&source["sparseCheckout"]).map(text);
        patterns.extend(folders.map(|folder| format!("!/{}", folder.trim_start_matches("./"))));
    }
    for file in files_below(top)
        .filter(|file| file.ends_with(".sourceignore") || file.ends_with(".gitignore"))
    {
        let folder = file.parent().unwrap().strip_prefix(top).unwrap();
        for line in std::fs::read_to_string(&file).unwrap().lines() {
            let (negation, pattern) = line.split_at(line.starts_with('!').into());
            patterns.push(format!("{negation}{}", folder.join(pattern).display()));
        }
    }
    let own = source["ignore"].as_str().unwrap_or_default();
    patterns.extend(own.lines().map(String::from));
    patterns.join(",")
}

/// A folder's own files come before those of its subfolders.
fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(folder)
        .sort_by_key(|entry| (entry.file_type().is_dir(), entry.path().to_owned()));
    let entries = walk
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path)
}

/// A file is read as far as it is YAML, which a chart's template is not.
fn written_objects(sandbox: &Sandbox) -> Vec<Value> {
    let mut objects = Vec::new();
    for file in files_below(&sandbox.path("")) {
        let content = std::fs::read(file).unwrap();
        let documents = serde_yaml::Deserializer::from_slice(&content);
        objects.extend(documents.map_while(|document| Value::deserialize(document).ok()));
    }
    objects
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Each hides the values of Secrets in its own way, so those are left out.
fn assert_among(objects: &[Value], others: &[Value]) {
    for object in objects.iter().filter(|object| object["kind"] != "Secret") {
        assert!(others.contains(object), "{object:#} is not in {others:#?}");
    }
}

/// Without the labels that name the owner, which reach no Pod.
fn comparable(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    let mut labels = metadata.remove("labels").unwrap_or_default();
    if let Some(labels) = labels.as_object_mut() {
        labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/name"));
    }
    if labels.as_object().is_some_and(|labels| !labels.is_empty()) {
        metadata.insert("labels".into(), labels);
    }
    object
}
