//! `st completions`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap::builder::StyledStr;
use clap_complete::Shell;

use super::{definition, help};
use crate::output::{Out, program};
use crate::request::args::{given, suggest};

const SHELLS: [(&str, Shell); 3] = [("bash", Shell::Bash), ("zsh", Shell::Zsh), ("fish", Shell::Fish)];

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(value_name = "shell", value_parser = suggest(SHELLS.map(|(name, _)| name)))]
    shell: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<()> {
        let mut top = definition();
        let Some((_, shell)) = SHELLS.into_iter().find(|(name, _)| given(&self.shell) == Some(name)) else {
            let complaint = given(&self.shell).map(|shell| format!("unknown shell: {shell}"));
            return Err(help::misuse(help::descend(&top, &["completions"]).0, complaint.as_deref()));
        };
        // The generator panics if a write fails, so it never sees the real stdout.
        let mut script = Vec::new();
        match shell {
            Shell::Fish => write_fish(&mut script, &top)?,
            _ => clap_complete::generate(shell, &mut top, program(), &mut script),
        }
        Ok(out.write_all(&script)?)
    }
}

/// The stock generator for fish leaves out third-level verbs and the values of positionals.
fn write_fish(script: &mut Vec<u8>, top: &Command) -> io::Result<()> {
    let (mut cases, mut rules) = (Vec::new(), Vec::new());
    let mut pending = vec![("st".to_owned(), top)];
    while let Some((path, command)) = pending.pop() {
        let mut rule = |offer: String, help: Option<&StyledStr>| {
            let help = fish_word(&help.map(StyledStr::to_string).unwrap_or_default());
            writeln!(rules, "complete -c {} -n '__st_at {path}' {offer} -d {help}", fish_word(program()))
        };
        for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
            let inner_path = format!("{path}/{}", inner.get_name());
            for name in inner.get_name_and_visible_aliases() {
                rule(format!("-f -a {name}"), inner.get_about())?;
                writeln!(cases, "            case {path}/{name}\n                set path {inner_path}")?;
            }
            pending.push((inner_path, inner));
        }
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            let values: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
            let mut offer: Vec<_> = arg.get_short().map(|short| format!("-s {short}")).into_iter().collect();
            offer.extend(arg.get_long().map(|long| format!("-l {long}")));
            offer.extend((!arg.is_positional() && arg.get_action().takes_values()).then(|| "-r".into()));
            offer.extend((!values.is_empty()).then(|| format!("-f -a {}", fish_word(&values.join(" ")))));
            if !offer.is_empty() {
                rule(offer.join(" "), arg.get_help())?;
            }
        }
    }
    let start = "function __st_at\n    set -l path st\n    for word in (commandline -opc)[2..]\n        switch \"$path/$word\"\n";
    let end = "        end\n    end\n    test $path = $argv[1]\nend\n\n";
    script.write_all(&[start.as_bytes(), &cases, end.as_bytes(), &rules].concat())
}

fn fish_word(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
