//! Choosing the queues that an agent serves.

use super::{Client, desk};
use crate::model::layout::QUEUES;
use crate::queues::MAX_SIZE;
use crate::{Agent, Error, FileName, Place, Result};

impl Client {
    /// Makes `queues` all that `agent` lists. One that does not exist is made, unless `is_at_desk`.
    pub fn serve(&self, agent: &Agent, queues: &[Agent], is_at_desk: bool) -> Result<()> {
        self.check_author(agent)?;
        let text: String = queues.iter().map(|queue| format!("{queue}\n")).collect();
        if text.len() as u64 > MAX_SIZE {
            return Err(Error::Invalid(format!("a list of queues holds at most {MAX_SIZE} bytes; name fewer")));
        }
        for queue in queues {
            match is_at_desk || self.desk.is_some() {
                true => desk::check_listing(&self.store, agent, queue, true)?,
                false => self.store.check_active(queue).and_then(|()| self.store.create_agent(queue))?,
            }
        }
        let (place, name) = (Place::Agent(agent.clone()), FileName::trusted(QUEUES));
        self.store.revise(&place, &name, || self.store.replace(&place, &name, text.as_bytes()))
    }
}
