//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use smalltalk_store::mail::Waiting;
use smalltalk_store::mounts::{Lookup, Question, Sightings};
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, FileName, Mail, Mailbox, threads};

use super::requests::{Call, Shared};
use crate::fs::{About, Core};
use crate::model::{ROOT_INO, Reply};

/// A client that is stopped must not hold the socket's thread for long.
const PATIENCE: Duration = Duration::from_millis(100);

/// Answers until the socket is shut down.
pub(super) fn listen(listener: &UnixListener, shared: &Shared) {
    loop {
        match listener.accept() {
            Ok((stream, _)) => _ = answer(stream, shared),
            Err(error) if error.kind() == ErrorKind::InvalidInput => return,
            // Most likely there are no descriptors to be had just now.
            Err(_) => std::thread::sleep(PATIENCE),
        }
    }
}

fn answer(mut stream: UnixStream, shared: &Shared) -> Option<()> {
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    let mut line = String::new();
    BufReader::new(&stream).take(512).read_line(&mut line).ok()?;
    match Lookup::parse(&line) {
        Some(lookup) if !lookup.is_for_index() => return answer_from_core(stream, lookup, shared),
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

fn answer_from_core(mut stream: UnixStream, lookup: Lookup, shared: &Shared) -> Option<()> {
    // It is written under the core's lock. The client does without an answer that is cut short.
    stream.set_nonblocking(true).ok()?;
    shared.serve(call("names", 0, shared)?, About::Nothing, move |core, _| {
        let core = core?;
        core.catch_up();
        Ok(stream.write_all(&look_in_mailbox(core, &lookup)?.unwrap_or_default())?)
    });
    Some(())
}

fn look_in_mailbox(Core { tree, jobs, .. }: &Core, lookup: &Lookup) -> Reply<Option<Vec<u8>>> {
    Ok(match lookup {
        Lookup::Waiting(agent, most) => {
            let (inboxes, agent, most) = (tree.inboxes.clone(), agent.clone(), *most);
            Some(jobs.run("waiting", move || Ok(inboxes.in_order(&agent, |_, all| first_of(all, &agent, most))?))?)
        }
        Lookup::Oldest(agent) => Some(encoded(agent, Mailbox::Inbox, tree.oldest(jobs, agent)?, 0)),
        Lookup::Jobs(agent) => Some(encoded(agent, Mailbox::Inbox, tree.free_jobs(jobs, agent)?, 0)),
        Lookup::TrimRecords(agent) => {
            tree.trimmed(jobs, agent)?.records().map(|records| encoded(agent, Mailbox::Archive, records, 0))
        }
        Lookup::NewestArchived => {
            let find = tree.newest_archived();
            Some(jobs.run("newest", move || Ok(Sightings::new(find()?, 0).encode()))?)
        }
        _ => None,
    })
}

fn first_of(waiting: &Waiting, agent: &Agent, most: usize) -> Vec<u8> {
    let ids = waiting.names().take(most).filter_map(|name| name.message_id());
    let names = waiting.names().take(most).chain(ids.flat_map(|id| waiting.attachments(id)).cloned());
    encoded(agent, Mailbox::Inbox, names, waiting.len().saturating_sub(most))
}

fn encoded(agent: &Agent, mailbox: Mailbox, names: impl IntoIterator<Item = FileName>, left: usize) -> Vec<u8> {
    Sightings::new(names.into_iter().map(|name| Mail { agent: agent.clone(), mailbox, name }).collect(), left).encode()
}
