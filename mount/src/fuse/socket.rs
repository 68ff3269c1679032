//! Answering programs on the plain tree; see [`smalltalk_store::mounts`].

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, SystemTime};

use smalltalk_store::mail::Waiting;
use smalltalk_store::mounts::{Answer, Question};
use smalltalk_store::plan::JobState;
use smalltalk_store::threads::Index;
use smalltalk_store::{Agent, FileName, Mail, Mailbox, MessageId, unix_millis};

use crate::fs::{Call, Opcode, Request};
use crate::model::{ROOT_INO, Reply};
use crate::server::{self, Server};
use crate::slow::Attempt;

/// A client that is stopped must not hold the socket's thread for long.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

/// Dropping the stream with nothing written tells the client to look at the tree itself.
pub(super) fn answer(
    stream: UnixStream,
    server: &Server,
    upgrade: impl FnOnce(UnixStream, FileName, (u64, u64)),
) -> Option<()> {
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    let mut line = Vec::new();
    BufReader::new(&stream).take(Question::LONGEST).read_until(b'\n', &mut line).ok()?;
    let asker = Asker { stream, server };
    match Question::decode(&line)? {
        Question::Settle => asker.settle(),
        Question::Upgrade(link, program) => {
            upgrade(asker.stream, link, program);
            Some(())
        }
        Question::Thread(id) => asker.ask_index(|index| {
            Answer::Thread(index.thread(id).into_iter().map(|member| (member.mail, member.depth)).collect())
        }),
        Question::Family(id) => {
            asker.ask_index(|index| copies(index, index.attachments(id).cloned().chain([id.file_name()])))
        }
        Question::Replies(id) => {
            asker.ask_index(|index| copies(index, index.replies(id).chain([id]).map(MessageId::file_name)))
        }
        Question::Ending(rand6) => {
            asker.ask_index(|index| copies(index, index.ids_ending_in(&rand6).into_iter().map(MessageId::file_name)))
        }
        Question::SentBy(agent) => {
            asker.ask_index(|index| copies(index, index.sent_by(&agent).map(MessageId::file_name)))
        }
        Question::Job(id) => asker.ask_index(|index| Answer::Jobs(Vec::from_iter(index.job(id)))),
        Question::JobsNamed(name) => asker
            .ask_index(|index| Answer::Jobs(index.named(&name).into_iter().filter_map(|id| index.job(id)).collect())),
        Question::LastSent => asker.ask_index(|index| Answer::LastSent(index.last_sent())),
        Question::Waiting(agent, most) => asker.ask_core(move |request| {
            let inboxes = request.tree.inboxes.clone();
            let agent = agent.clone();
            let find = move || Ok(inboxes.in_order(&agent, |_, all| encode(&first_of(all, &agent, most)))?);
            request.findings().socket_answer.get((), find)
        }),
        Question::Oldest(agent) => asker.ask_core(move |request| {
            let names = request.tree.oldest(request.findings(), &agent)?;
            Ok(encode(&Answer::Mail(located(&agent, Mailbox::Inbox, names))))
        }),
        Question::Jobs(agent) => asker.ask_core(move |request| {
            let names = request.tree.free_jobs(request.findings(), &agent, None)?;
            Ok(encode(&Answer::Mail(located(&agent, Mailbox::Inbox, names))))
        }),
        Question::Ready(agent) => {
            asker.ask_index(|index| Answer::Ids(index.jobs_in(JobState::Ready, &agent).collect()))
        }
        Question::HeldBack(agent) => asker.ask_index(|index| {
            let held = index.jobs_in(JobState::Waiting, &agent).chain(index.jobs_in(JobState::Blocked, &agent));
            Answer::Ids(held.collect())
        }),
        Question::Reason(id) => asker.ask_index(|index| Answer::Reason(index.held_back(id))),
        Question::TellsOfStalls => asker.ask_core(|request| {
            Ok(if request.reporter.options.read_only { Vec::new() } else { encode(&Answer::Mail(Vec::new())) })
        }),
        Question::Work(agent) => asker.ask_core_after(Opcode::Index, move |request| {
            let tree = &request.tree;
            let next = tree.next_work(request.findings(), &agent, tree.listed.served_by(&agent), false)?;
            Ok(encode(&Answer::Mail(Vec::from_iter(next))))
        }),
        Question::TrimRecords(agent) => asker.ask_core(move |request| {
            let Some(names) = request.tree.trimmed(request.findings(), &agent)?.records() else {
                return Ok(Vec::new());
            };
            Ok(encode(&Answer::Mail(located(&agent, Mailbox::Archive, names))))
        }),
        Question::Awaited(job) => {
            asker.ask_index(|index| Answer::Awaited(index.resolve_after(&job, unix_millis(SystemTime::now()))))
        }
        Question::Queues => {
            asker.ask_indexed_core(|request| Ok(encode(&Answer::Agents(request.tree.all_queues(request.findings())?))))
        }
        Question::Board(reader) => asker.ask_indexed_core(move |request| {
            let board = request.tree.board();
            let reader = reader.clone();
            let find = move || {
                let jobs = board()?.jobs(reader.as_ref());
                Ok(encode(&Answer::Board(jobs.rows, jobs.left)))
            };
            request.findings().socket_answer.get((), find)
        }),
        Question::Snags(reader) => asker.ask_indexed_core(move |request| {
            let board = request.tree.board();
            let reader = reader.clone();
            request
                .findings()
                .socket_answer
                .get((), move || Ok(encode(&Answer::Snags(board()?.snags(reader.as_ref())))))
        }),
        Question::NewestArchived => asker.ask_core(|request| {
            let find = request.tree.newest_archived();
            request.findings().socket_answer.get((), move || Ok(encode(&Answer::Mail(find()?))))
        }),
    }
}

