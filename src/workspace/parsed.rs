//! The parsed files of a listing that is read again and again, as the editor's is.

use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::failure::Result;
use crate::manifests::{Kustomizations, ParsedFile};
use crate::parallel;
use crate::source::{Input, Tree};

/// It holds while the disk and the configuration stay as they are. Whoever keeps the listing must see to that.
#[derive(Default)]
pub(super) struct ParsedFiles(Mutex<Parsed>);

#[derive(Default)]
struct Parsed {
    /// These decide how a file is read, and are read afresh each time.
    kustomizations: Kustomizations,
    by_path: FxHashMap<OsString, ParsedFile>,
}

impl ParsedFiles {
    /// What `parse` makes of `inputs`. It is given only those that it has not seen, or that have unsaved text.
    pub fn get_or_parse(
        &self,
        tree: &Tree,
        inputs: &[Input],
        kustomizations: &Kustomizations,
        parse: impl FnOnce(&[Input]) -> Result<Vec<ParsedFile>>,
    ) -> Result<Vec<ParsedFile>> {
        let mut parsed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if parsed.kustomizations != *kustomizations {
            parsed.by_path.clear();
            parsed.kustomizations = kustomizations.clone();
        }
        parsed.forget_unsaved(tree);
        let known = &parsed.by_path;
        let mut files = parallel::flat_map(inputs.len(), inputs, |input| {
            [known.get(input.path.as_os_str()).cloned()]
        });
        let positions = Vec::from_iter((0..files.len()).filter(|at| files[*at].is_none()));
        let unseen = Vec::from_iter(positions.iter().map(|at| inputs[*at].clone()));
        tracing::debug!("parsing {} of {} files", unseen.len(), inputs.len());
        for (position, file) in positions.into_iter().zip(parse(&unseen)?) {
            parsed
                .by_path
                .insert(inputs[position].path.clone().into(), file.clone());
            files[position] = Some(file);
        }
        parsed.forget_unsaved(tree);
        Ok(files.into_iter().map(Option::unwrap_or_default).collect())
    }
}

impl Parsed {
    fn forget_unsaved(&mut self, tree: &Tree) {
        for path in tree.texts().keys() {
            self.by_path.remove(path.as_os_str());
        }
    }
}
