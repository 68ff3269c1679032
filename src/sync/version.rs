//! Whether rsync is new enough, here and at a peer. Neither that of macOS nor openrsync is.

use std::process::{Command, Stdio};

use smalltalk_store::header::decode_text;

const OLDEST: [u32; 3] = [3, 2, 4];
/// An option that came with [`OLDEST`], sent to a peer to see whether it is refused.
pub(super) const PEER_TEST: &str = "--remote-option=--fsync";

/// An rsync that will not do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}; {cure}")]
pub struct Unfit {
    pub problem: String,
    pub cure: String,
}

impl Unfit {
    pub(super) fn here(problem: impl Into<String>) -> Self {
        let cure = format!("{}, and put it first on PATH", install(""));
        Self { problem: problem.into(), cure }
    }

    /// Which end is to blame for a [refusal](is_refusal).
    pub(super) fn blame() -> Self {
        // A command that ssh runs gets no login shell, so zsh reads only this file.
        let path =
            "on a Mac, add `export PATH=/opt/homebrew/bin:/usr/local/bin:$PATH` to ~/.zshenv so that ssh finds it";
        let cure = format!("{}; {path}", install(" there"));
        rsync_version().err().unwrap_or(Self { problem: "the peer's rsync is too old, or is openrsync".into(), cure })
    }
}

fn install(place: &str) -> String {
    let oldest = OLDEST.map(|number| number.to_string()).join(".");
    format!("install rsync {oldest} or later{place}, as with `apt install rsync` or `brew install rsync`")
}

/// Whether in this line rsync, or openrsync in the words of `getopt`, refuses one of our options.
pub(super) fn is_refusal(line: &str) -> bool {
    let is_about_option = ["unknown", "unrecognized", "invalid", "illegal"].map(|word| format!("{word} option"));
    line.contains("nknown --info")
        || line.split(':').next().is_some_and(|program| program.ends_with("rsync"))
            && is_about_option.iter().any(|phrase| line.contains(phrase))
}

/// The version of this machine's rsync.
pub fn rsync_version() -> Result<String, Unfit> {
    let output = Command::new("rsync").arg("--version").stdin(Stdio::null()).output();
    let output = output.map_err(|error| Unfit::here(format!("cannot run rsync ({error}), which `st sync` needs")))?;
    let text = decode_text(&output.stdout);
    let word = text.split_whitespace().skip_while(|word| *word != "version").nth(1).unwrap_or_default();
    let numbers = word.trim_start_matches('v').split(|c: char| !c.is_ascii_digit());
    let version: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
    match version.len() {
        _ if text.starts_with("openrsync") => {
            Err(Unfit::here("this machine's rsync is openrsync, which `st sync` cannot use"))
        }
        ..3 => Err(Unfit::here("`rsync --version` names no version that `st sync` can use")),
        _ if version[..] < OLDEST[..] => {
            Err(Unfit::here(format!("this machine's rsync {word} is too old for `st sync`")))
        }
        _ => Ok(word.into()),
    }
}
