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
use smalltalk_store::{FileName, Store};

use super::replies::{Answer, file_attr, file_type, requested};
use super::requests::{Call, Shared};
use crate::fs::Access::{self, Enter, Granted, Inspect, Open};
use crate::fs::{About, Changes, Core, Listed, RenameMode};
use crate::identity::{Caller, Identities};
use crate::jobs::DEFERRED;
use crate::model::{self, Fault, Reply};
use crate::sys::OtherUser;

pub(super) struct Adapter {
    pub shared: Arc<Shared>,
    pub identities: Arc<Identities>,
    pub store: Store,
    pub owner: u32,
}

impl Adapter {
    fn call(&self, request: &Request, op: &'static str, ino: INodeNo) -> Call {
        let mut caller = self.identities.caller(request.pid());
        let user = request.uid().zip(request.gid()).filter(|(uid, _)| ![0, self.owner].contains(uid));
        caller.other_user = user.map(|(uid, gid)| OtherUser::new(uid, gid, request.pid()));
        Call { op, number: Some(request.request_id().0), caller, ino: ino.0, name: None }
    }

    /// Answers a request once what it is `about` is ready. `work` is done again whenever it is deferred.
    fn answer<T, R: Answer<T> + Send + 'static>(
        &self,
        call: Call,
        access: Access,
        about: About<'_>,
        reply: R,
        work: impl Fn(&mut Core, &Caller, &mut R) -> Reply<T> + Send + 'static,
    ) {
        let (mut unsent, ino) = (Some(reply), call.ino);
        self.shared.serve(call, about, move |core, caller| {
            let Some(reply) = &mut unsent else { return Ok(()) };
            let result = core.and_then(|core| core.admit(caller, ino, access).and_then(|()| work(core, caller, reply)));
            let outcome = result.as_ref().map(drop).map_err(|fault| *fault);
            if let Some(reply) = unsent.take_if(|_| outcome != Err(DEFERRED)) {
                reply.answer(result);
            }
            outcome
        });
    }

    /// Answers a request about an inode.
    fn serve<T, R: Answer<T> + Send + 'static>(
        &self,
        request: &Request,
        (op, ino, access): (&'static str, INodeNo, Access),
        about: About<'_>,
        reply: R,
        work: impl Fn(&mut Core, &Caller, &mut R) -> Reply<T> + Send + 'static,
    ) {
        self.answer(self.call(request, op, ino), access, about, reply, work);
    }

    /// Answers a request about a name in a folder.
    fn serve_name<T, R: Answer<T> + Send + 'static>(
        &self,
        request: &Request,
        op: &'static str,
        (parent, name): (INodeNo, &OsStr),
        reply: R,
        work: impl Fn(&mut Core, &Caller, &FileName) -> Reply<T> + Send + 'static,
    ) {
        let Ok(name) = FileName::new(name) else { return reply.answer(Err(Fault(rustix::io::Errno::NAMETOOLONG))) };
        let call = Call { name: Some(name.clone()), ..self.call(request, op, parent) };
        self.answer(call, Enter, About::Name(parent.0, &name.clone()), reply, move |core, caller, _| {
            work(core, caller, &name)
        });
    }

    fn refuse_special(&self, request: &Request, op: &'static str, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve_name(request, op, (parent, name), reply, move |core, caller, name| {
            Err(core.make_special(caller, op, parent.0, name))
        });
    }

    fn close(&self, request: &Request, op: &'static str, ino: INodeNo, handle: FileHandle, reply: ReplyEmpty) {
        self.serve(request, (op, ino, Granted), About::Nothing, reply, move |core, _, _| {
            core.release(handle.0);
            Ok(())
        });
    }
}

/// What another user makes belongs to the mount's user, so its own umask could lock it out.
fn own_mode(caller: &Caller, mode: u32) -> Option<u32> {
    caller.other_user.is_none().then_some(mode)
}

