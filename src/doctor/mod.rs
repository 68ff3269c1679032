//! `st doctor`: what is wrong with this machine's setup, and the cure. It changes nothing.

mod events;
mod homes;
#[cfg(mount)]
mod mounts;
mod programs;
mod sync;
mod tree;

use serde::Serialize;
use smalltalk_store::Client;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Something may not be as the user wants it.
    Warning,
    /// Something does not work.
    Fault,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub detail: String,
    /// What to do, unless all is well.
    pub cure: Option<String>,
}

/// A subject of findings.
#[derive(Clone, Copy)]
struct Check(&'static str);

impl Check {
    fn ok(self, detail: impl Into<String>) -> Finding {
        Finding { check: self.0, level: Level::Ok, detail: detail.into(), cure: None }
    }

    fn warning(self, detail: impl Into<String>, cure: impl Into<String>) -> Finding {
        Finding { level: Level::Warning, cure: Some(cure.into()), ..self.ok(detail) }
    }

    fn fault(self, detail: impl Into<String>, cure: impl Into<String>) -> Finding {
        Finding { level: Level::Fault, ..self.warning(detail, cure) }
    }
}

/// Every finding, in order. A peer is contacted only with `may_contact_peers`, when its turn comes.
pub fn examine(may_contact_peers: bool) -> impl Iterator<Item = Finding> {
    let mut findings = vec![programs::st_on_path()];
    findings.push(programs::tmux());
    #[cfg(mount)]
    let client = mounts::examine(&mut findings);
    #[cfg(not(mount))]
    let client = {
        findings.push(Check("fuse").ok(format!("not needed: {}", crate::sys::WHY_NO_MOUNT)));
        Client::open(None)
    };
    let client: Option<Client> = client.inspect_err(|error| findings.push(tree::no_root(error))).ok();
    findings.extend(client.iter().map(tree::root));
    findings.push(tree::identity(client.as_ref().map(Client::store)));
    // A mount sends no events, and its daemon keeps the drafts.
    let plain = client.iter().filter(|client| !client.is_through_mount()).map(Client::store);
    findings.extend(plain.flat_map(|store| [events::limits(store), tree::drafts(store)]));
    findings.extend(client.iter().flat_map(homes::examine));
    let store = client.and_then(|client| client.plain().ok());
    findings.into_iter().chain(sync::examine(store, may_contact_peers))
}
