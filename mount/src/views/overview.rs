//! `overview`: the caller's `st overview`.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use smalltalk_store::Folder;
use smalltalk_store::overview::{self, Cache, DEFAULT_RECENT};

use super::{Content, Need, Sources, View};
use crate::identity::Caller;
use crate::model::Overview;
use crate::slow::Attempt;
use crate::tree::Slow;

/// The latest overview, with the version of the tree that it is of. Gathering one can take a `stat` of
/// all the mail, so only slow work locks this.
pub(super) type Survey = Mutex<(Option<(u64, overview::Overview)>, Cache)>;

impl View for Overview {
    fn content(&self, sources: &Sources, caller: &Caller) -> Attempt<Option<Content>> {
        let Some(agent) = caller.agent().cloned() else {
            let introduce = sources.reporter.paths(caller.principal()).introduce("alice");
            return Ok(Content::text(format!("You are unknown. Say who you are:\n  {introduce}\n")));
        };
        let (store, survey) = (sources.tree.store.clone(), sources.views.survey.clone());
        let (version, now, archived) = (sources.tree.version(), sources.clock.wall(), sources.tree.newest_archived());
        let indexer = sources.tree.indexer.clone();
        let queues = sources.tree.all_queues(sources.findings)?;
        let text = sources.findings.text.get(self.clone().into(), move || {
            indexer.catch_up();
            let is_ready = |id| indexer.gate.is_ready(id);
            let sent = indexer.index().last_sent();
            let (latest, cache) = &mut *survey.lock();
            let current = latest.take().filter(|(seen, _)| *seen >= version);
            let gathered = current.map_or_else(
                || {
                    overview::Overview::gather_with(&store, DEFAULT_RECENT, cache, archived().ok(), Some(&is_ready))
                        .map(|new| (version, new))
                },
                Ok,
            );
            let text = match gathered {
                Ok(new) => {
                    let (_, overview) = latest.insert(new);
                    overview.set_queues(queues);
                    overview.read_activities(&store);
                    overview.render(&agent, now, &sent)
                }
                Err(problem) => format!("{problem}\n"),
            };
            Ok(Arc::from(text.as_bytes()))
        });
        text.map(|text| Some(Content::Text(text)))
    }

    fn need(&self) -> Need {
        Need::Index
    }

    fn quotes(&self, sources: &Sources) -> Slow<Vec<PathBuf>> {
        sources.everyones(&[Folder::Inbox, Folder::Archive, Folder::Tasks])
    }
}
