//! Stopping the thread that reads the kernel's requests, with none in its hands.
//!
//! fuser cannot be told to stop reading. So the thread stops itself, after it has answered a STATFS.

use std::sync::mpsc::{self, Receiver, Sender};

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Pause(Mutex<Option<Sender<Paused>>>);

/// The thread goes on when this is dropped.
pub(super) struct Paused(#[expect(dead_code)] Sender<()>);

impl Pause {
    /// Asks for a pause at the next STATFS. Dropping the receiver takes that back.
    pub fn ask(&self) -> Receiver<Paused> {
        let (sender, receiver) = mpsc::channel();
        *self.0.lock() = Some(sender);
        receiver
    }

    pub fn take_if_wanted(&self) {
        let Some(asker) = self.0.lock().take() else { return };
        let (paused, over) = mpsc::channel();
        drop(asker.send(Paused(paused)));
        drop(asker);
        let _ = over.recv();
    }
}
