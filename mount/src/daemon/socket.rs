//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use smalltalk_store::mounts::Question;
use smalltalk_store::threads;

use super::shared::Shared;
use crate::core::About;

/// A client that is stopped must not hold the socket's thread for long.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) fn listen(listener: &UnixListener, shared: &Arc<Shared>) -> ! {
    loop {
        match listener.accept() {
            Ok((stream, _)) => _ = answer(stream, shared),
            // Most likely there are no descriptors to be had just now.
            Err(_) => std::thread::sleep(PATIENCE),
        }
    }
}

fn answer(mut stream: UnixStream, shared: &Arc<Shared>) -> Option<()> {
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    let mut line = String::new();
    BufReader::new(&stream).take(256).read_line(&mut line).ok()?;
    match Question::parse(&line)? {
        Question::Settle => shared.serve(None, About::PlainTree, move |_| drop(stream)),
        Question::Thread(id) => {
            shared.with(|core| core.indexer().index().map(drop))??;
            let (sender, receiver) = std::sync::mpsc::channel();
            shared.serve(None, About::Threads, move |core| _ = sender.send(core.map(|core| core.indexer().clone())));
            let members = receiver.recv_timeout(PATIENCE).ok()?.ok()?.index()?.thread(id);
            stream.write_all(threads::encode(&members).as_bytes()).ok()?;
        }
    }
    Some(())
}
