//! The jobs and the needs that a board shows.

use std::collections::BTreeSet;

use smalltalk_store::claims::Claim;
use smalltalk_store::needs::{Needs, Reader};
use smalltalk_store::plan::{Job, Snags};
use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::{Agent, Error, Result};

use super::Tree;

/// The jobs, with what it takes to describe them.
pub(crate) struct Chosen {
    pub jobs: Page<Job>,
    pub claims: Vec<Claim>,
    pub queues: BTreeSet<Agent>,
}

impl Tree {
    /// How slow work chooses the jobs of a reader's board.
    pub fn board(&self) -> impl FnOnce(Option<&Agent>) -> Result<Chosen> + Send + use<> {
        let store = self.store.clone();
        let indexer = self.indexer.clone();
        let holds = self.queues.holds.clone();
        let listed = self.listed.clone();
        move |reader| {
            let claims = holds.claims()?;
            let queues = listed.queues(&store, |agent| Ok::<_, Error>(indexer.index().has_sent_mail(agent)))?;
            let mut index = indexer.index();
            index.set_queues(&queues);
            Ok(Chosen { jobs: Page::of_jobs(&index, &claims, reader, MAX_ROWS), claims, queues })
        }
    }

    /// How slow work finds a reader's snags.
    pub fn snags(&self) -> impl FnOnce(Option<&Agent>) -> Result<Snags> + Send + use<> {
        let store = self.store.clone();
        let indexer = self.indexer.clone();
        let holds = self.queues.holds.clone();
        let listed = self.listed.clone();
        move |reader| {
            let claims = holds.claims()?;
            let queues = listed.queues(&store, |agent| Ok::<_, Error>(indexer.index().has_sent_mail(agent)))?;
            Ok(indexer.index().snags(reader, &queues, claims.iter().map(Claim::place)))
        }
    }

    /// How slow work finds a reader's needs at a time. Whatever a mount shows may reach a model.
    pub fn needs(&self) -> impl FnOnce(Option<Agent>, u64) -> Result<Needs> + Send + use<> {
        let store = self.store.clone();
        let find_snags = self.snags();
        move |agent, now| {
            let snags = find_snags(agent.as_ref())?;
            store.needs(&Reader { agent, is_public: true }, &snags, now)
        }
    }
}
