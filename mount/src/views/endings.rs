//! `.st/finish/` and `.st/fail/`, which list nothing and take a file for each job, and `.st/which/`.

use smalltalk_store::jobs::Finder;
use smalltalk_store::violations::Hint;
use smalltalk_store::{Agent, Error, FileName, Mailbox};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::{Endings, Paths, ViewNode};
use crate::slow::Attempt;

impl View for Endings {
    fn content(&self, sources: &Sources, caller: &Caller) -> Attempt<Option<Content>> {
        Ok(match self {
            Self::Folder(_) | Self::Mailbox(..) | Self::Which(None) => Some(Content::Folder),
            // A job may be called like an agent, and then the name is the job's.
            Self::Agent(_, agent) => {
                let is_jobs = !sources.tree.indexer.index_for(sources.findings)?.named(agent.as_str()).is_empty();
                sources.folder_of(agent)?.filter(|_| !is_jobs)
            }
            Self::File(..) => None,
            Self::Which(Some(typed)) => {
                let store = sources.tree.store.clone();
                let indexer = sources.tree.indexer.clone();
                let me = caller.agent().cloned();
                let typed = typed.clone();
                let find = move || {
                    let me = me.ok_or(Error::NoActor)?;
                    Finder::new(&store, &me, Some(&indexer.index()))?.find(typed.as_os_str())
                };
                Some(Content::Text(sources.findings.text.get(self.clone().into(), move || {
                    let found = find().map_err(|error| error.to_string());
                    Ok(serde_json::to_vec(&found).unwrap_or_default().into())
                })?))
            }
        })
    }

    fn child(&self, name: &FileName, _: &Sources) -> Attempt<Option<ViewNode>> {
        let child = match self {
            Self::Folder(verb) => Agent::of_folder(name).map(|agent| Self::Agent(*verb, agent)),
            Self::Agent(verb, agent) => (Mailbox::BOTH.into_iter().find(|mailbox| mailbox.folder().name() == *name))
                .map(|mailbox| Self::Mailbox(*verb, agent.clone(), mailbox)),
            Self::Which(None) => Some(Self::Which(Some(name.clone()))),
            _ => None,
        };
        Ok(child.map(Into::into))
    }

    fn is_made_at_open(&self) -> bool {
        matches!(self, Self::Which(Some(_)))
    }

    fn need(&self) -> Need {
        Need::Index
    }

    fn instead(&self, _: &Sources, paths: &Paths) -> Attempt<Option<Hint>> {
        let (Self::Folder(verb) | Self::Agent(verb, _) | Self::Mailbox(verb, ..) | Self::File(verb, _)) = self else {
            return Ok(None);
        };
        let command = format!("echo 'your text' > {}/ID", paths.view(Self::Folder(*verb)));
        Ok(Some(Hint::new(format!("To {} a job, write a file with its name or id", verb.as_str()), command)))
    }
}
