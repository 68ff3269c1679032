//! The connection with the kernel, which the keeper makes and each daemon takes up in turn.
//!
//! fuser expects to begin with the kernel's INIT, which comes only once. So a daemon's session begins on a socket, into
//! which we write an INIT and the reads that are still blocked. The real descriptor then takes the socket's place.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::mpsc;

use fuser::{Config, Filesystem, InitFlags, KernelConfig, MountOption, Request, Session, SessionACL};
use rustix::io::{DupFlags, Errno};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, recv, send, socketpair};
use rustix::process::geteuid;
use smalltalk_store::mounts::SUBTYPE;

use crate::logbook::{MARK_EVERY, Mark};
use crate::model::{KernelRead, Options, ROOT_INO};
use crate::protocol::Connection;
use crate::wire::Passed;

// These numbers, and the layouts below, are from <linux/fuse.h>.
const READ: u32 = 15;
const STATFS: u32 = 17;
const INIT: u32 = 26;
const NOTIFY_RESEND: i32 = 7;
/// The kernel's numbers for requests are even, so this is none of them.
const OWN_REQUEST: u64 = 1;

/// Says what we want of the kernel. What the keeper agreed to holds for all its daemons, whatever they would want.
pub(crate) fn agree(config: &mut KernelConfig) -> io::Result<()> {
    // Without this, a truncation arrives apart from its open, and racing writers lose mail.
    config
        .add_capabilities(InitFlags::FUSE_ATOMIC_O_TRUNC)
        .map_err(|_| io::Error::other("the kernel lacks FUSE_ATOMIC_O_TRUNC"))?;
    for welcome in [InitFlags::FUSE_DO_READDIRPLUS, InitFlags::FUSE_READDIRPLUS_AUTO, InitFlags::FUSE_PARALLEL_DIROPS] {
        let _ = config.add_capabilities(welcome);
    }
    // Releases are background requests. Held back by this limit, one could be overtaken by the
    // listing that follows its `close`.
    let _ = config.set_max_background(u16::MAX);
    let _ = config.set_max_write(1 << 20);
    Ok(())
}

fn admitted(options: &Options) -> SessionACL {
    if options.allow_other { SessionACL::All } else { SessionACL::Owner }
}

/// Answers INIT, and says what the kernel offered.
struct Greeter(mpsc::Sender<((u32, u32), u64)>);

impl Filesystem for Greeter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let version = config.kernel_abi();
        let _ = self.0.send(((version.0, version.1), config.capabilities().bits()));
        agree(config)
    }
}

/// The side of a new session that stands for the kernel.
pub(crate) struct Prelude {
    feed: OwnedFd,
    session: RawFd,
}

impl Connection {
    /// Mounts. Requests wait until a daemon takes this up.
    pub fn mount(root: &Path, options: &Options) -> io::Result<Self> {
        let mut config = Config::default();
        config.acl = admitted(options);
        // No `noatime`: FUSE keeps no access times anyway, and some AppArmor profiles refuse it.
        config.mount_options = vec![
            MountOption::FSName(root.to_string_lossy().into()),
            // `MountOption::Subtype` reaches only fusermount3, which root does not go through.
            MountOption::CUSTOM(format!("subtype={SUBTYPE}")),
            MountOption::NoDev,
            MountOption::NoSuid,
        ];
        let (sender, offer) = mpsc::channel();
        let session = Session::new(Greeter(sender), &options.mountpoint, &config)?;
        let (version, capabilities) = offer.try_recv().map_err(io::Error::other)?;
        let file = Passed::new(session.as_fd().try_clone_to_owned()?);
        // Dropping it would unmount whatever is at that path by then.
        std::mem::forget(session);
        Ok(Self { file, version, capabilities })
    }

