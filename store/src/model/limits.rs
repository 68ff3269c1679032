//! The sizes past which the store refuses to write.

use std::fmt;

use crate::{Error, Result};

/// A size limit. Larger files that others put in the tree are still listed, read and archived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// A message, or any other text that the store writes.
    Message,
    /// An attachment.
    Attachment,
    /// A header, fences included. A larger one reads as part of the body.
    Header,
}

impl Limit {
    /// The largest size allowed.
    pub(crate) const fn bytes(self) -> u64 {
        match self {
            Self::Message => 64 << 20,
            Self::Attachment => 16 << 30,
            Self::Header => 64 << 10,
        }
    }

    /// Refuses a `size` past the limit.
    pub fn check(self, size: u64) -> Result<()> {
        if size > self.bytes() { Err(Error::TooLarge(self)) } else { Ok(()) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "the text is over the limit of 64 MiB; send the bulk as an attachment (--attach FILE)",
            Self::Attachment => "the attachment is over the limit of 16 GiB; split it, or send a link",
            Self::Header => "the header is over the limit of 64 KiB; move the long text into the body",
        })
    }
}
