//! The user's own arguments to a harness.

use std::ffi::OsString;

pub struct Arguments(pub Vec<OsString>);

impl Arguments {
    /// The words that can be flags, which are those before `--`.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--")
    }

    /// Whether one of these flags is there, alone or with its value attached.
    pub fn has(&self, flags: &[&str]) -> bool {
        self.words().any(|word| attached(word, flags).is_some())
    }

    /// Each value of a flag that has these spellings.
    pub fn values(&self, flags: &[&str]) -> Vec<&str> {
        self.uses(flags).map(|(value, _)| value).collect()
    }

    pub fn last(&self, flags: &[&str]) -> Option<&str> {
        self.values(flags).pop()
    }

    /// How many words there are up to the end of the flag's last use.
    pub fn end_of(&self, flags: &[&str]) -> usize {
        self.uses(flags).last().map_or(0, |(_, end)| end)
    }

    fn uses(&self, flags: &[&str]) -> impl Iterator<Item = (&str, usize)> {
        self.words().enumerate().filter_map(move |(index, word)| match attached(word, flags)? {
            "" => Some((self.words().nth(index + 1)?, index + 2)),
            value => Some((value.strip_prefix('=').unwrap_or(value), index + 1)),
        })
    }
}

/// What follows the flag in the same word.
fn attached<'a>(word: &'a str, flags: &[&str]) -> Option<&'a str> {
    flags.iter().find_map(|flag| {
        word.strip_prefix(flag).filter(|rest| flag.len() == 2 || rest.is_empty() || rest.starts_with('='))
    })
}
