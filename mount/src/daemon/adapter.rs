//! The kernel's requests, passed on to the core.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, Generation, INodeNo, InitFlags, KernelConfig, LockOwner,
    OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, RequestId, TimeOrNow, WriteFlags,
};
use rustix::io::Errno;
use smalltalk_store::{FileName, Place, Store};

use super::guests::may_write_root;
use super::replies::{Answer, errno, file_attr, file_type, open_mode};
use super::shared::{Origin, Shared};
use crate::caller::{Caller, Identities};
use crate::core::{About, Changes, Core, Fault, RenameMode, Reply};

pub(super) struct Adapter {
    pub shared: Arc<Shared>,
    pub identities: Arc<Identities>,
    pub store: Store,
    pub owner: u32,
}

impl Adapter {
    fn is_admitted(&self, request: &Request) -> bool {
        let user = request.uid().zip(request.gid());
        user.is_none_or(|(uid, gid)| uid == self.owner || may_write_root(self.store.root(), uid, gid, request.pid()))
    }

    /// Answers a request that names a file, once what it is `about` is ready.
    fn serve<T, R>(
        &self,
        request: &Request,
        about: About<'_>,
        reply: R,
        work: impl FnOnce(&mut Core, &Caller) -> Reply<T> + Send + 'static,
    ) where
        R: Answer<T> + Send + 'static,
    {
        if self.is_admitted(request) {
            self.serve_open(request, about, reply, work)
        } else {
            reply.answer(Err(Fault(Errno::ACCESS)))
        }
    }

    /// The same for a request on an open file, whose opener was admitted.
    fn serve_open<T, R>(
        &self,
        request: &Request,
        about: About<'_>,
        reply: R,
        work: impl FnOnce(&mut Core, &Caller) -> Reply<T> + Send + 'static,
    ) where
        R: Answer<T> + Send + 'static,
    {
        let caller = self.identities.caller(request.pid());
        self.shared.serve(origin(request), about, move |core| match core {
            Ok(core) => {
                reply.answer(work(core, &caller));
                core.read_ahead();
            }
            Err(fault) => reply.answer(Err(fault)),
        });
    }

    /// Answers a request about a name in a folder.
    fn serve_name<T, R>(
        &self,
        request: &Request,
        (parent, name): (INodeNo, &OsStr),
        reply: R,
        work: impl FnOnce(&mut Core, &Caller, &FileName) -> Reply<T> + Send + 'static,
    ) where
        R: Answer<T> + Send + 'static,
    {
        let Ok(name) = FileName::new(name) else { return reply.answer(Err(Fault(Errno::NAMETOOLONG))) };
        self.serve(request, About::Name(parent.0, &name.clone()), reply, move |core, caller| work(core, caller, &name));
    }

    fn refuse_special(&self, request: &Request, call: &'static str, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve_name(request, (parent, name), reply, move |core, caller, name| {
            Err(core.make_special(caller, call, parent.0, name))
        });
    }
}

fn origin(request: &Request) -> Option<Origin> {
    Some(Origin { number: request.request_id().0, thread: request.pid() })
}

