//! What a hook writes for an agent that cannot: a stub of notes before a compaction, and the report of an API error.
//!
//! Each write is a run of `st` (`$ST_BIN`, or else this program), since a child can be killed if a mount hangs.

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use smalltalk_store::context::Part;
use smalltalk_store::{Agent, Store, env_path};

use super::notices::Listener;
use crate::process::background;

const PATIENCE: Duration = Duration::from_secs(30);
const STUB_PATIENCE: Duration = Duration::from_secs(5);
/// A log of more than twice this many bytes is cut to this many.
const LOG_KEPT: usize = 50 << 10;
const OPERATOR: &str = "operator";

/// If the agent saved no notes, leaves it one that says so. A failure goes to `context/.flush-errors.log`.
pub fn leave_stub(store: &Store, agent: &Agent) -> Result<()> {
    if store.read_context(agent, Part::Now)?.is_some_and(|notes| !notes.trim_ascii().is_empty()) {
        return Ok(());
    }
    let now = format!("{:.0}", jiff::Timestamp::now());
    let stub = format!(
        "# Compacted at {now}\n\nNo state was saved before this compaction. Rebuild it from git (status, log) and from \
         your inbox,\nthen save it here with: st context write\n"
    );
    let seconds = std::env::var("ST_PRECOMPACT_TIMEOUT_S").ok().and_then(|text| text.parse().ok());
    let patience = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(STUB_PATIENCE);
    let patience = if patience.is_zero() { Duration::MAX } else { patience };
    let Err(error) = st(&["context", "write"], &stub, patience) else { return Ok(()) };

    let folder = store.root().join(agent.as_str()).join("context");
    let path = folder.join(".flush-errors.log");
    // Sync can bring a symlink, and the log must not be written through one.
    ensure!(!path.ancestors().take(3).any(|path| path.is_symlink()), error);
    fs::create_dir_all(folder)?;
    let mut log = fs::read(&path).unwrap_or_default();
    writeln!(log, "{now} st context write failed: {error:#}")?;
    Ok(fs::write(path, &log[if log.len() > 2 * LOG_KEPT { log.len() - LOG_KEPT } else { 0 }..])?)
}

/// Shows in the agent's status that an API error ended its turn, and tells `operator` of one that needs a person.
pub fn report_failure(listener: &Listener, details: &Value) -> Result<()> {
    let agent = &listener.agent;
    let kind = ["error_type", "error"].iter().find_map(|key| details[key].as_str().filter(|kind| !kind.is_empty()));
    let kind: String = kind.unwrap_or("unknown").chars().take(200).collect();
    let (status, subject, advice) = match &*kind {
        "max_output_tokens" | "invalid_request" | "model_not_found" => return Ok(()),
        "rate_limit" => ("away", None, ""),
        "authentication_failed" | "oauth_org_not_allowed" => {
            ("offline", Some(format!(": auth failed ({kind})")), "It cannot work until someone logs it in again.")
        }
        "account_on_hold" | "verification_required" | "cloud_credential_error" => {
            ("offline", Some(format!(": needs a person ({kind})")), "It cannot work until someone sees to its account.")
        }
        "billing_error" => ("offline", Some(": billing issue".into()), "It cannot work until its account is in order."),
        _ => ("away", Some(format!(" wedged: {kind}")), "It stays idle until something prompts it."),
    };
    let marked = st(&["status", agent.as_str(), "--set", status], "", PATIENCE);
    let is_known = listener.wakes().is_ok_and(|wakes| wakes.is_repeating());
    // The operator's own report would wake it, and it would fail again without end.
    let Some(subject) = subject.filter(|_| agent.as_str() != OPERATOR && !is_known) else { return marked };
    let subject = format!("agent {agent}{subject}");
    let body = format!("A turn of {agent} ended with error_type={kind}. {advice}");
    let mut words = vec!["message", "send", OPERATOR, "--subject", &subject, "-m", &body];
    words.extend(if status == "offline" { &["--priority", "high"][..] } else { &[] });
    st(&words, "", PATIENCE).and(marked)
}

fn st(arguments: &[&str], input: &str, patience: Duration) -> Result<()> {
    let program = env_path("ST_BIN").map_or_else(std::env::current_exe, Ok)?;
    background::run_within(patience, Command::new(program).args(arguments), input).map(drop)
}
