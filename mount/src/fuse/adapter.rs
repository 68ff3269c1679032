//! The kernel's requests, passed on to the core.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fuser::{
    AccessFlags, BsdFileFlags, FileHandle, Filesystem, Generation, INodeNo, KernelConfig, LockOwner, OpenFlags, Owner,
    RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry,
    ReplyOpen, ReplyStatfs, ReplyWrite, Request, RequestId, TimeOrNow, WriteFlags,
};
use smalltalk_store::{FileName, Store};

use super::pause::Pause;
use super::replies::{file_attr, file_type, requested};
use crate::connection::agree;
use crate::fs::{self, Access, Call, Changes, Listed, Opcode, RenameMode};
use crate::identity::Caller;
use crate::model::{self, KernelRead};
use crate::server::{Answer, Server};
use crate::slow::Attempt;
use crate::sys::OtherUser;

pub(super) struct Adapter {
    pub server: Arc<Server>,
    pub store: Store,
    pub owner: u32,
    pub pause: Arc<Pause>,
}

impl Adapter {
    fn call(&self, request: &Request, op: Opcode, ino: INodeNo) -> Call {
        let mut caller = self.server.caller(request.pid());
        let user = request.uid().zip(request.gid()).filter(|(uid, _)| ![0, self.owner].contains(uid));
        caller.other_user = user.map(|(uid, gid)| OtherUser::new(uid, gid, request.pid()));
        Call { number: Some(request.request_id().0), ..Call::new(op, caller, ino.0) }
    }

    /// Answers a request about an inode.
    fn serve<T, R: Answer<T> + Send + 'static>(
        &self,
        (request, op, ino): (&Request, Opcode, INodeNo),
        reply: R,
        handler: impl Fn(fs::Request<'_>, &Caller) -> Attempt<T> + Send + 'static,
    ) {
        self.server.serve(self.call(request, op, ino), reply, move |fs, caller, _| handler(fs, caller));
    }

    /// Answers a request about a name in a folder.
    fn serve_name<T, R: Answer<T> + Send + 'static>(
        &self,
        (request, op, parent, name): (&Request, Opcode, INodeNo, &OsStr),
        reply: R,
        handler: impl Fn(fs::Request<'_>, &Caller, &FileName) -> Attempt<T> + Send + 'static,
    ) {
        let Ok(name) = FileName::new(name) else { return reply.answer(Err(rustix::io::Errno::NAMETOOLONG.into())) };
        let call = Call { name: Some(name.clone()), ..self.call(request, op, parent) };
        self.server.serve(call, reply, move |fs, caller, _| handler(fs, caller, &name));
    }

    /// `add` puts an entry in the reply, and says whether that was full instead.
    fn list<R: Answer<()> + Send + 'static>(
        &self,
        (request, op, ino): (&Request, Opcode, INodeNo),
        (FileHandle(handle), position): (FileHandle, u64),
        reply: R,
        add: fn(&mut R, Listed<'_>) -> bool,
    ) {
        // A listing that is rewound must show what a new one would.
        let call =
            Call { reads: (position == 0).then_some(handle), handle: Some(handle), ..self.call(request, op, ino) };
        self.server.serve(call, reply, move |fs, caller, reply| {
            fs.readdir(caller, handle, position, op == Opcode::Readdirplus, |listed| !add(reply, listed))
        });
    }

    fn refuse_special(&self, asked @ (_, op, parent, _): (&Request, Opcode, INodeNo, &OsStr), reply: ReplyEntry) {
        self.serve_name(asked, reply, move |fs, caller, name| fs.make_special(caller, &op.to_string(), parent.0, name));
    }
}

