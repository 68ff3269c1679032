//! Writing a file that appears whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{self, OFlags};
use rustix::io::Errno;

use crate::dir::FILE_MODE;
use crate::model::id::random;
use crate::sys::{files, host};
use crate::{Dir, Error, FileName, Limit, Meta, Result};

/// A file being written in a folder, not yet under its name. Dropping it leaves nothing behind.
///
/// Write it, sync it, name it, and sync its folder, in that order. Mail goes through the [publisher](crate::publish).
#[derive(Debug)]
pub struct Staged {
    dir: Dir,
    file: File,
    temporary: Option<FileName>,
}

impl Staged {
    /// Starts an empty file.
    pub fn new(dir: &Dir) -> Result<Self> {
        let file = files::create_unnamed(dir, FILE_MODE).map_err(|cause| Error::io("write in", dir.path(), cause))?;
        file.map_or_else(|| Self::named(dir), |file| Ok(Self::adopt(dir, file)))
    }

    /// Takes over a finished file on the same filesystem, so that it need not be copied.
    pub(crate) fn adopt(dir: &Dir, file: File) -> Self {
        Self { dir: dir.clone(), file, temporary: None }
    }

    fn named(dir: &Dir) -> Result<Self> {
        let name = temporary_name()?;
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC;
        let fd = fs::openat(dir, name.as_os_str(), flags, FILE_MODE)
            .map_err(|cause| Error::io("write in", dir.path(), cause))?;
        Ok(Self { dir: dir.clone(), file: fd.into(), temporary: Some(name) })
    }

    /// The file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its folder.
    pub(crate) fn dir(&self) -> &Dir {
        &self.dir
    }

    fn failed(&self, cause: impl Into<io::Error>) -> Error {
        Error::io("write in", self.dir.path(), cause)
    }

    /// Appends `bytes`.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|cause| self.failed(cause))
    }

    /// Appends all of `source`, which may not be larger than `limit`.
    pub(crate) fn copy(&mut self, source: impl Read, limit: Limit) -> Result<()> {
        let copied = io::copy(&mut source.take(limit.bytes() + 1), &mut self.file);
        limit.check(copied.map_err(|cause| self.failed(cause))?)
    }

    /// Gives it the bytes, the mode and the time of `original`.
    pub(crate) fn fill_from(&self, mut original: &File, meta: &Meta) -> io::Result<()> {
        io::copy(&mut original, &mut &self.file)?;
        // Not every filesystem keeps modes.
        let _ = self.file.set_permissions(Permissions::from_mode(meta.mode));
        self.file.set_modified(meta.modified)
    }

    /// Waits until the bytes are on disk.
    pub(crate) fn sync(&self) -> Result<()> {
        host::sync_data(&self.file).map_err(|cause| self.failed(cause))
    }

    /// Gives the file its name. `false` if that is taken, and then another may be tried.
    pub(crate) fn publish(&mut self, name: &FileName) -> Result<bool> {
        let published = match &self.temporary {
            Some(temporary) => self.dir.rename_new(temporary, &self.dir, name),
            None => match files::link(&self.file, self.dir.as_fd(), name.as_os_str()) {
                Ok(false) => {
                    self.copy_to_named()?;
                    return self.publish(name);
                }
                linked => linked.map(drop).map_err(|cause| self.dir.error("create", name, cause)),
            },
        };
        match published {
            Err(error) if error.errno() == Errno::EXIST => Ok(false),
            published => published.map(|()| {
                self.temporary = None;
                true
            }),
        }
    }

    /// Gives the file its name, in place of whatever has it.
    pub(crate) fn replace(&mut self, name: &FileName) -> Result<()> {
        if self.temporary.is_none() {
            let temporary = temporary_name()?;
            if !self.publish(&temporary)? {
                return Err(self.failed(Errno::EXIST));
            }
            self.temporary = Some(temporary);
        }
        if let Some(temporary) = &self.temporary {
            self.dir.rename(temporary, &self.dir, name)?;
        }
        self.temporary = None;
        Ok(())
    }

    fn copy_to_named(&mut self) -> Result<()> {
        let mut named = Self::named(&self.dir)?;
        io::Seek::rewind(&mut self.file).map_err(|cause| self.failed(cause))?;
        named.copy(&self.file, Limit::Attachment)?;
        named.sync()?;
        *self = named;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(name) = &self.temporary {
            let _ = self.dir.remove(name);
        }
    }
}

fn temporary_name() -> Result<FileName> {
    Ok(FileName::temporary(u64::from(random()?) << 32 | u64::from(random()?)))
}
