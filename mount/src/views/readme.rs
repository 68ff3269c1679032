//! `README.md`: how to use the mount, for an agent that has read nothing else.

use std::path::PathBuf;

use smalltalk_store::Result;

use super::{Content, Need, Sources, View};
use crate::caller::Caller;

pub(super) const NAME: &str = "README.md";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Readme;

impl View for Readme {
    fn path(&self) -> PathBuf {
        NAME.into()
    }

    fn is_folder(&self) -> bool {
        false
    }

    fn content(&self, _: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        Ok(Content::text(include_str!("readme.md")))
    }

    fn need(&self) -> Need {
        Need::Nothing
    }
}
