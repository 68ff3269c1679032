//! What follows when a transfer has brought a retirement, or mail for an agent that has retired.

use std::fmt;

use crate::gate::touch;
use crate::text::counted;
use crate::threads::Index;
use crate::{Agent, Result, Store};

/// Local state has an empty file here for each record and each crossed message that a sync has dealt with.
const SYNCED: &str = "synced-1";

/// Mail that was sent to an agent by a machine that did not know of its retirement.
#[derive(Clone, Debug)]
pub struct Crossed {
    agent: Agent,
    count: usize,
}

impl fmt::Display for Crossed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, count } = self;
        let messages = counted(*count, "message");
        write!(f, "{agent} has retired, and {messages} crossed that on the way; kept in {agent}/inbox, see `st check`")
    }
}

impl Store {
    /// Frees what the retired hold on this machine, and tells the senders of mail that has crossed a retirement.
    /// Returns what no earlier call has. Call it only after a whole transfer and its sweep.
    pub fn follow_retirements(&self) -> Vec<Result<Crossed>> {
        let retired = self.retired_agents().unwrap_or_default();
        retired.iter().filter_map(|agent| self.follow_retirement(agent).transpose()).collect()
    }

    fn follow_retirement(&self, agent: &Agent) -> Result<Option<Crossed>> {
        let marks = self.retirement_marks(SYNCED, agent)?;
        let crossed = self.crossed_among(agent, self.mail_left_by(agent)?)?;
        let mut news: Vec<_> = crossed.into_iter().map(|mail| mail.name).chain(self.retirements(agent)?).collect();
        news.retain(|name| !marks.join(name).exists());
        if news.is_empty() {
            return Ok(None);
        }
        self.holds()?.tidy();
        self.tell_of_crossed(agent, |mail| Index::build(self).map(|index| index.held_up_by(mail)).unwrap_or_default())?;
        news.iter().for_each(|name| touch(&marks, name));
        let count = news.iter().filter(|name| !name.is_retirement_record()).count();
        Ok((count > 0).then(|| Crossed { agent: agent.clone(), count }))
    }
}
