//! A file with its header read and its body left on disk.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::encoding::{Encoding, unix_line_ends};
use super::{Head, Header};
use crate::{Dir, Error, FileName, Limit, Meta, Result, read_at};

/// An open message, task, journal entry or resource. It stays readable if it is moved or deleted.
#[derive(Debug)]
pub struct Document {
    file: File,
    meta: Meta,
    head: Head,
    /// All of the file, if reading the header took that in.
    whole: Option<Vec<u8>>,
    path: PathBuf,
}

impl Head {
    /// How much of a file is read first. Few headers are longer.
    pub(crate) const START: usize = 4096;

    /// Reads the head of a file of `size` bytes, and returns it with the file's first 4 KiB.
    pub fn read(file: &File, size: u64) -> io::Result<(Self, Vec<u8>)> {
        let start = |limit: usize| {
            let bytes = read_at(file, 0, size.min(limit as u64) as usize)?;
            let is_whole = bytes.len() < limit;
            io::Result::Ok((Self::parse(&bytes, is_whole), bytes))
        };
        let (head, bytes) = start(Self::START)?;
        let needs_more = head.is_unfinished && bytes.len() == Self::START;
        Ok((if needs_more { start(Self::WINDOW)?.0 } else { head }, bytes))
    }
}

impl Document {
    /// Opens a regular file in `dir` and reads its header. `None` if there is no such file.
    pub fn open(dir: &Dir, name: &FileName) -> Result<Option<Self>> {
        dir.open_file(name)?.map(|(file, meta)| Self::new(file, meta, dir.path().join(name))).transpose()
    }

    /// Reads the header of an open file. `path` is for error messages.
    pub fn new(file: File, meta: Meta, path: PathBuf) -> Result<Self> {
        let (head, start) = Head::read(&file, meta.size).map_err(|cause| Error::io("read", &path, cause))?;
        let whole = (start.len() as u64 == meta.size).then_some(start);
        Ok(Self { file, meta, head, whole, path })
    }

    /// Takes all the text for the body, as for an outside message, whose header is not trusted.
    #[must_use]
    pub fn untyped(mut self) -> Self {
        if self.head.header.take().is_some() {
            self.head.body_offset = 0;
            self.head.has_carriage_returns = false;
        }
        self
    }

    /// The header, unless the file is untyped.
    pub fn header(&self) -> Option<&Header> {
        self.head.header.as_ref()
    }

    /// What was found at the top of the file.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The file's size and times.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// Where the file was when it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's exact bytes.
    pub fn raw(&self) -> impl Read + '_ {
        Tail { file: &self.file, offset: 0 }
    }

    /// The body's exact bytes, except that UTF-16 comes as UTF-8.
    pub fn body(&self) -> Box<dyn Read + '_> {
        match self.head.is_utf16() {
            true => Box::new(self.body_in_utf8()),
            false => Box::new(Tail { file: &self.file, offset: self.head.body_offset }),
        }
    }

    pub(crate) fn body_in_utf8(&self) -> impl Read + '_ {
        Utf8 { pieces: self.pieces(u64::MAX), current: io::Cursor::default() }
    }

    fn pieces(&self, limit: u64) -> Pieces<'_> {
        let offset = self.head.body_offset;
        Pieces { document: self, encoding: self.head.encoding, offset, end: offset.saturating_add(limit) }
    }

    fn texts(&self, limit: u64) -> impl Iterator<Item = Result<String>> {
        self.pieces(limit).map(|piece| {
            let text = piece.map_err(|cause| Error::io("read", &self.path, cause))?;
            Ok(if self.head.has_carriage_returns { unix_line_ends(text.into()).into() } else { text })
        })
    }

    /// The body as text, or an error if it is larger than a message of ours may be.
    ///
    /// It is [decoded](super::decode_text), and taken to have the header's line ends.
    pub fn body_text(&self) -> Result<String> {
        if Limit::Message.check(self.meta.size).is_err() {
            let path = self.path.display();
            return Err(Error::Invalid(format!(
                "{path} is over 64 MiB, too large to hold as text; stream it with --raw"
            )));
        }
        self.body_start(Limit::Message.bytes())
    }

    /// Like [`body_text`](Self::body_text), for the body's first `limit` bytes.
    pub fn body_start(&self, limit: u64) -> Result<String> {
        self.texts(limit).collect()
    }

    /// Gives `visit` the [body as text](Self::body_text) piece by piece, whatever its size.
    pub fn for_each_text<B>(&self, mut visit: impl FnMut(&str) -> ControlFlow<B>) -> Result<ControlFlow<B>> {
        for text in self.texts(u64::MAX) {
            if let ControlFlow::Break(reason) = visit(&text?) {
                return Ok(ControlFlow::Break(reason));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// A body, decoded a little at a time.
struct Pieces<'a> {
    document: &'a Document,
    encoding: Encoding,
    offset: u64,
    end: u64,
}

impl Iterator for Pieces<'_> {
    type Item = io::Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let Document { file, meta, head, whole, .. } = self.document;
        let length = self.end.min(meta.size).saturating_sub(self.offset).min(64 << 10) as usize;
        let bytes: Cow<'_, [u8]> = match whole {
            Some(whole) => whole.get(self.offset as usize..)?.get(..length)?.into(),
            None => match read_at(file, self.offset, length) {
                Ok(bytes) => bytes.into(),
                Err(cause) => return Some(Err(cause)),
            },
        };
        // A file that was piped in behind a header brings its own mark.
        let is_start = self.offset == head.body_offset;
        let marked =
            Encoding::marked(&bytes).filter(|(own, _)| is_start && (!head.is_utf16() || *own == head.encoding));
        let (encoding, mark) = marked.unwrap_or((self.encoding, 0));
        let is_last = self.offset + bytes.len() as u64 >= meta.size;
        let cut = if is_last { bytes.len() } else { mark + encoding.clean_cut(&bytes[mark..]) };
        (self.encoding, self.offset) = (encoding, self.offset + cut as u64);
        (cut > 0).then(|| Ok(encoding.decode(&bytes[mark..cut]).into()))
    }
}

struct Utf8<'a> {
    pieces: Pieces<'a>,
    current: io::Cursor<String>,
}

impl Read for Utf8<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64
            && let Some(piece) = self.pieces.next()
        {
            self.current = io::Cursor::new(piece?);
        }
        self.current.read(buffer)
    }
}

/// A document's body, which serialises as a string without being held in memory.
#[derive(Debug)]
pub struct BodyText<'a>(pub &'a Document);

impl serde::Serialize for BodyText<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A serialiser takes any error of a formatter for its own, so ours goes round it.
        let failure = Cell::new(None);
        let written = serializer.collect_str(&fmt::from_fn(|f| {
            match self.0.for_each_text(|text| f.write_str(text).map_or_else(ControlFlow::Break, ControlFlow::Continue))
            {
                Ok(ControlFlow::Break(error)) => return Err(error),
                read => failure.set(read.err()),
            }
            Ok(())
        }));
        failure.take().map_or(written, |error| Err(serde::ser::Error::custom(error)))
    }
}

/// A file from some offset on, read without moving the file's own position.
struct Tail<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Tail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
