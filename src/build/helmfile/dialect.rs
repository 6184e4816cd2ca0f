//! What helmfile adds to Go's templates and Sprig. No function runs a program, or reads strew's own environment.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::reader::first_document_as_helmfile;
use super::unknowns::mark_references;
use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::build::template::GoValue::{self, Nil, Str};
use crate::build::template::{Dialect, MapType, MissingKey, call_shared, is_among};
use crate::paths::show;

const FUNCTIONS: &str = "env requiredEnv expandenv exec envExec getHostByName fetchSecretValue expandSecretRefs readFile \
    readDir readDirEntries isFile isDir get getOrNil sprigGet setValueAtPath required toYaml fromYaml tpl include";

pub struct HelmfileDialect<'a> {
    pub context: &'a BuildContext,
    /// What paths start from.
    pub folder: &'a RootedPath,
    pub missing_key: MissingKey,
    pub reads: RefCell<Vec<PathBuf>>,
}

impl Dialect for HelmfileDialect<'_> {
    fn has_function(&self, name: &str) -> bool {
        is_among(name, FUNCTIONS)
    }

    fn call(&self, name: &str, arguments: &[GoValue]) -> Result<Option<GoValue>, String> {
        let files = &self.context.files;
        Ok(Some(match (name, arguments) {
            ("env", [Str(variable)]) => self.variable(variable),
            ("requiredEnv", [Str(variable)]) => {
                required(&format!("`{variable}` is empty"), &self.variable(variable))?
            }
            ("expandenv", [Str(text)]) if !text.contains('$') => Str(text.clone()),
            ("expandenv" | "exec" | "envExec" | "getHostByName" | "fetchSecretValue", _) => {
                GoValue::unknown(name)
            }
            ("expandSecretRefs", [values]) => {
                let mut node = values.to_json().into();
                mark_references(&mut node);
                GoValue::from_yaml(&node.data())
            }
            ("readFile", [Str(path)]) => self.read_file(path),
            ("readDir", [Str(path)]) => self.read_dir(path)?,
            ("readDirEntries", [Str(path)]) => self.read_dir_entries(path)?,
            ("isFile" | "isDir", [Str(path)]) if Path::new(&**path).is_absolute() => {
                GoValue::unknown(name)
            }
            ("isFile", [Str(path)]) => files.is_file(&self.folder.join(&**path)).into(),
            ("isDir", [Str(path)]) => files.folder(&self.folder.join(&**path)).is_ok().into(),
            ("get", [Str(path), map]) => match get(path, map)? {
                Some(found) => found,
                None if self.missing_key == MissingKey::Unknown => GoValue::unknown(path),
                None => return Err(format!("there is no key `{path}`")),
            },
            ("get", [Str(path), default, map]) => get(path, map)?.unwrap_or(default.clone()),
            ("getOrNil", [Str(path), map]) => get(path, map).ok().flatten().unwrap_or(Nil),
            ("sprigGet", _) => return call_shared("get", arguments),
            ("setValueAtPath", [Str(path), value, map]) => set_at(path, value, map)?,
            ("required", [Str(message), value]) => required(message, value)?,
            ("toYaml", [value]) => value.to_yaml().into(),
            ("fromYaml", [Str(text)]) => {
                GoValue::from_yaml(&first_document_as_helmfile(text)?.data())
            }
            _ => return Ok(None),
        }))
    }

    fn missing_key(&self) -> MissingKey {
        self.missing_key
    }
}

impl HelmfileDialect<'_> {
    fn variable(&self, name: &str) -> GoValue {
        let stated = self.context.options.settings.variables.get(name);
        stated.map_or_else(|| GoValue::unknown(name), |value| value.as_str().into())
    }

    /// A file that is not in the repository, such as a key, may be on the machine that deploys.
    fn read_file(&self, path: &str) -> GoValue {
        match self.context.files.read(&self.folder.join(path)) {
            Ok((path, file)) => {
                self.reads.borrow_mut().push(path);
                file.text().into()
            }
            Err(_) => GoValue::unknown("readFile"),
        }
    }

    /// The name of each thing in a folder, and whether it is a folder.
    fn children(&self, path: &str) -> Result<Vec<(String, bool)>, String> {
        let files = &self.context.files;
        let folder = files.folder(&self.folder.join(path));
        let folder = folder.map_err(|cause| format!("{path} {cause}"))?;
        let children = files.children(&folder).into_iter().map(|child| {
            let name = child.path.file_name().unwrap_or_default();
            (name.to_string_lossy().into(), files.folder(&child).is_ok())
        });
        Ok(children.collect())
    }

    fn read_dir(&self, path: &str) -> Result<GoValue, String> {
        let folder = Path::new(path.trim_start_matches("./"));
        let mut paths = Vec::new();
        for (name, _) in self.children(path)?.iter().filter(|(_, is_dir)| !is_dir) {
            paths.push(show(&folder.join(name)).trim_start_matches("./").into());
        }
        Ok(GoValue::List(paths.into()))
    }

    fn read_dir_entries(&self, path: &str) -> Result<GoValue, String> {
        let children = self.children(path)?.into_iter();
        let fields =
            children.map(|(name, is_dir)| [("Name", name.into()), ("IsDir", is_dir.into())]);
        Ok(fields
            .map(|own| GoValue::map(MapType::Struct, own))
            .collect())
    }
}

/// Follows a dotted path. A missing key is `None`, and a step into what is no map is an error.
fn get(path: &str, map: &GoValue) -> Result<Option<GoValue>, String> {
    let mut found = map.clone();
    for key in path.split_terminator('.') {
        if found.truth().is_none() {
            break;
        }
        if !matches!(found, GoValue::Map(_)) {
            return Err(format!("`{key}` is looked for in a {}", found.kind()));
        }
        match found.get(key) {
            Some(inner) => found = inner,
            None => return Ok(None),
        }
    }
    Ok(Some(found))
}

fn set_at(path: &str, value: &GoValue, map: &GoValue) -> Result<GoValue, String> {
    let (way, key) = path.rsplit_once('.').unwrap_or(("", path));
    match get(way, map)? {
        Some(inner @ GoValue::Map(_)) => inner.set(key, value.deep_copy()),
        _ => return Err(format!("`{way}` is not a map")),
    }
    Ok(map.clone())
}

fn required(message: &str, value: &GoValue) -> Result<GoValue, String> {
    if *value == Nil || *value == "".into() {
        return Err(message.into());
    }
    Ok(value.clone())
}
