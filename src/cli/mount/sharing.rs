//! `--shared` and `--unshare`, which say in whose inboxes any agent may claim and archive.

use anyhow::Result;
use smalltalk_store::header::split_tags;
use smalltalk_store::{Agent, Client};

use crate::output::note;
use crate::request::identity;

#[derive(clap::Args)]
pub struct Sharing {
    /// Let any agent claim and archive in these inboxes, even at a desk or with --strict. This machine remembers
    /// them, and a live mount follows at once
    #[arg(long, value_name = "A,B")]
    shared: Vec<String>,
    /// Take back an earlier --shared
    #[arg(long, value_name = "A,B")]
    unshare: Vec<String>,
}

impl Sharing {
    /// Each inbox that was named, and whether it is to be shared.
    pub fn changes(&self) -> Result<Vec<(Agent, bool)>> {
        let lists = self.shared.iter().map(|list| (list, true)).chain(self.unshare.iter().map(|list| (list, false)));
        let names = lists.flat_map(|(list, is_shared)| split_tags(list).into_iter().map(move |name| (name, is_shared)));
        names.map(|(name, is_shared)| Ok((Agent::new(&name)?, is_shared))).collect()
    }

    pub fn apply(&self, client: Client) -> Result<()> {
        for (agent, is_shared) in self.changes()? {
            client.clone().identified_by(identity::from_env).under_launch()?.set_shared(&agent, is_shared)?;
            note!("# {agent}'s inbox is {}", if is_shared { "shared" } else { "not shared" });
        }
        Ok(())
    }
}
