//! `.st/undelivered/`: the drafts that were set aside.

use smalltalk_store::{Dir, FileName};

use super::{Content, Sources, View};
use crate::identity::Caller;
use crate::model::{Undelivered, ViewNode};
use crate::slow::Attempt;
use crate::tree::Slow;

impl View for Undelivered {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let Some(name) = &self.0 else { return Ok(Some(Content::Folder)) };
        let path = sources.views.state.undelivered().join(name);
        Ok(path.is_file().then(|| Content::Local(vec![path])))
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(Some(Self(Some(name.clone())).into()))
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let folder = sources.views.state.undelivered();
        Box::new(move || Dir::open(&folder)?.map_or(Ok(Vec::new()), |dir| dir.files()))
    }
}
