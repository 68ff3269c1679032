//! A launchd service, which is to macOS what a user unit is to systemd.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;

use anyhow::{Context, Result};
use smalltalk_store::env_path;
use smalltalk_store::text::{is_control, shell_path};

/// A property list that runs `command` from login on, and again if it fails.
pub fn property_list<'a>(
    description: &str,
    command: impl IntoIterator<Item = &'a OsStr>,
    environment: &[(&str, OsString)],
) -> Result<String> {
    let label = description.replace(' ', ".");
    let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    writeln!(
        text,
        "<!-- Save as ~/Library/LaunchAgents/{label}.plist, then: launchctl bootstrap gui/$UID THAT-FILE -->"
    )?;
    writeln!(text, "<plist version=\"1.0\">\n<dict>\n  <key>Label</key>{}", string(&label)?)?;
    text += "  <key>ProgramArguments</key>\n  <array>\n";
    for word in command {
        writeln!(text, "    {}", string(word)?)?;
    }
    text += "  </array>\n  <key>EnvironmentVariables</key>\n  <dict>\n";
    // launchd's own PATH has only the system's programs, and so not a newer rsync.
    let path = env_path("PATH").map(|path| ("PATH", path.into()));
    for (variable, value) in environment.iter().chain(&path) {
        writeln!(text, "    <key>{variable}</key>{}", string(value)?)?;
    }
    text += "  </dict>\n";
    // launchd keeps no log of its own.
    if let Some(home) = env_path("HOME").filter(|home| home.is_absolute()) {
        writeln!(text, "  <key>StandardErrorPath</key>{}", string(home.join(format!("Library/Logs/{label}.log")))?)?;
    }
    text += "  <key>RunAtLoad</key><true/>\n  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n";
    Ok(text + "</dict>\n</plist>\n")
}

fn string(word: impl AsRef<OsStr>) -> Result<String> {
    let is_not_xml = |c| is_control(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = word.as_ref().to_str().filter(|text| !text.contains(is_not_xml)).with_context(|| {
        format!(
            "launchd takes only plain text, which {} is not; use a symlink with such a name",
            shell_path(word.as_ref())
        )
    })?;
    Ok(format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")))
}
