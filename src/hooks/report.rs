//! What the hooks tell an agent. It is built here so that the scripts need no JSON tool.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use smalltalk_store::context::Part;
use smalltalk_store::header::decode_text;
use smalltalk_store::rows::Page;
use smalltalk_store::text::one_line;
use smalltalk_store::{Agent, FileName, Mailbox, Mailboxes, Status, Store, env_path, local, mounts, unix_millis};

use crate::user_file;

const DEFAULT_STALE_SECONDS: u64 = 86_400;

/// The few lines that tell a model where its desk is, or how to do without one.
pub fn briefing(agent: &Agent, desk: Option<&str>) -> String {
    let text = if desk.is_some() { include_str!("briefing.md") } else { include_str!("briefing-plain.md") };
    text.trim_end().replace("{agent}", agent.as_str()).replace("{desk}", desk.unwrap_or_default())
}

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
pub fn start(store: &Store, agent: &Agent) -> Result<Option<String>> {
    if matches!(store.status(agent), Status::Offline | Status::Unknown) {
        store.set_status(agent, Status::Available)?;
    }
    // `st launch` puts the briefing in the instructions of these.
    let launched = std::env::var("ST_LAUNCH").unwrap_or_default();
    let is_briefed = ["claude", "codex", "opencode"].contains(&&*launched);
    let desk = desk(store, agent).map(|desk| desk.to_string_lossy().into_owned());
    let briefing = (!is_briefed && (desk.is_some() || !launched.is_empty())).then(|| briefing(agent, desk.as_deref()));
    let mailboxes = store.mailboxes(agent)?;
    let page = Page::first_in(&mailboxes, super::news::MOST_LISTED)?;
    let rows = page.render(unix_millis(SystemTime::now()), "see `st inbox`");
    let inbox =
        (!rows.is_empty()).then(|| format!("## st inbox of {agent} (read, reply, archive)\n{}", rows.trim_end()));
    let parts: Vec<_> = briefing.into_iter().chain(context_block(store, agent)?).chain(inbox).collect();
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

/// The agent's saved notes in a `<context>` element, unless they are missing or stale.
pub fn context_block(store: &Store, agent: &Agent) -> Result<Option<String>> {
    let seconds = std::env::var("ST_REHYDRATE_STALE_S").ok().and_then(|text| text.trim().parse().ok());
    let stale_after = Duration::from_secs(seconds.unwrap_or(DEFAULT_STALE_SECONDS));
    if store.context_modified(agent)?.is_none_or(|time| time.elapsed().unwrap_or_default() >= stale_after) {
        return Ok(None);
    }
    Ok(store.read_context(agent, Part::Now)?.map(|bytes| {
        let text = decode_text(&bytes);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        format!("<context source=\"st/context/now.md\" agent=\"{agent}\">\n{text}\n</context>")
    }))
}

/// The saved notes and all unread mail, if there is either.
pub fn session_start(store: &Store, agent: &Agent) -> Result<Option<String>> {
    let mailboxes = store.mailboxes(agent)?;
    let unread = mailboxes.select(Mailbox::Inbox, None, None)?;
    let parts: Vec<_> =
        context_block(store, agent)?.into_iter().chain(listing(&mailboxes, &unread, "unread")).collect();
    Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
}

/// The mail that no earlier call has reported, if any.
pub fn new_mail(store: &Store, agent: &Agent) -> Result<Option<String>> {
    let folder = super::xdg_folder("XDG_STATE_HOME", ".local/state")?.join("st-codex-hooks");
    let (cursor, records) = (folder.join("last-checked.txt"), folder.join("reported"));
    let record = record_path(&records, store, agent)?;

    // A time cannot tell whose mail was seen, nor notice mail that synced late, so it decides only
    // until the first record of names is written.
    let since = if records.exists() { 0 } else { read_cursor(&cursor)? };
    let mut reported = read_record(&record)?;
    let started = unix_millis(SystemTime::now());
    let mailboxes = store.mailboxes(agent)?;
    let mut names = mailboxes.select(Mailbox::Inbox, Some(since), None)?;
    let listed: Vec<_> = names.iter().map(FileName::to_string_lossy).collect();
    let text = serde_json::to_string(&listed)?;
    names.retain(|name| !reported.remove(name.to_string_lossy().as_ref()));

    record.parent().map(local::create_private).transpose()?;
    user_file::replace(&cursor, &format!("{started}\n"))?;
    user_file::replace(&record, &text)?;
    Ok(listing(&mailboxes, &names, "new since last check"))
}

fn record_path(records: &Path, store: &Store, agent: &Agent) -> Result<PathBuf> {
    let root_label = store.local_state()?.path().file_name().unwrap_or_default().to_owned();
    Ok(records.join(root_label).join(agent.as_str()))
}

fn read_cursor(path: &Path) -> Result<u64> {
    Ok(user_file::read(path)?.unwrap_or_default().trim().parse().unwrap_or(0))
}

/// A damaged record counts as empty: a repeat is better than a miss.
fn read_record(path: &Path) -> Result<BTreeSet<String>> {
    Ok(serde_json::from_str(&user_file::read(path)?.unwrap_or_default()).unwrap_or_default())
}

fn listing(mailboxes: &Mailboxes, names: &[FileName], what: &str) -> Option<String> {
    let rows = names.iter().map(|name| {
        let envelope = mailboxes.envelope(Mailbox::Inbox, name);
        let subject = envelope.subject.map(|subject| format!("  Subject: {subject}")).unwrap_or_default();
        format!("\n- {name}  {}{}", one_line(envelope.from.as_deref().unwrap_or("unknown")), one_line(&subject))
    });
    (!names.is_empty()).then(|| format!("## st inbox ({} {what}){}", names.len(), rows.collect::<String>()))
}