/// A sync may take long, so it gets a thread of its own. If there is none to be had, the dropped
/// reply says `EIO`.
fn sync_aside(reply: ReplyEmpty, sync: impl FnOnce() -> Reply<()> + Send + 'static) {
    let _ = std::thread::Builder::new().name("sync".into()).spawn(move || reply.answer(sync()));
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        // Without this, a truncation arrives apart from its open, and racing writers lose mail.
        config
            .add_capabilities(InitFlags::FUSE_ATOMIC_O_TRUNC)
            .map_err(|_| std::io::Error::other("the kernel lacks FUSE_ATOMIC_O_TRUNC"))?;
        for welcome in
            [InitFlags::FUSE_DO_READDIRPLUS, InitFlags::FUSE_READDIRPLUS_AUTO, InitFlags::FUSE_PARALLEL_DIROPS]
        {
            let _ = config.add_capabilities(welcome);
        }
        // Releases are background requests. Held back by this limit, one could be overtaken by the
        // listing that follows its `close`.
        let _ = config.set_max_background(u16::MAX);
        let _ = config.set_max_write(1 << 20);
        Ok(())
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), fuser::Errno> {
        self.shared.interrupt(request.0);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve_name(request, (parent, name), reply, move |core, caller, name| core.lookup(caller, parent.0, name));
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        self.shared.with(|core| core.forget(ino.0, lookups));
    }

    fn getattr(&self, request: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve(request, About::Attributes(ino.0), reply, move |core, caller| core.getattr(caller, ino.0));
    }

    fn setattr(
        &self,
        request: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        _uid: Option<u32>,
        _gid: Option<u32>,
        size: Option<u64>,
        _atime: Option<TimeOrNow>,
        mtime: Option<TimeOrNow>,
        _ctime: Option<SystemTime>,
        handle: Option<FileHandle>,
        _crtime: Option<SystemTime>,
        _chgtime: Option<SystemTime>,
        _bkuptime: Option<SystemTime>,
        _flags: Option<BsdFileFlags>,
        _kill_suid_gid: bool,
        reply: ReplyAttr,
    ) {
        let modified =
            mtime.map(|time| if let TimeOrNow::SpecificTime(time) = time { time } else { SystemTime::now() });
        let (handle, changes) = (handle.map(|handle| handle.0), Changes { size, mode, modified });
        self.serve(request, About::Nothing, reply, move |core, caller| core.setattr(caller, ino.0, handle, changes));
    }

    fn readlink(&self, request: &Request, ino: INodeNo, reply: ReplyData) {
        self.serve(request, About::Contents(ino.0), reply, move |core, caller| {
            Ok(core.readlink(caller, ino.0)?.as_bytes().to_vec())
        });
    }

    fn mknod(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        self.refuse_special(request, "mknod", parent, name, reply);
    }

    fn symlink(&self, request: &Request, parent: INodeNo, name: &OsStr, _: &Path, _: Owner, reply: ReplyEntry) {
        self.refuse_special(request, "symlink", parent, name, reply);
    }

    fn link(&self, request: &Request, _: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.refuse_special(request, "link", parent, name, reply);
    }

    fn mkdir(&self, request: &Request, parent: INodeNo, name: &OsStr, _: u32, _: u32, _: Owner, reply: ReplyEntry) {
        self.serve_name(request, (parent, name), reply, move |core, caller, name| core.mkdir(caller, parent.0, name));
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name(request, (parent, name), reply, move |core, caller, name| {
            core.remove(caller, "unlink", parent.0, name)
        });
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name(request, (parent, name), reply, move |core, caller, name| {
            core.remove(caller, "rmdir", parent.0, name)
        });
    }

    fn rename(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let mode = match flags {
            RenameFlags::RENAME_NOREPLACE => RenameMode::NoReplace,
            RenameFlags::RENAME_EXCHANGE => RenameMode::Exchange,
            _ if flags.is_empty() => RenameMode::Replace,
            _ => return reply.error(fuser::Errno::EINVAL),
        };
        let new_name = FileName::new(new_name);
        self.serve_name(request, (parent, name), reply, move |core, caller, name| {
            core.rename(caller, (parent.0, name), (new_parent.0, &new_name?), mode)
        });
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let name = FileName::new(name);
        self.serve(request, About::Creating, reply, move |core, caller| {
            core.create(caller, parent.0, &name?, open_mode(flags))
        });
    }

    fn open(&self, request: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.serve(request, About::Contents(ino.0), reply, move |core, caller| {
            Ok((core.open(caller, ino.0, open_mode(flags.0))?, false))
        });
    }

    fn read(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.serve_open(request, About::Reading(handle.0), reply, move |core, caller| {
            core.read(caller, handle.0, offset, size as usize)
        });
    }

    fn write(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // The kernel's idea of where a file ends may be out of date.
        let offset = (!open_mode(flags.0).appends).then_some(offset);
        let caller = self.identities.caller(request.pid());
        self.shared.with(|core| match core.write(&caller, handle.0, offset, bytes) {
            Ok(()) => reply.written(bytes.len() as u32),
            Err(fault) => reply.error(errno(fault)),
        });
    }

    fn flush(&self, request: &Request, _: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.serve_open(request, About::Nothing, reply, move |core, caller| core.flush(caller, handle.0));
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.shared.with(|core| core.release(handle.0));
        reply.ok();
    }

    fn fsync(&self, _: &Request, _: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        self.shared.with(|core| match core.file_to_sync(handle.0) {
            Ok(Some(file)) => sync_aside(reply, move || Ok(file.sync_data()?)),
            nothing => reply.answer(nothing.map(drop)),
        });
    }

    fn opendir(&self, request: &Request, ino: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.serve(request, About::Contents(ino.0), reply, move |core, caller| {
            Ok((core.opendir(caller, ino.0)?, true))
        });
    }

    fn readdir(&self, request: &Request, _: INodeNo, handle: FileHandle, position: u64, mut reply: ReplyDirectory) {
        let caller = self.identities.caller(request.pid());
        self.shared.with(|core| {
            let listed = core.readdir(&caller, handle.0, position, false, |entry| {
                !reply.add(
                    INodeNo(entry.attributes.ino),
                    entry.position,
                    file_type(entry.attributes.stat.shape),
                    entry.name,
                )
            });
            match listed {
                Ok(()) => reply.ok(),
                Err(fault) => reply.error(errno(fault)),
            }
        });
    }

    fn readdirplus(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        position: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        let caller = self.identities.caller(request.pid());
        self.shared.with(|core| {
            let listed = core.readdir(&caller, handle.0, position, true, |entry| {
                let attr = file_attr(&entry.attributes);
                !reply.add(attr.ino, entry.position, entry.name, &entry.attributes.lifetime, &attr, Generation(0))
            });
            match listed {
                Ok(()) => reply.ok(),
                Err(fault) => reply.error(errno(fault)),
            }
        });
    }

    fn releasedir(&self, _: &Request, _: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.shared.with(|core| core.release(handle.0));
        reply.ok();
    }

    fn fsyncdir(&self, request: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        let store = self.store.clone();
        self.shared.serve(origin(request), About::Durability(ino.0), move |core| {
            match core.map(|core| core.place_of(ino.0)) {
                Ok(Some(place)) if store.is_durable() => sync_aside(reply, move || sync_place(&store, &place)),
                nothing => reply.answer(nothing.map(drop)),
            }
        });
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        // A root that is gone must not make the mount look dead.
        match self.store.root().ancestors().find_map(|path| rustix::fs::statvfs(path).ok()) {
            Some(disk) => {
                let (block, fragment) = (disk.f_bsize as u32, disk.f_frsize as u32);
                reply.statfs(
                    disk.f_blocks,
                    disk.f_bfree,
                    disk.f_bavail,
                    disk.f_files,
                    disk.f_ffree,
                    block,
                    FileName::MAX_LEN as u32,
                    fragment,
                );
            }
            None => reply.error(fuser::Errno::EIO),
        }
    }

    fn setxattr(&self, request: &Request, ino: INodeNo, _: &OsStr, _: &[u8], _: i32, _: u32, reply: ReplyEmpty) {
        self.serve(request, About::Nothing, reply, move |core, caller| core.setxattr(caller, ino.0));
    }

    fn access(&self, request: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let (writes, executes) = (mask.contains(AccessFlags::W_OK), mask.contains(AccessFlags::X_OK));
        self.serve(request, About::Nothing, reply, move |core, caller| core.access(caller, ino.0, writes, executes));
    }
}

fn sync_place(store: &Store, place: &Place) -> Reply<()> {
    Ok(store.dir(place)?.map_or(Ok(()), |dir| dir.sync())?)
}
