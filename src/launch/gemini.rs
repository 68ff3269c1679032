//! Gemini CLI. No flag adds a hook or a server, and only root may own the settings that a variable
//! names, so these go in an extension, which does nothing without `ST_AGENT`.

use anyhow::Result;
use serde_json::json;
use smalltalk_store::text::shell_word;
use toml_edit::Value;

use super::{Harness, Launch, Plan, json_file};
use crate::hooks::{Change, Family, gemini_server};

pub struct Gemini;

impl Harness for Gemini {
    fn package(&self) -> &'static str {
        "@google/gemini-cli"
    }

    fn plan(&self, launch: &Launch) -> Result<Plan> {
        let settings = Family::Gemini.settings(None)?;
        let (extension, policy) = (settings.with_file_name("extensions/smalltalk"), launch.file("gemini-policy.toml")?);
        let manifest = json!({"name": "smalltalk", "version": "1", "mcpServers": {"st": gemini_server(&launch.st)}});
        // Gemini CLI loads the extension however it was started.
        let hook = |event| {
            let command = launch.hook_command(&format!("event {event}"));
            json!({"name": "smalltalk", "type": "command", "command": format!("[ \"$ST_LAUNCH\" != gemini ] || {command}")})
        };
        let hooks =
            ["BeforeAgent", "AfterTool", "AfterAgent"].map(|event| (event.into(), json!([{"hooks": [hook(event)]}])));

        let mut arguments =
            vec![format!("--include-directories={}", launch.folder), format!("--policy={}", policy.display())];
        // Naming any policy drops the user's own.
        let own = settings.with_file_name("policies");
        arguments
            .extend((own.exists() && !launch.has_flag(&["--policy"])).then(|| format!("--policy={}", own.display())));
        let pane = std::env::var("TMUX_PANE").map_or("<session>".into(), |pane| shell_word(pane.as_bytes()));
        let (noun, senders) =
            (launch.folder_noun(), if launch.has_desk { "its file tool and ours" } else { "our tools" });
        Ok(Plan {
            arguments,
            files: vec![
                json_file(extension.join("gemini-extension.json"), &manifest),
                json_file(extension.join("hooks/hooks.json"), &json!({"hooks": serde_json::Map::from_iter(hooks)})),
                Change::text(policy, rules(launch)),
            ],
            notes: vec![
                format!("Gemini CLI asks whether to trust {noun}; have it remember, and it asks once."),
                format!("If its tool sandbox is on, its shell can only read {noun}; {senders} still send."),
                format!(
                    "It hears of mail during a turn and at its end. Once it is idle, only `st ding` can wake it: run it in \
                     tmux, and beside it `st ding --tmux {pane} --identity {} --skip-low`.",
                    launch.agent
                ),
            ],
            ..Plan::default()
        })
    }
}

/// At the lowest priority, so that any rule of the user's wins.
fn rules(launch: &Launch) -> String {
    let path = serde_json::Value::from(&*launch.folder).to_string();
    // With no `..` below the desk. Gemini CLI would take a `(?:` for a nested repetition, and refuse it.
    let pattern =
        format!(r#"\x00"file_path":{}/([^."\\]|\.[^."\\])*""#, regex_lite::escape(path.trim_end_matches('"')));
    let allow = "decision = \"allow\"\npriority = 0\nmodes = [\"default\", \"autoEdit\"]\n";
    let writes = launch.has_desk.then(|| {
        format!("[[rule]]\ntoolName = [\"write_file\", \"replace\"]\nargsPattern = {}\n{allow}\n", Value::from(pattern))
    });
    format!(
        "[[rule]]\nmcpName = \"st\"\ntoolName = \"*\"\n{allow}\n{}\
         [[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {}\n{allow}",
        writes.unwrap_or_default(),
        json!(super::COMMANDS),
    )
}
