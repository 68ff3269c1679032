//! `members/<agent>`: one line with its name, status, unread count and display name.

use std::path::PathBuf;

use smalltalk_store::text::one_line;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Result};

use super::{Content, Sources, View, ViewNode, names_of};
use crate::caller::Caller;

pub(super) const NAME: &str = "members";

/// The folder, or one agent's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Members(pub Option<Agent>);

impl View for Members {
    fn path(&self) -> PathBuf {
        [NAME].into_iter().chain(self.0.as_ref().map(Agent::as_str)).collect()
    }

    fn is_folder(&self) -> bool {
        self.0.is_none()
    }

    fn content(&self, sources: &mut Sources, _: &Caller) -> Result<Option<Content>> {
        let Some(agent) = &self.0 else { return Ok(Some(Content::Folder)) };
        if !sources.store.has_agent(agent) {
            return Ok(None);
        }
        let status = sources.store.status_at(agent, sources.clock.wall());
        let unread = sources.inboxes.messages(agent)?.len();
        let name = sources.store.display_name(agent).unwrap_or_default();
        Ok(Content::text(format!("{agent}\t{status}\t{unread}\t{}\n", one_line(&name))))
    }

    fn child(&self, name: &FileName, _: &mut Sources) -> Option<ViewNode> {
        Some(Self(Some(Agent::of_folder(name)?)).into())
    }

    fn entries(&self, sources: &mut Sources) -> Result<Vec<FileName>> {
        Ok(names_of(sources.store.agents()?))
    }

    fn instead(&self, sources: &mut Sources) -> Option<Hint> {
        Some(Hint::new(
            "An agent sets its status in its own folder",
            sources.paths.set_status(self.0.as_ref()?, "busy"),
        ))
    }
}
