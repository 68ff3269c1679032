//! Seeing all the work.

use super::Client;
use crate::Result;
use crate::needs::Needs;
use crate::rows::{BoardRow, MAX_ROWS, Page};
use crate::threads::Index;

impl Client {
    /// The first rows of the actor's board, and the needs that go below them.
    pub fn board(&self) -> Result<(Page<BoardRow>, Needs)> {
        if let Some((rows, left)) = self.store.hinted_board(self.actor()?.as_ref()) {
            let page = Page { rows, left }.describe(&self.store, &self.claims(None)?, &self.store.queues())?;
            return Ok((page, self.needs()?));
        }
        let mut index = Index::build(&self.store)?;
        Ok((self.board_from(&mut index, MAX_ROWS)?, self.needs_by(Some(&mut index))?))
    }

    /// Every row of the actor's board.
    pub fn whole_board(&self) -> Result<Vec<BoardRow>> {
        Ok(self.board_from(&mut Index::build(&self.store)?, usize::MAX)?.rows)
    }

    /// The first `limit` rows of the actor's board, from an index that the caller keeps up.
    pub fn board_from(&self, index: &mut Index, limit: usize) -> Result<Page<BoardRow>> {
        let claims = self.claims(None)?;
        let queues = self.store.queues_by(index);
        index.set_queues(&queues);
        Page::of_jobs(index, &claims, self.actor()?.as_ref(), limit).describe(&self.store, &claims, &queues)
    }
}
