//! Keeping a socket in the spool, wherever that is.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{Shutdown, shutdown};
use smalltalk_store::Dir;
use smalltalk_store::mounts::socket_path;

use super::socket::PATIENCE;
use crate::slow::spawn;

#[derive(Default)]
pub(super) struct Listening {
    current: Mutex<Option<Arc<UnixListener>>>,
    /// Held from before a program is accepted until its question is taken in.
    turn: Mutex<()>,
}

impl Listening {
    /// Listens in `spool`, on the socket that an earlier daemon had there if one is given.
    pub fn move_to(self: &Arc<Self>, spool: &Path, given: Option<OwnedFd>, hear: impl Fn(UnixStream) + Send + 'static) {
        let bind = || UnixListener::bind(socket_path(&Dir::open(spool).ok()??)).ok();
        let listener = given.map(UnixListener::from).or_else(bind).map(Arc::new).filter(|listener| {
            let (this, listener) = (self.clone(), listener.clone());
            spawn("socket", move || this.listen(&listener, &hear)).is_ok()
        });
        if listener.is_none() {
            tracing::warn!("no socket could be made, so `st` on the plain tree may miss a message sent a moment ago");
        }
        // This ends the thread that listens in a folder that is gone.
        std::mem::replace(&mut *self.current.lock(), listener).inspect(|old| _ = shutdown(old, Shutdown::Read));
    }

    /// Leaves programs waiting on the socket, for whichever daemon goes on.
    pub fn stop(&self) -> MutexGuard<'_, ()> {
        self.turn.lock()
    }

    pub fn socket(&self) -> std::io::Result<Option<UnixListener>> {
        self.current.lock().as_deref().map(UnixListener::try_clone).transpose()
    }

    /// Until the socket is shut down.
    fn listen(&self, listener: &UnixListener, hear: &impl Fn(UnixStream)) {
        loop {
            if poll(&mut [PollFd::new(listener, PollFlags::IN)], None).is_err() {
                continue;
            }
            let turn = self.turn.lock();
            match listener.accept() {
                Ok((stream, _)) => hear(stream),
                Err(error) if error.kind() == ErrorKind::InvalidInput => return,
                // Most likely there are no descriptors to be had just now.
                Err(_) => std::thread::sleep(PATIENCE),
            }
            MutexGuard::unlock_fair(turn);
        }
    }
}
