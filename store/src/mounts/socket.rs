//! The protocol of the socket on which a mount listens, in its spool folder.
//!
//! A client sends one [`Question`] as a line of JSON, and reads one [`Answer`] until the mount hangs up. A mount that
//! does not know the question, or is not sure of the answer, just hangs up, so the two may be of different releases.
//! The daemon may be stopped, so a client never touches the mount itself, and every wait has a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::net::SocketAddrUnix;
use serde::{Deserialize, Serialize};

use crate::header::{Awaiting, Refusal, Ties};
use crate::plan::{HeldBack, Job, Snags};
use crate::{Agent, Dir, FileName, LocalState, Mail, MessageId, Store};

/// The name of the socket in a spool.
pub const SOCKET_FILE: &str = "socket";
/// How long a mount has to answer [`Question::Settle`]. One that is silent may be stopped.
pub const SETTLE_LIMIT: Duration = Duration::from_millis(50);
/// How long a mount that has answered gets for its deliveries, which wait for the disk.
const DELIVERY_LIMIT: Duration = Duration::from_secs(10);
/// How long a mount has to answer any other question.
const ANSWER_LIMIT: Duration = Duration::from_millis(100);

/// Every release writes [`Question::Settle`] like this, because it is the one question that the tree cannot answer.
const SETTLE: &[u8] = b"settle\n";

/// The spools of the mounts that have let a limit pass, each with a connection on which it has yet to say anything.
static SILENT: Mutex<BTreeMap<PathBuf, UnixStream>> = Mutex::new(BTreeMap::new());

/// What a mount can be asked. It is answered with [`Answer::Mail`], unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// The mount sends one byte at once, and hangs up when the drafts closed so far are in the plain tree.
    Settle,
    /// The thread of a message, as an [`Answer::Thread`].
    Thread(MessageId),
    /// Every copy of a message and of its attachments.
    Family(MessageId),
    /// Every copy of a message and of its direct replies.
    Replies(MessageId),
    /// Every copy of the messages whose id ends in these six characters.
    Ending(String),
    /// Every copy of the messages from an agent.
    SentBy(Agent),
    /// A message seen as a job, as [`Answer::Jobs`].
    Job(MessageId),
    /// Every sender's jobs of a name, as [`Answer::Jobs`].
    JobsNamed(String),
    /// The first jobs of an agent's board, as an [`Answer::Board`].
    Board(Option<Agent>),
    /// The newest message that each agent sent itself, as an [`Answer::LastSent`].
    LastSent,
    /// The first so many messages that wait in an inbox, the urgent first, as an [`Answer::Waiting`].
    Waiting(Agent, usize),
    /// The oldest few messages in an inbox, and their attachments.
    Oldest(Agent),
    /// The first few jobs in a queue that could be claimed.
    Jobs(Agent),
    /// The jobs in an inbox that may start, as [`Answer::Ids`].
    Ready(Agent),
    /// The jobs in an inbox that are waiting or blocked, as [`Answer::Ids`].
    HeldBack(Agent),
    /// Why a job is held back, as an [`Answer::Reason`].
    Reason(MessageId),
    /// A mount that tells senders of their stalled jobs answers this, with no mail.
    TellsOfStalls,
    /// The message that is next for an agent, if any is.
    Work(Agent),
    /// All the trim records in an archive.
    TrimRecords(Agent),
    /// What [`NewestArchived`](crate::overview::NewestArchived) finds.
    NewestArchived,
    /// What a new job would wait for, as an [`Answer::Awaited`].
    Awaited(Awaiting),
    /// The inboxes that are queues, as an [`Answer::Agents`].
    Queues,
    /// The jobs that may need a reader to act, as [`Answer::Snags`].
    Snags(Option<Agent>),
    /// Hand the mount over to the program that this link in the spool leads to, and whose device and inode these are.
    /// Whoever is confined can make no link there. The answer is an [`Answer::Upgraded`], and may take long.
    Upgrade(FileName, (u64, u64)),
}

