//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use smalltalk_store::mounts::{AgentQuestion, Question};
use smalltalk_store::{Agent, threads};

use super::requests::{Call, Shared};
use crate::fs::About;
use crate::model::ROOT_INO;

/// A client that is stopped must not hold the socket's thread for long.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) fn listen(listener: &UnixListener, shared: &Shared) -> ! {
    loop {
        match listener.accept() {
            Ok((stream, _)) => _ = answer(stream, shared),
            // Most likely there are no descriptors to be had just now.
            Err(_) => std::thread::sleep(PATIENCE),
        }
    }
}

fn answer(mut stream: UnixStream, shared: &Shared) -> Option<()> {
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    let mut line = String::new();
    BufReader::new(&stream).take(512).read_line(&mut line).ok()?;
    if let Some((question, agent)) = AgentQuestion::parse(&line) {
        return give_names(stream, question, agent, shared);
    }
    let question = Question::parse(&line)?;
    if question == Question::Settle {
        // Before any lock, since the client takes a daemon that is slow to say this for a stopped one.
        stream.write_all(b".").ok()?;
    }
    let pid = rustix::net::sockopt::socket_peercred(&stream).map_or(0, |peer| peer.pid.as_raw_pid() as u32);
    let (caller, indexer) = shared.with(|core| (core.identities().caller(pid), core.tree.indexer.clone()))?;
    let call = |op| Call { op, number: None, caller, ino: ROOT_INO, name: None };
    match question {
        Question::Settle => {
            let mut open = Some(stream);
            shared.serve(call("settle"), About::PlainTree, move |core, _| core.map(|_| drop(open.take())));
        }
        Question::Thread(id) if indexer.is_built() => {
            let (sender, receiver) = std::sync::mpsc::channel();
            shared.serve(call("thread"), About::Threads, move |core, _| core.map(|_| _ = sender.send(())));
            receiver.recv_timeout(PATIENCE).ok()?;
            let members = Some(indexer.index().thread(id)).filter(|_| indexer.is_built())?;
            stream.write_all(threads::encode(&members).as_bytes()).ok()?;
        }
        Question::Thread(_) => {}
    }
    Some(())
}

fn give_names(mut stream: UnixStream, question: AgentQuestion, agent: Agent, shared: &Shared) -> Option<()> {
    let caller = shared.with(|core| core.identities().caller(0))?;
    // It is written under the core's lock. The client does without an answer that is cut short.
    stream.set_nonblocking(true).ok()?;
    shared.serve(
        Call { op: "names", number: None, caller, ino: ROOT_INO, name: None },
        About::Nothing,
        move |core, _| {
            let core = core?;
            core.catch_up();
            let names = match question {
                AgentQuestion::Jobs => Some(core.tree.free_jobs(&core.jobs, &agent)?),
                AgentQuestion::Oldest => Some(core.tree.oldest(&core.jobs, &agent)?),
                AgentQuestion::TrimRecords => core.tree.trimmed(&core.jobs, &agent)?.records(),
                _ => None,
            };
            Ok(names.map_or(Ok(()), |names| stream.write_all(&AgentQuestion::answer(&names)))?)
        },
    );
    Some(())
}
