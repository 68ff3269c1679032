//! Codex. A hook says which thread is ours, and `codex queue` wakes it.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use smalltalk_store::mail::Envelope;
use smalltalk_store::text::counted;
use toml_edit::{Array, DocumentMut, Item, Value};

use super::{Harness, Launch, Plan};
use crate::hooks::news::{Moment, News};
use crate::hooks::{CODEX_THREAD, Family, SERVER_VARIABLES};
use crate::{background, user_file};

/// Codex takes no queued message before a thread's first turn.
const FIRST_PROMPT: &str = "[smalltalk] You have just been started. Deal with any mail, or else say only: ready.";
const SANDBOX_FLAGS: &[&str] =
    &["-s", "--sandbox", "-p", "--profile", "--approve-for-me", "--yolo", "--dangerously-bypass-approvals-and-sandbox"];
const SANDBOX_KEYS: [&str; 2] = ["sandbox_mode", "default_permissions"];
const FLAGS_WITH_VALUES: &str = "-c --config --enable --disable --remote --remote-auth-token-env --env -i --image -m \
    --model --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval";

pub struct Codex;

impl Harness for Codex {
    fn package(&self) -> &'static str {
        "@openai/codex"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        // Codex itself reports a configuration that it cannot read.
        let config = user_file::read(&Family::Codex.settings(None)?).ok().flatten();
        let config = config.and_then(|text| text.parse::<DocumentMut>().ok()).unwrap_or_default();
        let mut notes = vec![
            "Codex asks once to review three hooks of st. Until you trust them, mail cannot wake it, and `codex exec` \
             skips them."
                .to_owned(),
        ];

        // The shared daemon keeps the environment of whoever started it, so all agents would be the first.
        let mut arguments = ["--no-daemon", "--add-dir", &launch.folder].map(String::from).to_vec();
        if !launch.has_desk {
            // With no mount to do it, `st` writes claims and locks itself. The rest of local state holds hooks.
            arguments.extend(["--add-dir".into(), launch.store.holds()?.path().to_string_lossy().into()]);
        }
        let is_set = |key: &&str| {
            config.contains_key(key)
                || launch.arguments.iter().any(|word| word.to_string_lossy().contains(&format!("{key}=")))
        };
        if launch.has_flag(SANDBOX_FLAGS) || SANDBOX_KEYS.iter().any(is_set) {
            notes.push(format!("Your choice of sandbox is kept. If it is read-only, so is {}.", launch.folder_noun()));
        } else {
            arguments.extend(["-s", "workspace-write"].map(String::from));
            notes.push(format!(
                "The sandbox is workspace-write, the narrowest that can write {}.",
                launch.folder_noun()
            ));
        }

        let own = config.get("developer_instructions").and_then(Item::as_str).map(|text| format!("{text}\n\n"));
        let hook = |job| format!("{{type=\"command\",command={}}}", quoted(&launch.hook_command(job)));
        let settings = [
            format!("developer_instructions={}", quoted(&(own.unwrap_or_default() + &launch.briefing()))),
            format!("mcp_servers.smalltalk.command={}", quoted(&launch.st)),
            r#"mcp_servers.smalltalk.args=["mcp","--all-tools"]"#.into(),
            format!("mcp_servers.smalltalk.env_vars={}", Value::from(Array::from_iter(SERVER_VARIABLES))),
            r#"mcp_servers.smalltalk.default_tools_approval_mode="approve""#.into(),
            format!("hooks.SessionStart=[{{hooks=[{}]}}]", hook("event SessionStart")),
            format!("hooks.UserPromptSubmit=[{{hooks=[{}]}}]", hook("codex-thread")),
            format!("hooks.PostToolUse=[{{hooks=[{}]}}]", hook("event PostToolUse")),
        ];
        arguments.extend(settings.into_iter().flat_map(|setting| ["-c".into(), setting]));
        let prompt = first_operand(launch).is_none().then_some(FIRST_PROMPT);
        notes.extend(
            prompt.map(|_| "It gets a short first prompt, since only a thread that has begun can be woken.".into()),
        );
        Ok(Plan { arguments, prompt, notes, ..Plan::default() })
    }

    fn accompany(&self, launch: &Launch) -> Result<()> {
        if !std::io::stdin().is_terminal() || matches!(first_operand(launch), Some("exec" | "e" | "review")) {
            return Ok(());
        }
        let (news, list) = (launch.news(), if launch.has_desk { "INBOX on your desk" } else { "`st inbox`" });
        user_file::replace(&news.file(CODEX_THREAD)?, "")?;
        // Codex has the screen, so a failure goes to a file, and the next look tries again.
        let log = news.file("codex-queue.log")?;
        background::spawn("codex queue", move || {
            let keep = |error: anyhow::Error| _ = user_file::replace(&log, &format!("{error:#}\n"));
            let look = || news.tell(Moment::Queued, |mail| queue(&news, mail, list)).map_or_else(keep, drop);
            let watched = news.watch(|_| {
                look();
                Ok(false)
            });
            watched.unwrap_or_else(keep)
        })
    }
}

/// A TOML string on one line.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The user's prompt or subcommand.
fn first_operand(launch: &Launch) -> Option<&str> {
    let mut words = launch.arguments.iter().map(|word| word.to_str().unwrap_or_default());
    loop {
        match words.next()? {
            flag if FLAGS_WITH_VALUES.split(' ').any(|listed| listed == flag) => _ = words.next(),
            word if word.starts_with('-') => {}
            word => return Some(word),
        }
    }
}

/// A queued message counts as the user's own words, so it holds none of a sender's.
fn queue(news: &News, mail: &[Envelope], list: &str) -> Result<()> {
    let thread = user_file::read(&news.file(CODEX_THREAD)?)?.filter(|thread| !thread.is_empty());
    let thread = thread.context("no hook has named Codex's thread yet; are the hooks trusted?")?;
    let text = format!("[smalltalk] {} in {}/inbox; see {list}.", counted(mail.len(), "new message"), news.agent);
    let mut command = Command::new("codex");
    command.args(["queue", "--thread", &thread, "--message", &text]).stdin(Stdio::null());
    let output = command.output().context("cannot run codex queue")?;
    ensure!(output.status.success(), "codex queue failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