/// What a mount answers. Any of the mail may have moved since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// Where each file is.
    Mail(Vec<Mail>),
    /// The messages in order, each with its depth.
    Thread(Vec<(Mail, usize)>),
    /// Oldest first.
    Jobs(Vec<Job>),
    /// The jobs in order, and how many are left out.
    Board(Vec<Job>, usize),
    /// The ids, in no order.
    Ids(Vec<MessageId>),
    /// `None` if the job is not held back.
    Reason(Option<HeldBack>),
    /// The ids by sender.
    LastSent(BTreeMap<Agent, MessageId>),
    /// The messages and then their attachments, and how many messages are left out.
    Waiting(Vec<Mail>, usize),
    /// The messages, or why the job must not be sent.
    Awaited(Result<Ties, Refusal>),
    /// The agents that were asked for.
    Agents(BTreeSet<Agent>),
    /// The snags that were asked for.
    Snags(Snags),
    /// Why not, if the daemon goes on serving.
    Upgraded(Result<(), String>),
}

impl Question {
    /// The most bytes in a client's line, which is enough for any `after` that fits a header.
    pub const LONGEST: u64 = 128 << 10;

    /// Reads a client's line.
    pub fn decode(line: &[u8]) -> Option<Self> {
        if line == SETTLE { Some(Self::Settle) } else { serde_json::from_slice(line).ok() }
    }

    /// The line that a client sends.
    pub fn encode(&self) -> Option<Vec<u8>> {
        Some(if *self == Self::Settle { SETTLE.into() } else { (serde_json::to_string(self).ok()? + "\n").into() })
    }
}

/// The address of the socket in `spool`. The folder's real path may be too long for an address.
pub fn socket_path(spool: &Dir) -> PathBuf {
    crate::sys::files::path_of(spool).join(SOCKET_FILE)
}

impl Store {
    /// Waits until what was written through this root's mounts is in the plain tree. A command calls
    /// it once, before it first reads. A stopped daemon costs [`SETTLE_LIMIT`], and is then asked nothing else.
    pub fn settle(&self) {
        let start = Instant::now();
        for mut call in Call::each(self.spools(), &Question::Settle) {
            if call.read_by(start + SETTLE_LIMIT, 1).is_some_and(|byte| !byte.is_empty()) {
                call.read_by(start + DELIVERY_LIMIT, u64::MAX);
            }
        }
    }

    /// Whether a mount of this root is running, and so is logging violations.
    pub fn has_live_mount(&self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(2);
        Call::each(self.spools(), &Question::Settle).iter_mut().any(|call| call.read_by(deadline, 1).is_some())
    }

    /// The first answer of any mount. Only [`lookup`](crate::lookup) asks, since it knows how to do without one.
    pub(crate) fn ask_mounts(&self, question: &Question) -> Option<Answer> {
        SILENT
            .lock()
            .retain(|_, stream| stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock));
        let mut calls = Call::each(self.spools().filter(|spool| !SILENT.lock().contains_key(spool)), question);
        let deadline = Instant::now() + ANSWER_LIMIT;
        calls.iter_mut().find_map(|call| serde_json::from_slice(&call.read_by(deadline, u64::MAX)?).ok())
    }

    fn spools(&self) -> impl Iterator<Item = PathBuf> {
        self.local_state().into_iter().flat_map(|state| spools_in(&state))
    }
}

fn spools_in(state: &LocalState) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(state.spools()).into_iter().flatten().flatten().map(|spool| spool.path())
}

/// Whether a daemon that uses `state` is alive, even if it is stopped. Nothing is waited for.
pub(super) fn has_listener(state: &LocalState) -> bool {
    spools_in(state).any(|spool| matches!(connect(&spool), Some(Ok(_) | Err(rustix::io::Errno::AGAIN))))
}

/// A question that one mount has been sent.
struct Call {
    spool: PathBuf,
    stream: UnixStream,
}

impl Call {
    /// Asks all the mounts before it waits for any, so that they share one limit.
    fn each(spools: impl Iterator<Item = PathBuf>, question: &Question) -> Vec<Self> {
        let calls = spools.filter_map(|spool| Some(Self { stream: send(&spool, question)?, spool }));
        calls.filter(|call| call.stream.set_nonblocking(false).is_ok()).collect()
    }