/// What another user makes belongs to the mount's user, so its own umask could lock it out.
fn own_mode(caller: &Caller, mode: u32) -> Option<u32> {
    caller.other_user.is_none().then_some(mode)
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        agree(config)
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), fuser::Errno> {
        self.server.interrupt(request.0);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve_name((request, Opcode::Lookup, parent, name), reply, move |fs, caller, name| {
            fs.lookup(caller, parent.0, name)
        });
    }

    fn forget(&self, request: &Request, ino: INodeNo, lookups: u64) {
        self.server.note_request(request.request_id().0);
        self.server.with(|core| core.cache.forget(ino.0, lookups));
    }

    fn getattr(&self, request: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve((request, Opcode::Getattr, ino), reply, move |fs, caller| fs.getattr(caller, ino.0));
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
        let handle = handle.map(|handle| handle.0);
        self.serve((request, Opcode::Setattr, ino), reply, move |fs, caller| {
            fs.setattr(caller, ino.0, handle, Changes { size, mode, modified })
        });
    }

    fn readlink(&self, request: &Request, ino: INodeNo, reply: ReplyData) {
        self.serve((request, Opcode::Readlink, ino), reply, move |fs, caller| {
            Ok(fs.readlink(caller, ino.0)?.as_bytes().to_vec())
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
        self.refuse_special((request, Opcode::Mknod, parent, name), reply);
    }

    fn symlink(&self, request: &Request, parent: INodeNo, name: &OsStr, _: &Path, _: Owner, reply: ReplyEntry) {
        self.refuse_special((request, Opcode::Symlink, parent, name), reply);
    }

    fn link(&self, request: &Request, _: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.refuse_special((request, Opcode::Link, parent, name), reply);
    }

    fn mkdir(&self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, _: Owner, reply: ReplyEntry) {
        self.serve_name((request, Opcode::Mkdir, parent, name), reply, move |fs, caller, name| {
            fs.mkdir(caller, parent.0, name, own_mode(caller, mode))
        });
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name((request, Opcode::Unlink, parent, name), reply, move |fs, caller, name| {
            fs.remove(caller, "unlink", parent.0, name)
        });
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve_name((request, Opcode::Rmdir, parent, name), reply, move |fs, caller, name| {
            fs.remove(caller, "rmdir", parent.0, name)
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
        let Ok(new_name) = FileName::new(new_name) else { return reply.error(fuser::Errno::ENAMETOOLONG) };
        self.serve_name((request, Opcode::Rename, parent, name), reply, move |fs, caller, name| {
            fs.admit(caller, new_parent.0, Access::Enter)?;
            fs.rename(caller, (parent.0, name), (new_parent.0, &new_name), mode)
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
        self.serve_name((request, Opcode::Create, parent, name), reply, move |fs, caller, name| {
            let flags = model::OpenFlags { permissions: own_mode(caller, mode), ..requested(flags) };
            fs.create(caller, parent.0, name, flags)
        });
    }

    fn open(&self, request: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let flags = requested(flags.0);
        let call = Call { writes: flags.writes || flags.truncates, ..self.call(request, Opcode::Open, ino) };
        self.server.serve(call, reply, move |fs, caller, _| Ok((fs.open(caller, ino.0, flags)?, false)));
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
        let read = KernelRead {
            request: request.request_id().0,
            ino: ino.0,
            handle: handle.0,
            offset,
            size,
            uid: request.uid().unwrap_or(self.owner),
            gid: request.gid().unwrap_or_default(),
            thread: request.pid(),
        };
        let call = self.call(request, Opcode::Read, ino);
        let call = Call { reads: Some(handle.0), handle: Some(handle.0), read: Some(read), ..call };
        self.server.serve(call, reply, move |fs, caller, _| fs.read(caller, handle.0, offset, size as usize));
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
        let offset = (!requested(flags.0).appends).then_some(offset);
        let bytes = bytes.to_vec();
        self.serve((request, Opcode::Write, ino), reply, move |fs, caller| {
            fs.write(caller, handle.0, offset, &bytes).map(|()| bytes.len())
        });
    }

    fn flush(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.serve((request, Opcode::Flush, ino), reply, move |fs, caller| fs.flush(caller, handle.0));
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
        self.serve((request, Opcode::Release, ino), reply, move |fs, _| fs.release(handle.0));
    }

    fn fsync(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve((request, Opcode::Fsync, ino), reply, move |fs, _| fs.fsync(handle.0));
    }

    fn opendir(&self, request: &Request, ino: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.serve((request, Opcode::Opendir, ino), reply, move |fs, caller| Ok((fs.opendir(caller, ino.0)?, true)));
    }

    fn readdir(&self, request: &Request, ino: INodeNo, handle: FileHandle, position: u64, reply: ReplyDirectory) {
        self.list((request, Opcode::Readdir, ino), (handle, position), reply, |reply, listed| {
            let model::Attributes { ino, stat, .. } = listed.attributes;
            reply.add(INodeNo(ino), listed.position, file_type(stat.shape), listed.name)
        });
    }

    fn readdirplus(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        position: u64,
        reply: ReplyDirectoryPlus,
    ) {
        self.list((request, Opcode::Readdirplus, ino), (handle, position), reply, |reply, listed| {
            let attr = file_attr(&listed.attributes);
            reply.add(attr.ino, listed.position, listed.name, &listed.attributes.lifetime, &attr, Generation(0))
        });
    }

    fn releasedir(&self, request: &Request, ino: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.serve((request, Opcode::Releasedir, ino), reply, move |fs, _| fs.release(handle.0));
    }

    fn fsyncdir(&self, request: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve((request, Opcode::Fsyncdir, ino), reply, move |fs, _| fs.fsyncdir(ino.0));
    }

    fn statfs(&self, request: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.server.note_request(request.request_id().0);
        // A root that is gone must not make the mount look dead.
        match self.store.root().ancestors().find_map(|path| rustix::fs::statvfs(path).ok()) {
            Some(disk) => {
                let block = disk.f_bsize as u32;
                let fragment = disk.f_frsize as u32;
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
        self.pause.take_if_wanted();
    }

    fn setxattr(&self, request: &Request, ino: INodeNo, _: &OsStr, _: &[u8], _: i32, _: u32, reply: ReplyEmpty) {
        self.serve((request, Opcode::Setxattr, ino), reply, move |fs, caller| fs.setxattr(caller, ino.0));
    }

    fn access(&self, request: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let [reads, writes, executes] =
            [AccessFlags::R_OK, AccessFlags::W_OK, AccessFlags::X_OK].map(|flag| mask.contains(flag));
        self.serve((request, Opcode::Access, ino), reply, move |fs, caller| {
            fs.access(caller, ino.0, reads, writes, executes)
        });
    }
}