    /// A session that reads from the prelude, until that is [ended](Prelude::end).
    pub fn resume<F: Filesystem>(&self, filesystem: F, options: &Options) -> io::Result<(Session<F>, Prelude)> {
        let (feed, socket) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let prelude = Prelude { feed, session: socket.as_raw_fd() };
        let (major, minor) = self.version;
        let mut init = [0; 16];
        init[..5].copy_from_slice(&[
            major,
            minor,
            128 << 10,
            self.capabilities as u32,
            (self.capabilities >> 32) as u32,
        ]);
        prelude.send_own(INIT, &init.map(u32::to_ne_bytes).concat())?;
        let session = Session::from_fd(filesystem, socket, admitted(options), Config::default())?;
        recv(&prelude.feed, &mut [0; 256], RecvFlags::empty())?;
        Ok((session, prelude))
    }

    /// Has the kernel send every unanswered request once more. Says whether it can, which takes Linux 6.9.
    pub fn resend(&self) -> bool {
        self.write_header(NOTIFY_RESEND, 0).is_ok()
    }

    /// Says whether that request was still unanswered.
    pub fn fail(&self, request: u64, errno: Errno) -> bool {
        self.write_header(-errno.raw_os_error(), request).is_ok()
    }

    /// Fails what a daemon had read before it died, but for the requests that `goes_on` picks, and returns their numbers.
    ///
    /// Nothing lists those. But a kernel that cannot resend numbers its requests in order, so they are near the mark.
    pub fn fail_unanswered(&self, mark: &Mark, goes_on: impl Fn(u64) -> bool) -> Vec<u64> {
        let near = (mark.latest.saturating_sub(MARK_EVERY).max(2)..mark.latest + 8 * MARK_EVERY).step_by(2);
        // A program would repeat a write at EINTR. At any error but these two, a lookup detaches what is mounted there.
        let fail = |request: &u64| !goes_on(*request) && self.fail(*request, Errno::NOMEM);
        mark.unanswered.iter().copied().chain(near).filter(fail).collect()
    }

    fn write_header(&self, code: i32, request: u64) -> io::Result<()> {
        (&*self.file.0).write_all(&[&16u32.to_ne_bytes()[..], &code.to_ne_bytes(), &request.to_ne_bytes()].concat())
    }
}

impl Prelude {
    fn send(&self, opcode: u32, numbers: [u64; 2], [uid, gid, thread]: [u32; 3], arguments: &[u8]) -> io::Result<()> {
        let start = [40 + arguments.len() as u32, opcode].map(u32::to_ne_bytes).concat();
        let caller = [uid, gid, thread, 0].map(u32::to_ne_bytes).concat();
        let request = [&start[..], &numbers.map(u64::to_ne_bytes).concat(), &caller, arguments].concat();
        Ok(rustix::io::retry_on_intr(|| send(&self.feed, &request, SendFlags::NOSIGNAL)).map(drop)?)
    }

    fn send_own(&self, opcode: u32, arguments: &[u8]) -> io::Result<()> {
        self.send(opcode, [OWN_REQUEST, ROOT_INO], [geteuid().as_raw(), 0, 0], arguments)
    }

    /// Puts a read to the session that the kernel has put to an earlier one. It must not be answered before the end.
    pub fn send_read(&self, read: &KernelRead) -> io::Result<()> {
        let KernelRead { request, ino, handle, offset, size, uid, gid, thread } = *read;
        let arguments = [&handle.to_ne_bytes()[..], &offset.to_ne_bytes(), &size.to_ne_bytes(), &[0; 20]].concat();
        self.send(READ, [request, ino], [uid, gid, thread], &arguments)
    }

    /// The session can be paused at a STATFS.
    pub fn send_statfs(&self) -> io::Result<()> {
        self.send_own(STATFS, &[])
    }

    /// Puts the connection in the place of the session's descriptor. The session must be paused.
    #[allow(unsafe_code)]
    pub fn end(self, connection: &Connection) -> io::Result<()> {
        // SAFETY: a session that is paused keeps its descriptor open, and this is never dropped.
        let mut place = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(self.session) });
        Ok(rustix::io::dup3(&connection.file.0, &mut place, DupFlags::CLOEXEC)?)
    }
}