    /// Reads `limit` bytes, or to the end. What has come already is read even after the deadline, which
    /// a stopped daemon may have used up.
    fn read_by(&mut self, deadline: Instant, limit: u64) -> Option<Vec<u8>> {
        let left = deadline.saturating_duration_since(Instant::now());
        self.stream.set_read_timeout(Some(left.max(Duration::from_micros(1)))).ok()?;
        let mut answer = Vec::new();
        if (&self.stream).take(limit).read_to_end(&mut answer).is_ok() {
            return Some(answer);
        }
        // A daemon that is only slow over this question answers that one at once, and so is asked again.
        let probe = send(&self.spool, &Question::Settle)?;
        SILENT.lock().insert(self.spool.clone(), probe);
        None
    }
}

/// The stream does not block, because connecting would wait for ever on a stopped daemon whose backlog is full.
fn connect(spool: &Path) -> Option<rustix::io::Result<UnixStream>> {
    let spool = Dir::open(spool).ok()??;
    let socket = crate::sys::mount_table::new_socket()?;
    Some(rustix::net::connect(&socket, &SocketAddrUnix::new(socket_path(&spool)).ok()?).map(|()| socket.into()))
}

fn send(spool: &Path, question: &Question) -> Option<UnixStream> {
    let mut stream = connect(spool)?.ok()?;
    stream.write_all(&question.encode()?).ok()?;
    Some(stream)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::net::UnixListener;

    use super::*;
    use crate::Mailbox;

    fn listen(store: &Store, name: &str) -> UnixListener {
        let spool = Dir::create(&store.local_state().unwrap().spools().join(name)).unwrap();
        UnixListener::bind(socket_path(&spool)).unwrap()
    }

    fn accept(listener: &UnixListener) -> (UnixStream, String) {
        let (stream, _) = listener.accept().unwrap();
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        (stream, line)
    }

    #[test]
    #[cfg_attr(any(feature = "portable", not(target_os = "linux")), ignore = "needs the mount")]
    fn settling_outlasts_a_slow_delivery_even_beside_a_silent_mount() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::new(home.path().join("root")).with_state_home(home.path());
        let _silent = listen(&store, "a");
        let slow = listen(&store, "b");
        let delivered = home.path().join("delivered");
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = slow.accept().unwrap();
                stream.write_all(b".").unwrap();
                BufReader::new(&stream).read_line(&mut String::new()).unwrap();
                std::thread::sleep(SETTLE_LIMIT * 6);
                std::fs::write(&delivered, "").unwrap();
            });
            store.settle();
            assert!(delivered.exists());
        });
    }

    #[test]
    #[cfg_attr(any(feature = "portable", not(target_os = "linux")), ignore = "needs the mount")]
    fn a_silent_mount_is_asked_nothing_more_until_it_speaks() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::new(home.path().join("root")).with_state_home(home.path());
        let stopped = listen(&store, "a");
        stopped.set_nonblocking(true).unwrap();
        store.settle();
        assert_eq!(store.ask_mounts(&Question::LastSent), None);

        assert_eq!(accept(&stopped).1, "settle\n");
        let (mut probe, _) = accept(&stopped);
        assert_eq!(stopped.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

        probe.write_all(b".").unwrap();
        store.ask_mounts(&Question::LastSent);
        assert_eq!(Question::decode(accept(&stopped).1.as_bytes()), Some(Question::LastSent));
    }

    #[test]
    fn every_release_settles_with_the_same_line() {
        assert_eq!(Question::Settle.encode().unwrap(), b"settle\n");
        assert_eq!(Question::decode(b"settle\n"), Some(Question::Settle));
    }

    #[test]
    fn an_answer_keeps_the_exact_bytes_of_a_name() {
        let mail = [&b"caf\xe9.md"[..], "café \"\n\\.md".as_bytes()].map(|name| Mail {
            agent: Agent::new("bob").unwrap(),
            mailbox: Mailbox::Archive,
            name: FileName::from_bytes(name).unwrap(),
        });
        let answer = Answer::Waiting(mail.into(), 3);
        assert_eq!(serde_json::from_slice::<Answer>(&serde_json::to_vec(&answer).unwrap()).unwrap(), answer);
    }
}
