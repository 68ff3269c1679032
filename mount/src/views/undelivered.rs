//! `.st/undelivered/`: the drafts that were set aside.

use std::path::PathBuf;

use smalltalk_store::{Dir, FileName, Result};

use super::{Content, Control, Sources, View, ViewNode};
use crate::caller::Caller;

pub(super) const NAME: &str = "undelivered";

/// The folder, or one draft in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Undelivered(pub Option<FileName>);

impl Undelivered {
    pub fn path_of(name: &FileName) -> PathBuf {
        Self(Some(name.clone())).path()
    }
}

impl View for Undelivered {
    fn path(&self) -> PathBuf {
        self.0.iter().fold(Control::Folder.path().join(NAME), |path, name| path.join(name))
    }

    fn is_folder(&self) -> bool {
        self.0.is_none()
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        let Some(name) = &self.0 else { return Ok(Some(Content::Folder)) };
        let path = sources.state.undelivered().join(name);
        Ok(path.is_file().then(|| Content::Local(vec![path])))
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        Some(Self(Some(name.clone())).into())
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        Dir::open(&sources.state.undelivered())?.map_or(Ok(Vec::new()), |dir| dir.files())
    }
}
