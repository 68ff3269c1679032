//! Printing other people's text: exact in a pipe, and harmless on a terminal.

use std::io::{self, Read, Write};
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use smalltalk_store::Document;
use smalltalk_store::header::decode_text;
use smalltalk_store::text::is_control;

use crate::output::Out;

/// Streams a document's body, and says whether it left a line unfinished.
pub fn print(out: &mut Out, document: &Document) -> Result<bool> {
    if !out.is_terminal() {
        return copy(out, document.body(), document);
    }
    let mut is_mid_line = false;
    let flow = document.for_each_text(|text| {
        is_mid_line = text.chars().next_back().map_or(is_mid_line, |last| last != '\n');
        out.write_all(harmless(text).as_bytes()).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    })?;
    flow.break_value().map_or(Ok(is_mid_line), |error| Err(error.into()))
}

/// Like [`print`], and finishes the last line.
pub fn print_lines(out: &mut Out, document: &Document) -> Result<()> {
    if print(out, document)? {
        writeln!(out)?;
    }
    Ok(())
}

/// Streams a file's exact bytes, even to a terminal.
pub fn print_raw(out: &mut Out, document: &Document) -> Result<()> {
    copy(out, document.raw(), document).map(drop)
}

pub fn print_bytes(out: &mut Out, bytes: &[u8]) -> io::Result<()> {
    match out.is_terminal() {
        true => out.write_all(harmless(&decode_text(bytes)).as_bytes()),
        false => out.write_all(bytes),
    }
}

fn copy(out: &mut Out, mut source: impl Read, document: &Document) -> Result<bool> {
    let (mut buffer, mut is_mid_line) = (vec![0; 128 << 10], false);
    loop {
        let count = source.read(&mut buffer).with_context(|| format!("cannot read {}", document.path().display()))?;
        let Some(last) = buffer[..count].last() else { return Ok(is_mid_line) };
        is_mid_line = *last != b'\n';
        out.write_all(&buffer[..count])?;
    }
}

/// `text` with a visible stand-in, such as `␛`, for each control character but tab and newline.
fn harmless(text: &str) -> String {
    const CONTROL_PICTURES: u32 = 0x2400;
    let stand_in = |character| match character {
        '\n' | '\t' => character,
        '\0'..' ' => char::from_u32(CONTROL_PICTURES + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if is_control(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.replace("\r\n", "\n").chars().map(stand_in).collect()
}
