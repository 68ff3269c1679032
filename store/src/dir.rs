//! An open folder. Every access goes through one, by a single name, so that no symlink in the tree
//! is ever followed, even one swapped in while we run.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::sys::{files, host};
use crate::{Error, FileName, Result};

/// An open folder. Clones share the descriptor.
#[derive(Clone, Debug)]
pub struct Dir(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    fd: OwnedFd,
    path: PathBuf,
}

/// What kind of thing a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symlink, FIFO, socket or device, which is never followed or opened.
    Special,
}

/// What `stat` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meta {
    /// The kind of file.
    pub kind: Kind,
    /// The size in bytes.
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// The owning user and group.
    pub owner: (u32, u32),
    /// The device and inode numbers.
    pub identity: (u64, u64),
    /// When the contents last changed, as far as the writer admits.
    pub modified: SystemTime,
    /// When anything about the file last changed.
    pub changed: SystemTime,
}

/// What changes whenever a settled file does, or the names in a settled folder do.
pub(crate) type Stamp = [u8; 32];

const OPEN_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// Without `NONBLOCK`, a FIFO swapped in after a check would hang the open.
const OPEN_FILE: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
pub(crate) const FILE_MODE: Mode = Mode::from_raw_mode(0o666);

impl Dir {
    /// Opens the folder at `path`, following symlinks in it. `None` if there is nothing there.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        match fs::open(path, OPEN_FOLDER, Mode::empty()) {
            Ok(fd) => Ok(Some(Self(Arc::new(Opened { fd, path: path.to_owned() })))),
            Err(Errno::NOENT) => Ok(None),
            Err(cause) => Err(Error::io("open", path, cause)),
        }
    }

    /// Opens the folder at `path`, making it and its parents if need be.
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(dir) = Self::open(path)? {
            return Ok(dir);
        }
        std::fs::create_dir_all(path).map_err(|cause| Error::io("create", path, cause))?;
        Self::open(path)?.ok_or_else(|| Error::io("open", path, Errno::NOENT))
    }

    /// The path that it was opened by, for messages.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn error(&self, action: &'static str, name: &FileName, cause: impl Into<std::io::Error>) -> Error {
        Error::io(action, self.path().join(name), cause)
    }

    /// Opens a folder in this one. `None` if the name is absent or anything but a folder.
    pub fn child(&self, name: &FileName) -> Result<Option<Self>> {
        match fs::openat(self, name.as_os_str(), OPEN_FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
            Ok(fd) => Ok(Some(Self(Arc::new(Opened { fd, path: self.path().join(name) })))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(cause) => Err(self.error("open", name, cause)),
        }
    }

    /// The same folder, with a descriptor of its own.
    pub(crate) fn reopen(&self) -> Result<Self> {
        let fd = fs::openat(self, c".", OPEN_FOLDER, Mode::empty())
            .map_err(|cause| Error::io("open", self.path(), cause))?;
        Ok(Self(Arc::new(Opened { fd, path: self.path().to_owned() })))
    }

    /// Makes a folder in this one, and says whether it was new.
    pub fn make_child(&self, name: &FileName) -> Result<bool> {
        match fs::mkdirat(self, name.as_os_str(), Mode::from_raw_mode(0o777)) {
            Ok(()) => Ok(true),
            Err(Errno::EXIST) => Ok(false),
            Err(cause) => Err(self.error("create", name, cause)),
        }
    }

    /// Describes the folder itself.
    pub fn meta(&self) -> Result<Meta> {
        Meta::of(self).map_err(|cause| Error::io("inspect", self.path(), cause))
    }

    /// Describes an entry, without following it.
    pub fn stat(&self, name: &FileName) -> Result<Option<Meta>> {
        match fs::statat(self, name.as_os_str(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(Meta::from_stat(&stat))),
            Err(Errno::NOENT) => Ok(None),
            Err(cause) => Err(self.error("inspect", name, cause)),
        }
    }

    /// Describes an entry if it is a regular file.
    pub fn stat_file(&self, name: &FileName) -> Result<Option<Meta>> {
        Ok(self.stat(name)?.filter(|meta| meta.kind == Kind::File))
    }

    /// The entries whose names differ from `name` only by case. A disk that ignores case takes them for it.
    pub(crate) fn other_spellings(&self, name: &FileName) -> Result<Vec<FileName>> {
        let (folded, mut others) = (name.folded(), Vec::new());
        self.for_each(|other, _| others.extend((other != *name && other.folded() == folded).then_some(other)))?;
        Ok(others)
    }

    /// Whether `name` is found here only because the disk ignores case.
    pub(crate) fn is_misspelled(&self, name: &FileName) -> Result<bool> {
        let swap = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
        // A disk that tells the two apart is spared the listing.
        if self.stat(&FileName::trusted(name.as_bytes().iter().map(swap).collect::<Vec<_>>()))?.is_none() {
            return Ok(false);
        }
        let mut is_listed = false;
        self.for_each(|listed, _| is_listed |= listed == *name)?;
        Ok(!is_listed && !self.other_spellings(name)?.is_empty() && self.stat(name)?.is_some())
    }

    /// Every entry, in no order.
    pub fn entries(&self) -> Result<Vec<(FileName, Kind)>> {
        let mut entries = Vec::new();
        self.for_each(|name, kind| entries.push((name, kind)))?;
        Ok(entries)
    }

    /// The regular files, in order.
    pub fn files(&self) -> Result<Vec<FileName>> {
        let mut names = Vec::new();
        self.for_each(|name, kind| names.extend((kind == Kind::File).then_some(name)))?;
        names.sort_unstable();
        Ok(names)
    }

    /// Calls `visit` with every entry, in no order.
    pub fn for_each(&self, visit: impl FnMut(FileName, Kind)) -> Result<()> {
        self.for_some(usize::MAX, visit)
    }

    /// Calls `visit` with at most `most` entries, in no order.
    pub(crate) fn for_some(&self, most: usize, mut visit: impl FnMut(FileName, Kind)) -> Result<()> {
        self.for_some_numbered(most, |name, kind, _| visit(name, kind))
    }

    /// Like [`for_some`](Self::for_some), with each entry's inode number.
    pub(crate) fn for_some_numbered(&self, most: usize, mut visit: impl FnMut(FileName, Kind, u64)) -> Result<()> {
        // A descriptor of its own, because clones would share a read position.
        let listed = fs::openat(self, c".", OPEN_FOLDER, Mode::empty()).and_then(|fd| {
            files::list(fd, most, |name, file_type, inode| {
                if matches!(name, b"." | b"..") {
                    return;
                }
                let name = FileName::trusted(name);
                let kind = match file_type {
                    FileType::Unknown => self.stat(&name).ok().flatten().map(|meta| meta.kind),
                    known => Some(Kind::from_type(known)),
                };
                if let Some(kind) = kind {
                    visit(name, kind, inode);
                }
            })
        });
        match listed {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(cause) => Err(Error::io("list", self.path(), cause)),
        }
    }

    /// Opens a regular file for reading. `None` if the name is absent or anything else.
    pub fn open_file(&self, name: &FileName) -> Result<Option<(File, Meta)>> {
        if self.stat_file(name)?.is_none() {
            return Ok(None);
        }
        self.open_listed(name)
    }

    /// Like [`open_file`](Self::open_file), for a name that a listing has just shown to be a file.
    pub fn open_listed(&self, name: &FileName) -> Result<Option<(File, Meta)>> {
        self.open_with(name, OFlags::RDONLY)
    }

    /// Opens a listed file without setting its access time, since a scan should not make the disk write.
    pub(crate) fn open_for_scan(&self, name: &FileName) -> Result<Option<(File, Meta)>> {
        match self.open_with(name, OFlags::RDONLY | files::NO_ACCESS_TIME) {
            // Only a file's owner may ask for that.
            Err(error) if error.errno() == Errno::PERM => self.open_listed(name),
            opened => opened,
        }
    }

    /// Opens a regular file for reading and writing in place, which only a task allows.
    pub fn open_for_editing(&self, name: &FileName, create: bool) -> Result<Option<(File, Meta)>> {
        if self.stat(name)?.is_some_and(|meta| meta.kind != Kind::File) {
            return Ok(None);
        }
        self.open_with(name, if create { OFlags::RDWR | OFlags::CREATE } else { OFlags::RDWR })
    }

    fn open_with(&self, name: &FileName, access: OFlags) -> Result<Option<(File, Meta)>> {
        let file = match fs::openat(self, name.as_os_str(), access | OPEN_FILE, FILE_MODE) {
            Ok(fd) => File::from(fd),
            Err(Errno::NOENT | Errno::LOOP | Errno::NXIO) => return Ok(None),
            Err(cause) => return Err(self.error("open", name, cause)),
        };
        let meta = Meta::of(&file).map_err(|cause| self.error("inspect", name, cause))?;
        Ok((meta.kind == Kind::File).then_some((file, meta)))
    }

    /// The first `limit` bytes of a regular file.
    pub fn read(&self, name: &FileName, limit: u64) -> Result<Option<(Vec<u8>, Meta)>> {
        let Some((file, meta)) = self.open_file(name)? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(meta.size.min(limit) as usize);
        file.take(limit).read_to_end(&mut bytes).map_err(|cause| self.error("read", name, cause))?;
        Ok(Some((bytes, meta)))
    }

    /// Deletes a file, and says whether it was there.
    pub fn remove(&self, name: &FileName) -> Result<bool> {
        match fs::unlinkat(self, name.as_os_str(), AtFlags::empty()) {
            Ok(()) => Ok(true),
            Err(Errno::NOENT) => Ok(false),
            Err(cause) => Err(self.error("delete", name, cause)),
        }
    }

    /// Removes an empty folder. `false` if it is not empty.
    pub(crate) fn remove_child(&self, name: &FileName) -> Result<bool> {
        match fs::unlinkat(self, name.as_os_str(), AtFlags::REMOVEDIR) {
            Ok(()) | Err(Errno::NOENT) => Ok(true),
            Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(false),
            Err(cause) => Err(self.error("remove", name, cause)),
        }
    }

    /// Renames a file, replacing whatever has the new name.
    pub fn rename(&self, name: &FileName, to: &Dir, new_name: &FileName) -> Result<()> {
        fs::renameat(self, name.as_os_str(), to, new_name.as_os_str()).map_err(|cause| self.error("move", name, cause))
    }

    /// Renames a file, failing with `EEXIST` if the new name is taken.
    pub fn rename_new(&self, name: &FileName, to: &Dir, new_name: &FileName) -> Result<()> {
        files::rename_new(self.as_fd(), name.as_os_str(), to.as_fd(), new_name.as_os_str())
            .map_err(|cause| self.error("move", name, cause))
    }

    /// Waits until the folder's entries are on disk.
    pub fn sync(&self) -> Result<()> {
        match host::sync_folder(self) {
            // Some filesystems cannot sync a folder, and there is nothing more to ask of them.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            Err(cause) => Err(Error::io("sync", self.path(), cause)),
        }
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.fd.as_fd()
    }
}

