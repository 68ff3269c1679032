//! Names that differ only by case. Either machine's disk may take them for one, and nothing says so beforehand.

use std::collections::HashMap;

use anyhow::Result;
use smalltalk_store::Store;
use smalltalk_store::replica::TreePath;

use crate::sync::plan::Batch;

impl Batch {
    /// Splits it so that no part has two such names: in one run, rsync could give one file the other's bytes.
    pub fn apart(self) -> Vec<Self> {
        let (mut parts, mut seen) = (vec![Self { paths: Vec::new(), ..self }], HashMap::new());
        for path in self.paths {
            let part = *seen.entry(path.folded()).and_modify(|part| *part += 1).or_insert(0);
            parts.resize_with(parts.len().max(part + 1), Self::default);
            parts[part].paths.push(path);
        }
        parts
    }
}

/// Whether the peer has one file for `path` and another spelling of it, going by the `copies` fetched of both.
pub fn is_one_file(here: &Store, copies: &Store, path: &TreePath) -> Result<bool> {
    let look = |path: &TreePath| Ok::<_, anyhow::Error>(copies.stat_path(path)?.map(|meta| (meta.size, meta.modified)));
    let own = look(path)?;
    Ok(here.other_spellings(path)?.iter().any(|other| look(other).is_ok_and(|other| other.is_some() && other == own)))
}
