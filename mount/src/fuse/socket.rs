//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use smalltalk_store::mail::Waiting;
use smalltalk_store::mounts::{AgentQuestion, Lookup, Question, Sightings};
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, Mail, Mailbox, threads};

use super::requests::{Call, Shared};
use crate::fs::{About, Core};
use crate::model::{ROOT_INO, Reply};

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
    match Lookup::parse(&line) {
        Some(Lookup::Waiting(agent, most)) => return give_waiting(stream, agent, most, shared),
        Some(lookup) => return stream.write_all(&ask_index(shared, |index| index.look_up(&lookup))??.encode()).ok(),
        None => {}
    }
    let question = Question::parse(&line)?;
    if let Question::Thread(id) = question {
        return stream.write_all(threads::encode(&ask_index(shared, |index| index.thread(id))?).as_bytes()).ok();
    }
    // Before any lock, since the client takes a daemon that is slow to say this for a stopped one.
    stream.write_all(b".").ok()?;
    let pid = rustix::net::sockopt::socket_peercred(&stream).map_or(0, |peer| peer.pid.as_raw_pid() as u32);
    let mut open = Some(stream);
    shared.serve(call("settle", pid, shared)?, About::PlainTree, move |core, _| core.map(|_| drop(open.take())));
    Some(())
}

fn call(op: &'static str, pid: u32, shared: &Shared) -> Option<Call> {
    let caller = shared.with(|core| core.identities().caller(pid))?;
    Some(Call { op, number: None, caller, ino: ROOT_INO, name: None })
}

/// Asks the index once it has every change so far, unless that takes long.
fn ask_index<T>(shared: &Shared, question: impl FnOnce(&mut Index) -> T) -> Option<T> {
    let indexer = shared.with(|core| core.tree.indexer.clone()).filter(|indexer| indexer.is_built())?;
    let (sender, receiver) = std::sync::mpsc::channel();
    shared.serve(call("index", 0, shared)?, About::Threads, move |core, _| core.map(|_| _ = sender.send(())));
    receiver.recv_timeout(PATIENCE).ok()?;
    Some(question(&mut indexer.index())).filter(|_| indexer.is_built())
}

fn give_waiting(stream: UnixStream, agent: Agent, most: usize, shared: &Shared) -> Option<()> {
    answer_from_core(stream, shared, move |core| {
        let (inboxes, agent) = (core.tree.inboxes.clone(), agent.clone());
        core.jobs.run("waiting", move || Ok(inboxes.in_order(&agent, |_, all| first_of(all, &agent, most))?.encode()))
    })
}

fn first_of(waiting: &Waiting, agent: &Agent, most: usize) -> Sightings {
    let ids = waiting.names().take(most).filter_map(|name| name.message_id());
    let names = waiting.names().take(most).chain(ids.flat_map(|id| waiting.attachments(id)).cloned());
    let mail = names.map(|name| Mail { agent: agent.clone(), mailbox: Mailbox::Inbox, name });
    Sightings::new(mail.collect(), waiting.len().saturating_sub(most))
}

fn give_names(stream: UnixStream, question: AgentQuestion, agent: Agent, shared: &Shared) -> Option<()> {
    answer_from_core(stream, shared, move |core| {
        let names = match question {
            AgentQuestion::Jobs => Some(core.tree.free_jobs(&core.jobs, &agent)?),
            AgentQuestion::Oldest => Some(core.tree.oldest(&core.jobs, &agent)?),
            AgentQuestion::TrimRecords => core.tree.trimmed(&core.jobs, &agent)?.records(),
            _ => None,
        };
        Ok(names.map(|names| AgentQuestion::answer(&names)).unwrap_or_default())
    })
}

fn answer_from_core(
    mut stream: UnixStream,
    shared: &Shared,
    answer: impl Fn(&Core) -> Reply<Vec<u8>> + Send + 'static,
) -> Option<()> {
    // It is written under the core's lock. The client does without an answer that is cut short.
    stream.set_nonblocking(true).ok()?;
    shared.serve(call("names", 0, shared)?, About::Nothing, move |core, _| {
        let core = core?;
        core.catch_up();
        Ok(stream.write_all(&answer(core)?)?)
    });
    Some(())
}
