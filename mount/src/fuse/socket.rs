//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use smalltalk_store::mail::Waiting;
use smalltalk_store::mounts::{Lookup, Question, Sightings};
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, FileName, Mail, Mailbox, threads};

use crate::fs::{Call, Opcode, Request};
use crate::model::{ROOT_INO, Reply};
use crate::server::{Answer, Server};
use crate::slow::Attempt;

/// A client that is stopped must not hold the socket's thread for long.
const PATIENCE: Duration = Duration::from_millis(100);

/// Answers until the socket is shut down.
pub(super) fn listen(listener: &UnixListener, server: &Server) {
    loop {
        match listener.accept() {
            Ok((stream, _)) => _ = answer(stream, server),
            Err(error) if error.kind() == ErrorKind::InvalidInput => return,
            // Most likely there are no descriptors to be had just now.
            Err(_) => std::thread::sleep(PATIENCE),
        }
    }
}

fn answer(mut stream: UnixStream, server: &Server) -> Option<()> {
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    let mut line = String::new();
    BufReader::new(&stream).take(512).read_line(&mut line).ok()?;
    match Lookup::parse(&line) {
        Some(lookup) if !lookup.is_for_index() => return answer_from_core(stream, lookup, server),
        Some(lookup) => return stream.write_all(&ask_index(server, |index| index.look_up(&lookup))??.encode()).ok(),
        None => {}
    }
    let question = Question::parse(&line)?;
    if let Question::Thread(id) = question {
        return stream.write_all(threads::encode(&ask_index(server, |index| index.thread(id))?).as_bytes()).ok();
    }
    // Before any lock, since the client takes a daemon that is slow to say this for a stopped one.
    stream.write_all(b".").ok()?;
    let pid = rustix::net::sockopt::socket_peercred(&stream).map_or(0, |peer| peer.pid.as_raw_pid() as u32);
    server.serve(Call::new(Opcode::Settle, server.caller(pid), ROOT_INO), stream, |_, _, _| Ok(Vec::new()));
    Some(())
}

impl Answer<Vec<u8>> for UnixStream {
    fn answer(mut self, result: Reply<Vec<u8>>) {
        let _ = self.write_all(&result.unwrap_or_default());
    }
}

/// Asks the index once it has every change so far, unless that takes long.
fn ask_index<T>(server: &Server, question: impl FnOnce(&mut Index) -> T) -> Option<T> {
    let indexer = server.with(|core| core.tree.indexer.clone()).filter(|indexer| indexer.is_built())?;
    let receiver = server.ask(Call::new(Opcode::Index, server.caller(0), ROOT_INO), |_, _| Ok(()));
    receiver.recv_timeout(PATIENCE).ok()?.ok()?;
    Some(question(&mut indexer.index())).filter(|_| indexer.is_built())
}

fn answer_from_core(stream: UnixStream, lookup: Lookup, server: &Server) -> Option<()> {
    // It is written under the core's lock. The client does without an answer that is cut short.
    stream.set_nonblocking(true).ok()?;
    server.serve(Call::new(Opcode::Names, server.caller(0), ROOT_INO), stream, move |request, _, _| {
        Ok(look_in_mailbox(&request, &lookup)?.unwrap_or_default())
    });
    Some(())
}

fn look_in_mailbox(request: &Request<'_>, lookup: &Lookup) -> Attempt<Option<Vec<u8>>> {
    let tree = &request.tree;
    let findings = request.findings();
    Ok(match lookup {
        Lookup::Waiting(agent, most) => {
            let (inboxes, agent, most) = (tree.inboxes.clone(), agent.clone(), *most);
            Some(
                findings
                    .socket_answer
                    .get((), move || Ok(inboxes.in_order(&agent, |_, all| first_of(all, &agent, most))?))?,
            )
        }
        Lookup::Oldest(agent) => Some(encoded(agent, Mailbox::Inbox, tree.oldest(findings, agent)?, 0)),
        Lookup::Jobs(agent) => Some(encoded(agent, Mailbox::Inbox, tree.free_jobs(findings, agent)?, 0)),
        Lookup::TrimRecords(agent) => {
            tree.trimmed(findings, agent)?.records().map(|records| encoded(agent, Mailbox::Archive, records, 0))
        }
        Lookup::NewestArchived => {
            let find = tree.newest_archived();
            Some(findings.socket_answer.get((), move || Ok(Sightings::new(find()?, 0).encode()))?)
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
