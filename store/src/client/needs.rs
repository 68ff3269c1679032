//! Seeing what needs a person.

use std::time::SystemTime;

use super::{Client, Way};
use crate::mounts::{CONTROL_FOLDER, NEEDS_FILE};
use crate::needs::{Needs, Reader};
use crate::threads::Index;
use crate::{Error, Result, unix_millis};

impl Client {
    /// The actor, as a reader of needs.
    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader { agent: self.actor()?, is_public: self.may_reach_a_model() })
    }

    /// What only a person can move. Changes nothing.
    pub fn needs(&self) -> Result<Needs> {
        self.needs_by(None)
    }

    /// With no `index`, a mount is asked, or else one is built.
    pub(super) fn needs_by(&self, index: Option<&mut Index>) -> Result<Needs> {
        let reader = self.reader()?;
        let agent = reader.agent.as_ref();
        if let Way::Mount(mounted) = &self.way {
            let own = agent.filter(|agent| self.store.has_agent(agent)).map(|agent| mounted.controls(agent));
            let path = own.unwrap_or_else(|| mounted.root.join(CONTROL_FOLDER)).join(NEEDS_FILE);
            let needs = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
            return needs.map_err(|cause| Error::io("read", path, cause));
        }
        let snags = match index {
            Some(index) => self.store.snags_by(index, agent)?,
            None => match self.store.known_snags(agent) {
                Some(snags) => snags,
                None => self.store.snags_by(&mut Index::build(&self.store)?, agent)?,
            },
        };
        self.store.needs(&reader, &snags, unix_millis(SystemTime::now()))
    }
}
