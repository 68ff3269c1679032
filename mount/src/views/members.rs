//! `members/<agent>`: one line with its name, status, unread count and display name.

use smalltalk_store::text::one_line;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, FileName, Place};

use super::{Content, Sources, View, names_of};
use crate::identity::Caller;
use crate::model::{Members, Paths, ViewNode};
use crate::slow::Attempt;
use crate::tree::{Messages, Slow};

impl View for Members {
    fn content(&self, sources: &Sources, _: &Caller) -> Attempt<Option<Content>> {
        let Some(agent) = &self.0 else { return Ok(Some(Content::Folder)) };
        let store = &sources.tree.store;
        if !store.is_member(agent) {
            return Ok(None);
        }
        let unread =
            sources.tree.ask_inbox(&sources.findings.unread_count, self.clone(), agent, |_| true, Messages::len)?;
        let (status, name) =
            (store.status_at(agent, sources.clock.wall()), store.display_name(agent).unwrap_or_default());
        Ok(Content::text(format!("{agent}\t{status}\t{unread}\t{}\n", one_line(&name))))
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        Ok(Agent::of_folder(name).map(|agent| Self(Some(agent)).into()))
    }

    fn entries(&self, sources: &Sources) -> Slow<Vec<FileName>> {
        let store = sources.tree.store.clone();
        Box::new(move || store.active_agents().map(names_of))
    }

    fn place(&self) -> Place {
        self.0.clone().map_or(Place::Root, Place::Agent)
    }

    fn instead(&self, _: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        let command = self.0.as_ref().map(|agent| paths.set_status(agent, "busy"));
        Ok(command.map(|command| Hint::new("An agent sets its status in its own folder", command)))
    }
}
