//! Bytes that can be read at any offset, and shared.

use std::fs::File;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::wire::packing;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Contents {
    Memory(#[serde(with = "packing")] Arc<[u8]>),
    File(#[serde(with = "packing")] Arc<File>),
}

impl Contents {
    /// Up to `length` bytes from `offset`; fewer only at the end.
    pub fn read(&self, offset: u64, length: usize) -> std::io::Result<Vec<u8>> {
        match self {
            Self::File(file) => smalltalk_store::read_at(file, offset, length),
            Self::Memory(bytes) => {
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
                Ok(rest[..length.min(rest.len())].to_vec())
            }
        }
    }
}
