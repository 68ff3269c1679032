//! Seeing all the work.

use super::Client;
use crate::Result;
use crate::rows::{BoardRow, MAX_ROWS, Page};
use crate::threads::Index;

impl Client {
    /// The first rows of the actor's board, or with `is_whole` all of them.
    pub fn board(&self, is_whole: bool) -> Result<Page<BoardRow>> {
        let reader = self.actor()?;
        match (!is_whole).then(|| self.store.hinted_board(reader.as_ref())).flatten() {
            Some((rows, left)) => Page { rows, left }.describe(&self.store, &self.claims(None)?, &self.store.queues()),
            None => self.board_from(&mut Index::build(&self.store)?, if is_whole { usize::MAX } else { MAX_ROWS }),
        }
    }

    /// The first `limit` rows of the actor's board, from an index that the caller keeps up.
    pub fn board_from(&self, index: &mut Index, limit: usize) -> Result<Page<BoardRow>> {
        let claims = self.claims(None)?;
        let queues = self.store.queues_by(index);
        index.set_queues(&queues);
        Page::of_jobs(index, &claims, self.actor()?.as_ref(), limit).describe(&self.store, &claims, &queues)
    }
}
