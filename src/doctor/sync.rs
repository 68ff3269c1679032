//! rsync, and the peers.

use std::process::{Command, Stdio};

use smalltalk_store::header::decode_text;

use super::{Check, Finding};
use crate::sync::{Peer, Peers, Rsync};

const RSYNC: Check = Check("rsync");
const PEERS: Check = Check("peers");
const OLDEST_RSYNC: [u32; 3] = [3, 2, 4];

pub fn examine(may_contact: bool) -> impl Iterator<Item = Finding> {
    let loaded = Peers::load();
    let list = loaded.as_ref().map(|peers| peers.list().to_vec()).unwrap_or_default();
    let mut findings = vec![rsync(!list.is_empty())];
    match &loaded {
        Err(error) => {
            findings.push(PEERS.fault(format!("{error:#}"), "mend the file, or delete it and use `st peer add`"))
        }
        Ok(_) if list.is_empty() => findings.push(PEERS.ok("none; `st peer add` adds one")),
        Ok(_) => {}
    }
    let peers = list.into_iter().filter_map(move |one| Some(peer(loaded.as_ref().ok()?, &one, may_contact)));
    findings.into_iter().chain(peers)
}

/// Only sync needs it, so without peers its lack is no fault.
fn rsync(is_needed: bool) -> Finding {
    let output = Command::new("rsync").arg("--version").stdin(Stdio::null()).output();
    let text = output.as_ref().map(|output| decode_text(&output.stdout)).unwrap_or_default();
    let word = text.split_whitespace().skip_while(|word| *word != "version").nth(1).unwrap_or_default();
    let numbers = word.trim_start_matches('v').split(|c: char| !c.is_ascii_digit());
    let version: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
    let problem = match &output {
        Ok(_) if version.len() >= 3 && version[..] >= OLDEST_RSYNC[..] => return RSYNC.ok(format!("version {word}")),
        Ok(_) if version.len() >= 3 => format!("version {word} is too old for `st sync`"),
        Ok(_) => "`rsync --version` names no version that `st sync` can use".into(),
        Err(error) => format!("cannot run rsync ({error}), which `st sync` needs"),
    };
    let oldest = OLDEST_RSYNC.map(|number| number.to_string()).join(".");
    let cure = format!("install rsync {oldest} or later, as with `apt install rsync`");
    if is_needed { RSYNC.fault(problem, cure) } else { RSYNC.warning(problem, cure) }
}

fn peer(peers: &Peers, Peer { name, spec }: &Peer, may_contact: bool) -> Finding {
    let replace = format!("`st peer rm {}` and add it again", smalltalk_store::text::shell_word(name.as_bytes()));
    match peers.locate(spec) {
        Err(error) => PEERS.fault(format!("{name}: {error:#}"), replace),
        Ok(_) if !may_contact => PEERS.ok(format!("{name} is {spec}; not contacted without --peers")),
        Ok(location) => match Rsync::new(Rsync::PROBE_TIMEOUT).unattended().probe(&location) {
            Ok(()) => PEERS.ok(format!("{name} answers at {location}")),
            Err(error) => PEERS.fault(
                format!("{name}: {error:#}"),
                format!("see that {location} exists and that you reach it with no password, or {replace}"),
            ),
        },
    }
}