/// A program that has asked a question.
struct Asker<'a> {
    stream: UnixStream,
    server: &'a Server,
}

impl Asker<'_> {
    fn settle(mut self) -> Option<()> {
        // Before any lock, since the client takes a daemon that is slow to say this for a stopped one.
        self.stream.write_all(b".").ok()?;
        let pid = rustix::net::sockopt::socket_peercred(&self.stream).map_or(0, |peer| peer.pid.as_raw_pid() as u32);
        let call = Call::new(Opcode::Settle, self.server.caller(pid), ROOT_INO);
        self.server.serve(call, self.stream, |_, _, _| Ok(Vec::new()));
        Some(())
    }

    /// Asks the index once it has every change so far, unless that takes long or the index may lack some mail.
    fn ask_index(mut self, find: impl FnOnce(&mut Index) -> Answer) -> Option<()> {
        let indexer = self.server.with(|core| core.tree.indexer.clone()).filter(|indexer| indexer.is_built())?;
        let receiver = self.server.ask(Call::new(Opcode::Index, self.server.caller(0), ROOT_INO), |_, _| Ok(()));
        receiver.recv_timeout(PATIENCE).ok()?.ok()?;
        let answer = Some(indexer.index()).filter(|index| !index.is_provisional()).map(|mut index| find(&mut index));
        self.stream.write_all(&encode(&answer.filter(|_| indexer.is_built())?)).ok()
    }

    /// Whether an inbox has an owner is known only once the index has every change so far.
    fn ask_indexed_core(self, find: impl Fn(&Request<'_>) -> Attempt<Vec<u8>> + Send + 'static) -> Option<()> {
        self.stream.set_nonblocking(true).ok()?;
        let call = Call::new(Opcode::Index, self.server.caller(0), ROOT_INO);
        self.server.with(|core| core.tree.indexer.is_built()).filter(|is_built| *is_built)?;
        self.server.serve(call, self.stream, move |request, _, _| find(&request));
        Some(())
    }

    fn ask_core(self, find: impl Fn(&Request<'_>) -> Attempt<Vec<u8>> + Send + 'static) -> Option<()> {
        self.ask_core_after(Opcode::Names, find)
    }

    /// `op` says what the answer waits for.
    fn ask_core_after(
        self,
        op: Opcode,
        find: impl Fn(&Request<'_>) -> Attempt<Vec<u8>> + Send + 'static,
    ) -> Option<()> {
        // It is written under the core's lock. The client does without an answer that is cut short.
        self.stream.set_nonblocking(true).ok()?;
        let call = Call::new(op, self.server.caller(0), ROOT_INO);
        self.server.serve(call, self.stream, move |request, _, _| find(&request));
        Some(())
    }
}

impl server::Answer<Vec<u8>> for UnixStream {
    fn answer(mut self, result: Reply<Vec<u8>>) {
        let _ = self.write_all(&result.unwrap_or_default());
    }
}

fn encode(answer: &Answer) -> Vec<u8> {
    serde_json::to_vec(answer).unwrap_or_default()
}

fn copies(index: &Index, names: impl Iterator<Item = FileName>) -> Answer {
    let mut mail = Vec::new();
    names.for_each(|name| mail.extend(index.copies(&name)));
    Answer::Mail(mail)
}

fn first_of(waiting: &Waiting, agent: &Agent, most: usize) -> Answer {
    let ids = waiting.names().take(most).filter_map(|name| name.message_id());
    let names = waiting.names().take(most).chain(ids.flat_map(|id| waiting.attachments(id)).cloned());
    Answer::Waiting(located(agent, Mailbox::Inbox, names), waiting.len().saturating_sub(most))
}

fn located(agent: &Agent, mailbox: Mailbox, names: impl IntoIterator<Item = FileName>) -> Vec<Mail> {
    names.into_iter().map(|name| Mail { agent: agent.clone(), mailbox, name }).collect()
}
