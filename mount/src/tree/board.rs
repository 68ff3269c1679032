//! The jobs and the needs that a board shows.

use std::collections::BTreeSet;
use std::sync::Arc;

use smalltalk_store::claims::Claim;
use smalltalk_store::needs::{Needs, Reader};
use smalltalk_store::plan::{Job, Snags};
use smalltalk_store::rows::{MAX_ROWS, Page};
use smalltalk_store::{Agent, Error, Result, Store};

use super::Tree;
use super::indexer::Indexer;

/// The claims and the queues at one moment, so that a board and the needs at its foot agree.
pub(crate) struct Board {
    store: Store,
    indexer: Arc<Indexer>,
    claims: Vec<Claim>,
    queues: BTreeSet<Agent>,
}

impl Tree {
    /// How slow work takes that look.
    pub fn board(&self) -> impl FnOnce() -> Result<Board> + Send + use<> {
        let store = self.store.clone();
        let indexer = self.indexer.clone();
        let holds = self.queues.holds.clone();
        let listed = self.listed.clone();
        move || {
            let claims = holds.claims()?;
            let queues = listed.queues(&store, |agent| Ok::<_, Error>(indexer.index().has_sent_mail(agent)))?;
            Ok(Board { store, indexer, claims, queues })
        }
    }
}

impl Board {
    pub fn jobs(&self, reader: Option<&Agent>) -> Page<Job> {
        let mut index = self.indexer.index();
        index.set_queues(&self.queues);
        Page::of_jobs(&index, &self.claims, reader, MAX_ROWS)
    }

    pub fn snags(&self, reader: Option<&Agent>) -> Snags {
        self.indexer.index().snags(reader, &self.queues, self.claims.iter().map(Claim::place))
    }

    /// Whatever a mount shows may reach a model.
    pub fn needs(&self, agent: Option<Agent>, now: u64) -> Result<Needs> {
        let snags = self.snags(agent.as_ref());
        self.store.needs_with(&self.claims, &Reader { agent, is_public: true }, &snags, now)
    }

    /// The text of `BOARD`.
    pub fn render(&self, reader: Agent, now: u64) -> Result<String> {
        let rows = self.jobs(Some(&reader)).describe(&self.store, &self.claims, &self.queues)?;
        let foot = self.needs(Some(reader), now)?.foot() + &self.store.render_activities(now);
        Ok(rows.render(now, "list all: st board --json") + &foot)
    }
}
