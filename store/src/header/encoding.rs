//! The one way in which bytes become text.

use std::borrow::Cow;

/// `bytes` as text: UTF-16 if a byte order mark says so, else UTF-8, unless most of what is not ASCII
/// is not UTF-8 either, and then Windows-1252.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let (encoding, mark) = Encoding::marked(bytes).unwrap_or_default();
    encoding.decode(&bytes[mark..])
}

/// What the start of a text says of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Encoding {
    /// UTF-8 or Windows-1252. A header and its body may differ in that, having had different writers.
    #[default]
    EightBit,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding that a byte order mark names, and the mark's length.
    pub fn marked(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes {
            [0xef, 0xbb, 0xbf, ..] => Some((Self::EightBit, 3)),
            [0xff, 0xfe, ..] => Some((Self::Utf16Le, 2)),
            [0xfe, 0xff, ..] => Some((Self::Utf16Be, 2)),
            _ => None,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        let encoding = match self {
            Self::Utf16Le => encoding_rs::UTF_16LE,
            Self::Utf16Be => encoding_rs::UTF_16BE,
            Self::EightBit if is_mostly_utf8(bytes) => encoding_rs::UTF_8,
            Self::EightBit => encoding_rs::WINDOWS_1252,
        };
        encoding.decode_without_bom_handling(bytes).0
    }

    /// Where to cut the start of a longer text, so as to split neither a character nor a CRLF.
    pub fn clean_cut(self, bytes: &[u8]) -> usize {
        let even = bytes.len() & !1;
        match (self, bytes, &bytes[..even]) {
            (
                Self::EightBit,
                [rest @ .., b'\r' | 0xc0..=0xff] | [rest @ .., 0xe0..=0xff, _] | [rest @ .., 0xf0..=0xff, _, _],
                _,
            )
            | (Self::Utf16Le, _, [rest @ .., b'\r', 0] | [rest @ .., _, 0xd8..=0xdb])
            | (Self::Utf16Be, _, [rest @ .., 0, b'\r'] | [rest @ .., 0xd8..=0xdb, _]) => rest.len(),
            (Self::EightBit, ..) => bytes.len(),
            _ => even,
        }
    }
}

/// One stray byte must not garble a text that is otherwise UTF-8.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let lead = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count() as isize - isize::from(!chunk.invalid().is_empty())
    };
    str::from_utf8(bytes).is_ok() || bytes.utf8_chunks().map(lead).sum::<isize>() >= 0
}

pub(super) fn unix_line_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}
