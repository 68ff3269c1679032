//! Which conversation a launch opens: the agent's last, or a new one with its first prompt.

use std::path::Path;

use anyhow::Result;
use smalltalk_store::text::{one_line, shell_path};

use super::conversations::{self, Conversation};
use super::description::Harness;
use super::launch::Launch;
use super::notices::Listener;
use super::opening::Chosen;
use crate::settings::user_file;

/// The [file](Listener::file) that says what became of the last conversation at the latest launch.
const OUTCOME: &str = "opening";

/// Adds to the harness's arguments what `--resume` and `--prompt` ask for. Returns what the user is to be told.
pub fn open(harness: &Harness, launch: &mut Launch, resumes: bool, prompt: Option<&str>) -> Result<Option<String>> {
    let opening = &harness.opening;
    let prompt = prompt.filter(|text| !text.trim().is_empty());
    let note = match (opening.chosen)(&launch.arguments) {
        Some(Chosen::Earlier) => {
            let note = "Your own arguments choose an earlier conversation, so --resume and --prompt add nothing.";
            return Ok((resumes || prompt.is_some()).then(|| note.into()));
        }
        _ if !resumes => None,
        Some(Chosen::New) => Some("Starting a new conversation, since your own arguments ask for one.".into()),
        None => match last(harness, &conversations::all(&launch.listener)?, &conversations::here()?) {
            Ok((id, transcript)) => {
                (opening.resume)(&mut launch.arguments, id, transcript);
                launch.resumes_own = true;
                return Ok(Some(format!("Resuming {}'s conversation {id}.", launch.listener.agent)));
            }
            Err(reason) => Some(format!("Starting a new conversation, since {} {reason}.", launch.listener.agent)),
        },
    };
    prompt.map_or(Ok(()), |text| (opening.prompt)(&mut launch.arguments, &as_text(text)))?;
    Ok(note)
}

/// Keeps what [`open`] said for `st team up`, whose user does not see the agent's window. A first start is no news.
pub fn keep_outcome(listener: &Listener, note: Option<&str>) -> Result<()> {
    let note = note.filter(|_| conversations::all(listener).is_ok_and(|all| !all.is_empty()));
    user_file::replace(&listener.file(OUTCOME)?, note.unwrap_or_default())
}

pub fn outcome(listener: &Listener) -> Option<String> {
    user_file::read(&listener.file(OUTCOME).ok()?).ok()?.map(|note| one_line(&note).into())
}

/// The id and the transcript of the conversation to resume, or else why there is none.
fn last<'a>(harness: &Harness, all: &'a [Conversation], here: &str) -> Result<(&'a str, Option<&'a Path>), String> {
    let program = harness.program;
    let Some(last) = all.iter().find(|known| known.harness == program && known.folder == here) else {
        return Err(match all.iter().find(|known| known.has_begun) {
            Some(other) => {
                let elsewhere = format!("{} in {}", one_line(&other.harness), shell_path(&other.folder));
                format!("has had none with {program} in this folder; its last was with {elsewhere}")
            }
            None => "has had none yet".into(),
        });
    };
    let id = last.id.as_deref().filter(|_| last.has_begun).ok_or("had no turn in its last")?;
    if let Some(owner) = &last.owner {
        return Err(format!("was last in one of {}'s", one_line(owner)));
    }
    let transcript = last.transcript.as_deref();
    if !(harness.opening.is_kept)(id, transcript) {
        return Err(format!("was last in {id}, which {program} no longer has"));
    }
    Ok((id, transcript))
}

/// A harness takes a lone word for a subcommand, and a leading `-`, `/`, `!` or `@` for a flag, a command or a file.
fn as_text(prompt: &str) -> String {
    let is_plain = prompt.starts_with(char::is_alphanumeric) && prompt.contains(char::is_whitespace);
    if is_plain { prompt.into() } else { format!(" {prompt}") }
}
