//! Codex opens a conversation by subcommands, so its command line must be taken apart.

use std::path::Path;

use anyhow::{Result, ensure};

use super::arguments::Arguments;
use super::description::own_folder;
use super::opening::{Chosen, Opening, TWO_PROMPTS, is_below, is_written};

const FLAGS_WITH_VALUES: &str = "-c --config --enable --disable --remote --remote-auth-token-env --env -i --image -m \
    --model --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval -o \
    --output-last-message --output-schema --color";

pub const OPENING: Opening =
    Opening { chosen, is_kept: |_, file| file.is_some_and(is_kept), resume, prompt, keeps_instructions: false };

fn chosen(arguments: &Arguments) -> Option<Chosen> {
    match operands(arguments)[..] {
        ["resume" | "fork", ..] | ["exec" | "e", "resume" | "fork", ..] => Some(Chosen::Earlier),
        ["review", ..] | ["exec" | "e", "review", ..] => Some(Chosen::New),
        _ => None,
    }
}

/// Codex may compress a transcript that has lain idle.
fn is_kept(file: &Path) -> bool {
    (is_written(file) || is_written(&file.with_added_extension("zst")))
        && is_below(file, own_folder("CODEX_HOME", ".codex"))
}

/// `resume` takes all of Codex's flags, but `exec resume` only some of those of `exec`, so it follows them.
fn resume(arguments: &mut Arguments, id: &str, _: Option<&Path>) {
    let flags_end = arguments.words().count();
    let place = match placed_operands(arguments)[..] {
        [(_, "exec" | "e")] => flags_end,
        [(_, "exec" | "e"), (prompt, _), ..] => {
            // The flags that follow the prompt go before it.
            if prompt < flags_end {
                arguments.0[prompt..flags_end].rotate_left(1);
                flags_end - 1
            } else {
                flags_end
            }
        }
        _ => 0,
    };
    arguments.insert(place, &["resume", id]);
}

fn prompt(arguments: &mut Arguments, text: &str) -> Result<()> {
    ensure!(matches!(operands(arguments)[..], [] | ["exec" | "e"]), TWO_PROMPTS);
    arguments.add_operand(text);
    Ok(())
}

/// The subcommand and the prompt.
pub fn operands(arguments: &Arguments) -> Vec<&str> {
    placed_operands(arguments).into_iter().map(|(_, word)| word).collect()
}

fn placed_operands(arguments: &Arguments) -> Vec<(usize, &str)> {
    let mut words = arguments.0.iter().map(|word| word.to_str().unwrap_or_default()).enumerate();
    let mut operands = Vec::new();
    while let Some((place, word)) = words.next() {
        match word {
            "--" => operands.extend(&mut words),
            flag if FLAGS_WITH_VALUES.split(' ').any(|listed| listed == flag) => _ = words.next(),
            word if word.starts_with('-') => {}
            word => operands.push((place, word)),
        }
    }
    operands
}

/// A resumed thread is not named before its first prompt either. Where a person is to pick it, none can be given.
pub fn lacks_prompt(arguments: &Arguments) -> bool {
    match operands(arguments)[..] {
        [] => true,
        ["resume"] => arguments.has(&["--last"]),
        ["resume" | "fork", _] => !arguments.has(&["--last"]),
        _ => false,
    }
}
