//! Gathering what a new context needs: the inbox, the desk and the saved notes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use smalltalk_store::context::Part;
use smalltalk_store::header::decode_text;
use smalltalk_store::rows::Page;
use smalltalk_store::{Agent, Mailbox, Status, Store, env_path, local, mounts};

use super::wording::{MOST_LISTED, Notice};

const DEFAULT_STALE_SECONDS: u64 = 86_400;

/// The desk that the environment names, or else the one on a mount of this tree.
pub fn desk(store: &Store, agent: &Agent) -> Option<PathBuf> {
    let named = ["ST_DESK", "ST_ROOT"].into_iter().filter_map(env_path).find(|path| path.ends_with(agent.desk_name()));
    named.or_else(|| {
        let root = local::resolve(store.root());
        let mount = mounts::table().ok()?.into_iter().find(|mount| mount.source == root)?;
        Some(mount.path.join(agent.desk_name())).filter(|_| mounts::plain_root_behind(&mount.path).is_some())
    })
}

/// What a new context needs, if anything. Also makes the agent `available`, which would cost it a step.
pub fn start(store: &Store, agent: &Agent, briefing: Option<&str>) -> Result<Option<String>> {
    if matches!(store.status(agent), Status::Offline | Status::Unknown) {
        store.set_status(agent, Status::Available)?;
    }
    let mailboxes = store.mailboxes(agent)?;
    let page = Page::first_in(&mailboxes, MOST_LISTED)?;
    let inbox: Vec<_> = page.rows.iter().map(|row| mailboxes.envelope(Mailbox::Inbox, &row.filename)).collect();
    let notes = fresh_notes(store, agent)?;
    let notice = Notice::Start { inbox: &inbox, unlisted: page.left, briefing, notes: notes.as_deref() };
    Ok(Some(notice.text(agent)).filter(|text| !text.is_empty()))
}

/// The agent's saved notes in a `<context>` element, unless they are missing or stale.
pub fn context_block(store: &Store, agent: &Agent) -> Result<Option<String>> {
    let word =
        |notes: String| Notice::Start { inbox: &[], unlisted: 0, briefing: None, notes: Some(&notes) }.text(agent);
    Ok(fresh_notes(store, agent)?.map(word))
}

fn fresh_notes(store: &Store, agent: &Agent) -> Result<Option<String>> {
    let seconds = std::env::var("ST_REHYDRATE_STALE_S").ok().and_then(|text| text.trim().parse().ok());
    let stale_after = Duration::from_secs(seconds.unwrap_or(DEFAULT_STALE_SECONDS));
    if store.context_modified(agent)?.is_none_or(|time| time.elapsed().unwrap_or_default() >= stale_after) {
        return Ok(None);
    }
    Ok(store.read_context(agent, Part::Now)?.map(|bytes| decode_text(&bytes).into()))
}
