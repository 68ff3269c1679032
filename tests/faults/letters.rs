//! Numbered messages whose every byte follows from their number, so that a torn one is known.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::Path;

pub const HEADER: &str = "---\nfrom: alice\n---\n";

/// A few are large enough to be linked into place rather than copied.
pub fn body(number: u64) -> String {
    let lines = if number % 97 == 50 { 20_000 } else { number % 7 * 40 };
    format!("letter {number}\n{}end\n", format!("{number:>63}\n").repeat(lines as usize))
}

/// The letter's number, if this is all of it, with or without the header.
pub fn whole(bytes: &[u8]) -> Option<u64> {
    let text = str::from_utf8(bytes).ok()?;
    let text = text.strip_prefix(HEADER).unwrap_or(text);
    let number = text.strip_prefix("letter ")?.lines().next()?.parse().ok()?;
    (text == body(number)).then_some(number)
}

/// Writes a file in several pieces, and succeeds only if `close` did.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create(path)?;
    text.as_bytes().chunks(text.len().div_ceil(3)).try_for_each(|piece| file.write_all(piece))?;
    close(file)
}

/// Dropping a file hides the result.
#[allow(unsafe_code)]
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and nothing uses it again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
