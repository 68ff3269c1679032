//! Finding the header in a file's first bytes, whatever their encoding and line ends.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::{Header, fields};
use crate::Limit;

/// What a file's first bytes hold.
#[derive(Clone, Debug)]
pub struct Head {
    /// The header. `None` if it is missing, malformed or too long; then all the text is the body.
    pub header: Option<Header>,
    /// Where the body starts.
    pub body_offset: u64,
    /// Whether the bytes end inside a header, so that more of them could complete it.
    pub is_unfinished: bool,
    pub(super) encoding: &'static Encoding,
    pub(super) has_carriage_returns: bool,
}

impl Head {
    /// How many of a file's bytes [`parse`](Self::parse) can use.
    pub const WINDOW: usize = Limit::Header.bytes() as usize + 1;

    /// Reads the start of a file. `is_whole` says that nothing follows `bytes`.
    pub fn parse(bytes: &[u8], is_whole: bool) -> Self {
        let is_whole = is_whole && bytes.len() <= Self::WINDOW;
        let bytes = &bytes[..bytes.len().min(Self::WINDOW)];
        let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let text: Cow<'_, [u8]> = if encoding == UTF_8 {
            bytes[bom..].into()
        } else {
            encoding.decode_without_bom_handling(&bytes[bom..]).0.into_owned().into_bytes().into()
        };
        let mut head =
            Self { header: None, body_offset: bom as u64, is_unfinished: false, encoding, has_carriage_returns: false };
        match find_fences(&text, is_whole) {
            Fences::None => {}
            Fences::Open => head.is_unfinished = bytes.len() < Self::WINDOW,
            Fences::Closed { inside, end } => {
                let length = if encoding == UTF_8 {
                    end
                } else {
                    2 * String::from_utf8_lossy(&text[..end]).encode_utf16().count()
                };
                if Limit::Header.check((bom + length) as u64).is_ok() {
                    head.fill(&text[inside], length);
                    head.has_carriage_returns = head.header.is_some() && text[..end].contains(&b'\r');
                }
            }
        }
        head
    }

    fn fill(&mut self, inside: &[u8], length: usize) {
        let (text, encoding) = match str::from_utf8(inside) {
            Ok(text) => (text.into(), self.encoding),
            Err(_) => (WINDOWS_1252.decode_without_bom_handling(inside).0, WINDOWS_1252),
        };
        self.header = fields::parse(&unix_line_ends(&text));
        if self.header.is_some() {
            self.body_offset += length as u64;
            self.encoding = encoding;
        }
    }

    /// Whether the text is UTF-16, so that its body cannot follow a UTF-8 header as it is.
    pub fn is_utf16(&self) -> bool {
        self.encoding != UTF_8 && self.encoding != WINDOWS_1252
    }
}

/// `bytes` as text: by their byte order mark, else as UTF-8, else as Windows-1252.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    // A sequence cut short at the very end is a read that stopped there, not another encoding.
    let is_utf8 =
        str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none() && bytes.len() >= 4096, |_| true);
    if is_utf8 { UTF_8 } else { WINDOWS_1252 }.decode(bytes).0
}

pub(super) fn unix_line_ends(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

enum Fences {
    None,
    Open,
    Closed { inside: std::ops::Range<usize>, end: usize },
}

fn find_fences(text: &[u8], is_whole: bool) -> Fences {
    let mut opened = None;
    let mut start = 0;
    while start < text.len() {
        let rest = &text[start..];
        let length = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        let end = match &rest[length..] {
            [] | [b'\r'] if !is_whole => {
                let may_open = b"---".starts_with(rest.trim_ascii());
                return if opened.is_some() || may_open { Fences::Open } else { Fences::None };
            }
            [] => text.len(),
            [b'\r', b'\n', ..] => start + length + 2,
            _ => start + length + 1,
        };
        match (rest[..length].trim_ascii_end(), opened) {
            (b"---", Some(inside)) => return Fences::Closed { inside: inside..start, end },
            (b"---", None) => opened = Some(end),
            (b"", None) | (_, Some(_)) => {}
            (_, None) => return Fences::None,
        }
        start = end;
    }
    if opened.is_some() || !is_whole { Fences::Open } else { Fences::None }
}
