//! Finding the header in a file's first bytes, whatever their encoding and line ends.

use super::encoding::{Encoding, unix_line_ends};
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
    pub(super) encoding: Encoding,
    pub(super) has_carriage_returns: bool,
}

impl Head {
    /// How many of a file's bytes [`parse`](Self::parse) can use.
    pub const WINDOW: usize = Limit::Header.bytes() as usize + 1;

    /// Reads the start of a file. `is_whole` says that nothing follows `bytes`.
    pub fn parse(bytes: &[u8], is_whole: bool) -> Self {
        let is_whole = is_whole && bytes.len() <= Self::WINDOW;
        let bytes = &bytes[..bytes.len().min(Self::WINDOW)];
        let (encoding, bom) = Encoding::marked(bytes).unwrap_or_default();
        let utf16 = (encoding != Encoding::EightBit).then(|| encoding.decode(&bytes[bom..]));
        let text = utf16.as_deref().map_or(&bytes[bom..], str::as_bytes);
        let mut head =
            Self { header: None, body_offset: bom as u64, is_unfinished: false, encoding, has_carriage_returns: false };
        match find_fences(text, is_whole) {
            Fences::None => {}
            Fences::Open => head.is_unfinished = bytes.len() < Self::WINDOW,
            Fences::Closed { inside, end } => {
                let length = bom + utf16.as_ref().map_or(end, |text| 2 * text[..end].encode_utf16().count());
                if Limit::Header.check(length as u64).is_ok()
                    && let Some(header) = fields::parse(&unix_line_ends(Encoding::EightBit.decode(&text[inside])))
                {
                    head.header = Some(header);
                    head.body_offset = length as u64;
                    head.has_carriage_returns = text[..end].contains(&b'\r');
                }
            }
        }
        head
    }

    /// Whether the text is UTF-16, so that its body cannot follow a UTF-8 header as it is.
    pub(crate) fn is_utf16(&self) -> bool {
        self.encoding != Encoding::EightBit
    }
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
