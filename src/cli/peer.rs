//! `st peer`.

use std::io::Write;

use anyhow::Result;
use smalltalk_store::text::one_line;

use super::group;
use crate::output::{Out, note, program};
use crate::process::exit::Exit;
use crate::request::args::given;
use crate::request::locate;
use crate::sync::{Peer, Peers, Presence, Rsync, anchored};

group! {
    /// Add a peer to peers.yaml
    Add(Add),
    /// List the peers
    Ls(Ls),
    /// Try to read each peer's root, changing nothing
    Check(Check),
    /// Start afresh with a peer that is missing: the next push makes its root again
    Forget(Forget),
    /// Remove a peer from peers.yaml; no mail is deleted
    #[command(alias = "remove")]
    Rm(Rm),
}

#[derive(clap::Args)]
struct Add {
    /// What to call it
    #[arg(value_name = "name")]
    name: String,
    /// Where its root is: a host, user@host:path or local:path
    #[arg(value_name = "spec")]
    spec: String,
}

impl Add {
    fn run(self, _: &mut Out) -> Result<()> {
        let peer = Peer { name: self.name, spec: anchored(self.spec.trim())? };
        Peers::add(&peer)?;
        note!("# added {0}: {1}; try it with `{2} sync push {0}`", peer.name, peer.spec, program());
        Ok(())
    }
}

#[derive(clap::Args)]
struct Ls {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Ls {
    fn run(self, out: &mut Out) -> Result<()> {
        let peers = Peers::load()?;
        if self.json {
            return Ok(out.json_array(peers.list())?);
        }
        for Peer { name, spec } in peers.list() {
            writeln!(out, "{}\t{}", one_line(name), one_line(spec))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Check {
    /// Which peer [default: all]
    #[arg(value_name = "name")]
    name: Option<String>,
}

impl Check {
    fn run(self, out: &mut Out) -> Result<()> {
        let (peers, rsync) = (Peers::load()?, Rsync::new(Rsync::PROBE_TIMEOUT));
        let chosen = match given(&self.name) {
            Some(name) => std::slice::from_ref(peers.named(name)?),
            None => peers.at_least_one()?,
        };
        // With no root, nothing was synced before.
        let store = locate::client().ok().and_then(|client| client.plain().ok());
        let mut has_failed = false;
        for Peer { name, spec } in chosen {
            let probed = peers.locate(spec).and_then(|location| rsync.probe_for(store.as_ref(), &location));
            has_failed |= probed.is_err();
            let verdict = probed.map_or_else(|error| format!("failed: {error:#}"), |()| "ok".into());
            writeln!(out, "{}\t{}", one_line(name), one_line(&verdict))?;
            out.flush()?;
        }
        if has_failed { Err(Exit(1).into()) } else { Ok(()) }
    }
}

#[derive(clap::Args)]
struct Forget {
    /// A name from `st peer ls`, a host, user@host:path or local:path
    #[arg(value_name = "peer")]
    peer: String,
}

impl Forget {
    fn run(self, _: &mut Out) -> Result<()> {
        let peer = Peers::resolve(&self.peer)?;
        match Presence::of(&locate::client()?.plain()?, &peer).forget()? {
            true => note!("# forgot that {peer} was synced; the next push makes it and fills it"),
            false => note!("# nothing to forget: this root has no record of a sync with {peer}"),
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Rm {
    /// Its name
    #[arg(value_name = "name")]
    name: String,
}

impl Rm {
    fn run(self, _: &mut Out) -> Result<()> {
        Peers::remove(&self.name)?;
        note!("# removed {}", one_line(&self.name));
        Ok(())
    }
}
