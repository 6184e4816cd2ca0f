//! Finds and reads `strew.yaml`.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::paths::{CONFIGURATION_NAMES, show};
use crate::source::files::Files;
use crate::source::{PathEntry, Tree, read_named};
use crate::yaml::{Node, Null};
use crate::{rules, yaml};

/// The nearest `strew.yaml` from the working folder up to the repository's root, as `tree` has it.
pub fn find(tree: &Tree) -> Result<Config> {
    for (depth, folder) in tree.cwd.ancestors().enumerate() {
        let up = "../".repeat(depth);
        let mut names = CONFIGURATION_NAMES.to_vec();
        names.retain(|name| {
            matches!(
                tree.entry(&folder.join(name)),
                Some(PathEntry::File | PathEntry::Link(_))
            )
        });
        match names[..] {
            [] => {}
            [name] => return read(tree, &(up + name), &folder.join(name)),
            _ => {
                let message = format!("there is both a {up}strew.yaml and a {up}strew.yml");
                return Err(Failure::new(message).help("merge them into the first"));
            }
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    Ok(Config::default())
}

/// It may be one that git ignores, but a link in its place is a path like any other that a repository names.
fn read(tree: &Tree, name: &str, path: &Path) -> Result<Config> {
    let folder = path.parent().unwrap_or(path);
    let tree = tree.holding(folder).with_named([path.into()]);
    let place = tree.rooted(path, folder);
    let (_, file) = Files::new(tree).read(&place).map_err(|cause| {
        Failure::new(format!("what {name} stands for {cause}"))
            .help("put the file itself there, or name one with `--config`")
    })?;
    parse(name, &file.text(), vec![folder.into()])
}

/// `base`, but with each setting that `over` has.
pub fn overlay(base: Config, over: Config) -> Result<Config> {
    let (Some(name), Some(file)) = (&over.name, &base.build.file) else {
        return Ok(over);
    };
    let mut settings = Node::from(base.written.clone());
    if over.nodes.is_some() || !over.node_groups.is_empty() {
        settings.retain(|key| key != "nodes" && key != "nodeGroups");
    }
    settings.merge(&over.written.clone().into(), Null::IsIgnored);
    let bases = Vec::from_iter(file.parent().map(Path::to_owned));
    let mut config = parse(name, &yaml::write(&settings), bases)?;
    config.nodes = over.nodes.or(config.nodes);
    Ok(config)
}

/// The file that `--config` names, always from the disk.
pub fn load(tree: &Tree, file: &Path) -> Result<Config> {
    let path = tree.absolute(file);
    let bytes = read_named(file)?;
    let bases = path
        .parent()
        .into_iter()
        .chain([&*tree.cwd])
        .map(Path::to_owned)
        .collect();
    parse(&show(file), &yaml::decode(bytes).0, bases)
}

/// The file that `--config` names, as a commit has it, or no settings if it has none.
pub fn load_committed(tree: &Tree, file: &Path) -> Result<Config> {
    let path = tree.absolute(file);
    if !tree.is_from_git(&path) || !tree.is_file(&path) {
        return Ok(Config::default());
    }
    read(tree, &show(file), &path)
}

/// Paths in it are relative to `bases[0]`.
pub fn parse(name: &str, text: &str, bases: Vec<PathBuf>) -> Result<Config> {
    let rule_names: Vec<_> = rules::all().map(|rule| rule.name).collect();
    Config::parse(name, text, bases, &rule_names)
}