/// A listing that is rewound must show what a new one would.
fn about_listing(handle: FileHandle, position: u64) -> About<'static> {
    if position == 0 { About::Reading(handle.0) } else { About::Nothing }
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
        self.serve_name(request, "lookup", (parent, name), reply, move |core, caller, name| {
            core.lookup(caller, parent.0, name)
        });
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        self.shared.with(|core| core.forget(ino.0, lookups));
    }

    fn getattr(&self, request: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve(request, ("getattr", ino, Inspect), About::Attributes(ino.0), reply, move |core, caller, _| {
            core.getattr(caller, ino.0)
        });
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
        self.serve(request, ("setattr", ino, Inspect), About::Nothing, reply, move |core, caller, _| {
            core.setattr(caller, ino.0, handle, changes)
        });
    }

    fn readlink(&self, request: &Request, ino: INodeNo, reply: ReplyData) {
        self.serve(request, ("readlink", ino, Open), About::Contents(ino.0), reply, move |core, caller, _| {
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

    fn mkdir(&self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, _: Owner, reply: ReplyEntry) {
        self.serve_name(request, "mkdir", (parent, name), reply, move |core, caller, name| {
            core.mkdir_with(caller, parent.0, name, own_mode(caller, mode))
        });
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name(request, "unlink", (parent, name), reply, move |core, caller, name| {
            core.remove(caller, "unlink", parent.0, name)
        });
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name(request, "rmdir", (parent, name), reply, move |core, caller, name| {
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
        let (Ok(name), Ok(new_name)) = (FileName::new(name), FileName::new(new_name)) else {
            return reply.error(fuser::Errno::ENAMETOOLONG);
        };
        let call = Call { name: Some(name.clone()), ..self.call(request, "rename", parent) };
        self.answer(call, Enter, About::Moving(parent.0, &name.clone()), reply, move |core, caller, _| {
            core.admit(caller, new_parent.0, Enter)?;
            core.rename(caller, (parent.0, &name), (new_parent.0, &new_name), mode)
        });
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let Ok(name) = FileName::new(name) else { return reply.error(fuser::Errno::ENAMETOOLONG) };
        let call = Call { name: Some(name.clone()), ..self.call(request, "create", parent) };
        self.answer(call, Enter, About::Creating, reply, move |core, caller, _| {
            core.create_with(
                caller,
                parent.0,
                &name,
                model::OpenFlags { permissions: own_mode(caller, mode), ..requested(flags) },
            )
        });
    }

    fn open(&self, request: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.serve(request, ("open", ino, Open), About::Contents(ino.0), reply, move |core, caller, _| {
            Ok((core.open_with(caller, ino.0, requested(flags.0))?, false))
        });
    }

    fn read(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.serve(request, ("read", ino, Granted), About::Reading(handle.0), reply, move |core, caller, _| {
            core.read(caller, handle.0, offset, size as usize)
        });
    }

    fn write(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        offset: u64,
        bytes: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // The kernel's idea of where a file ends may be out of date.
        let (offset, bytes) = ((!requested(flags.0).mode.appends).then_some(offset), bytes.to_vec());
        self.serve(request, ("write", ino, Granted), About::Nothing, reply, move |core, caller, _| {
            core.write(caller, handle.0, offset, &bytes).map(|()| bytes.len())
        });
    }

    fn flush(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.serve(request, ("flush", ino, Granted), About::Nothing, reply, move |core, caller, _| {
            core.flush(caller, handle.0)
        });
    }

    fn release(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.close(request, "release", ino, handle, reply);
    }

    fn fsync(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve(request, ("fsync", ino, Granted), About::Nothing, reply, move |core, _, _| core.fsync(handle.0));
    }

    fn opendir(&self, request: &Request, ino: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.serve(request, ("opendir", ino, Open), About::Contents(ino.0), reply, move |core, caller, _| {
            Ok((core.opendir(caller, ino.0)?, true))
        });
    }

    fn readdir(&self, request: &Request, ino: INodeNo, handle: FileHandle, position: u64, reply: ReplyDirectory) {
        self.serve(
            request,
            ("readdir", ino, Granted),
            about_listing(handle, position),
            reply,
            move |core, caller, reply| {
                core.readdir(caller, handle.0, position, false, |Listed { name, position, attributes }| {
                    !reply.add(INodeNo(attributes.ino), position, file_type(attributes.stat.shape), name)
                })
            },
        );
    }

    fn readdirplus(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        position: u64,
        reply: ReplyDirectoryPlus,
    ) {
        self.serve(
            request,
            ("readdirplus", ino, Granted),
            about_listing(handle, position),
            reply,
            move |core, caller, reply| {
                core.readdir(caller, handle.0, position, true, |Listed { name, position, attributes }| {
                    !reply.add(
                        INodeNo(attributes.ino),
                        position,
                        name,
                        &attributes.lifetime,
                        &file_attr(&attributes),
                        Generation(0),
                    )
                })
            },
        );
    }

    fn releasedir(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.close(request, "releasedir", ino, handle, reply);
    }

    fn fsyncdir(&self, request: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve(request, ("fsyncdir", ino, Granted), About::Durability(ino.0), reply, move |core, _, _| {
            core.fsyncdir(ino.0)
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
        self.serve(request, ("setxattr", ino, Inspect), About::Nothing, reply, move |core, caller, _| {
            core.setxattr(caller, ino.0)
        });
    }

    fn access(&self, request: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let (writes, executes) = (mask.contains(AccessFlags::W_OK), mask.contains(AccessFlags::X_OK));
        let access = if mask.intersects(AccessFlags::R_OK | AccessFlags::W_OK) {
            Open
        } else if executes {
            Enter
        } else {
            Inspect
        };
        self.serve(request, ("access", ino, access), About::Nothing, reply, move |core, caller, _| {
            core.access(caller, ino.0, writes, executes)
        });
    }
}