impl Kind {
    fn from_type(file_type: FileType) -> Self {
        match file_type {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Folder,
            _ => Self::Special,
        }
    }
}

impl Meta {
    /// Describes an open file.
    pub fn of(file: impl AsFd) -> std::io::Result<Self> {
        Ok(Self::from_stat(&fs::fstat(file)?))
    }

    /// Whether any change after `time` must show in these times. One within the same tick of the
    /// filesystem's clock as the last would not.
    pub(crate) fn had_settled_by(&self, time: SystemTime) -> bool {
        let has_whole_seconds = self.changed.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
        let tick = Duration::from_millis(if has_whole_seconds { 2000 } else { 20 });
        time.duration_since(self.changed).is_ok_and(|age| age > tick)
    }

    /// It starts with the inode number.
    pub(crate) fn stamp(&self) -> Stamp {
        let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let parts = [self.identity.1, self.size, nanos(self.modified), nanos(self.changed)].map(u64::to_le_bytes);
        std::array::from_fn(|index| parts.as_flattened()[index])
    }

    // The widths of these fields differ between systems.
    #[allow(clippy::unnecessary_cast)]
    pub(crate) fn from_stat(stat: &fs::Stat) -> Self {
        let time = |seconds: i64, nanos: u32| {
            let whole = Duration::from_secs(seconds.unsigned_abs());
            let time = if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
            time.and_then(|time| time.checked_add(Duration::from_nanos(nanos.into()))).unwrap_or(UNIX_EPOCH)
        };
        Self {
            kind: Kind::from_type(FileType::from_raw_mode(stat.st_mode)),
            size: stat.st_size as u64,
            mode: stat.st_mode as u32 & 0o777,
            owner: (stat.st_uid, stat.st_gid),
            identity: (stat.st_dev as u64, stat.st_ino as u64),
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as u32),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as u32),
        }
    }
}

/// Up to `length` bytes from `offset`; fewer only at the end of the file.
pub fn read_at(file: &File, offset: u64, length: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < bytes.len() {
        match file.read_at(&mut bytes[filled..], offset + filled as u64)? {
            0 => bytes.truncate(filled),
            count => filled += count,
        }
    }
    Ok(bytes)
}

/// Whether two streams hold the same bytes, in flat memory.
pub fn same_bytes(a: impl Read, b: impl Read) -> std::io::Result<bool> {
    const CHUNK: u64 = 256 << 10;
    let (mut a, mut b) = (a.take(0), b.take(0));
    let (mut left, mut right) = (Vec::with_capacity(4096), Vec::with_capacity(4096));
    loop {
        a.set_limit(CHUNK);
        b.set_limit(CHUNK);
        left.clear();
        right.clear();
        a.read_to_end(&mut left)?;
        b.read_to_end(&mut right)?;
        if left != right || (left.len() as u64) < CHUNK {
            return Ok(left == right);
        }
    }
}
