//! Slow work, which is whatever grows with a file, a thread or the tree.
//!
//! None of it is done under the core's lock. A request asks a [`Memo`] for the result, and the first time
//! gets a [`Deferral`] that carries the work. The server puts the request by, has the [`Pool`] do the
//! work, and makes the request again from the top. The same question then finds its answer.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::io::Errno;
use smalltalk_store::mail::Trimmed;
use smalltalk_store::plan::HeldBack;
use smalltalk_store::{Agent, FileName, Mail, MessageId, Place};

use crate::model::{Error, Fault, Reply, ViewNode};

/// A thread is started only when all the others are busy, so that short work never waits for long work.
const MAX_THREADS: usize = 64;
const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// The result of a step that may have to be made again later. One that returns a [`Reply`] cannot.
pub type Attempt<T> = Result<T, Stop>;

/// Why an attempt went no further.
pub enum Stop {
    /// This is the request's answer.
    Failed(Fault),
    /// The request cannot be answered yet.
    Deferred(Deferral),
}

/// What must be done before a request is made again. With no work, it goes back to its wait.
pub struct Deferral(Option<Work>);

type Work = Box<dyn FnOnce() + Send>;

impl Deferral {
    pub(crate) fn into_work(self) -> Option<Work> {
        self.0
    }
}

impl<E: Into<Fault>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Deferral> for Stop {
    fn from(deferral: Deferral) -> Self {
        Self::Deferred(deferral)
    }
}

/// Passes a deferral on, and keeps a failure for the caller to deal with.
pub(crate) fn unless_deferred<T>(attempt: Attempt<T>) -> Result<Reply<T>, Deferral> {
    match attempt {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Failed(fault)) => Ok(Err(fault)),
        Err(Stop::Deferred(deferral)) => Err(deferral),
    }
}

/// Runs `work`, and gives `None` if it panics. A panic fails one request, and leaves the mount up.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Runs `work` on a thread of its own, starting it over if it panics.
pub(crate) fn spawn(name: &str, mut work: impl FnMut() + Send + 'static) -> crate::model::Result<()> {
    let run = move || while contain(&mut work).is_none() {};
    std::thread::Builder::new().name(name.into()).spawn(run).map(drop).map_err(Error::NoThreads)
}

/// The results of one kind of slow work that one request has asked for, by what it was about.
pub(crate) struct Memo<K, T> {
    results: RefCell<Vec<(K, Outcome<T>)>>,
    was_used: Cell<bool>,
}

type Outcome<T> = Arc<OnceLock<Reply<T>>>;

impl<K, T> Default for Memo<K, T> {
    fn default() -> Self {
        Self { results: RefCell::default(), was_used: Cell::default() }
    }
}

impl<K: PartialEq, T: Clone + Send + Sync + 'static> Memo<K, T> {
    /// The result of `work`, which is deferred unless this request has had it done already.
    pub fn get(&self, key: K, work: impl FnOnce() -> Reply<T> + Send + 'static) -> Attempt<T> {
        if let Some(result) = self.finished(&key) {
            return Ok(result?);
        }
        let outcome = Outcome::default();
        self.results.borrow_mut().push((key, outcome.clone()));
        let work = move || _ = outcome.set(contain(work).unwrap_or(Err(Errno::IO.into())));
        Err(Stop::Deferred(Deferral(Some(Box::new(work)))))
    }

    pub fn finished(&self, key: &K) -> Option<Reply<T>> {
        let results = self.results.borrow();
        let result = results.iter().filter(|(other, _)| other == key).find_map(|(_, outcome)| outcome.get())?;
        self.was_used.set(true);
        Some(result.clone())
    }
}

macro_rules! findings {
    ($($(#[$doc:meta])* $name:ident: $memo:ty,)+) => {
        /// What slow work has found out about the tree for one request.
        #[derive(Default)]
        pub(crate) struct Findings {
            /// Whether the request can be put by, so that a moment's wait for a lock may spare it that.
            pub is_patient: bool,
            $($(#[$doc])* pub $name: $memo,)+
        }

        impl Findings {
            /// Whether the answer rests on slow work. The tree may have changed since, so the kernel must not keep it.
            pub fn were_used(&self) -> bool {
                $(self.$name.was_used.get())||+
            }
        }
    };
}

findings! {
    /// Whether a file is a twin or a trimmed copy.
    is_redundant: Memo<(Place, FileName), bool>,
    was_trimmed: Memo<(Agent, FileName), bool>,
    trim_records: Memo<Agent, Arc<Trimmed>>,
    oldest_mail: Memo<Agent, Vec<FileName>>,
    first_jobs: Memo<Agent, Vec<FileName>>,
    ordered: Memo<Agent, ()>,
    /// What `.st/work` reads for a message, or why that cannot be read.
    work: Memo<Mail, Result<Arc<[u8]>, String>>,
    unread_count: Memo<ViewNode, usize>,
    exists: Memo<ViewNode, bool>,
    text: Memo<ViewNode, Arc<[u8]>>,
    ids_ending_in: Memo<FileName, Vec<MessageId>>,
    /// The latest message of a thread.
    latest: Memo<MessageId, Option<MessageId>>,
    /// The message that a hint offers to answer, and where.
    to_answer: Memo<(), Option<(MessageId, Agent)>>,
    held_back: Memo<MessageId, Option<HeldBack>>,
    socket_answer: Memo<(), Vec<u8>>,
}

impl Findings {
    /// Has the request made again once `wait` has returned.
    pub fn retry_after(&self, wait: impl FnOnce() + Send + 'static) -> Stop {
        Stop::Deferred(Deferral(Some(Box::new(wait))))
    }

    /// Sends the request back to its wait, because what ended that is gone again.
    pub fn wait_again(&self) -> Stop {
        Stop::Deferred(Deferral(None))
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    queue: Mutex<Queue>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue {
    work: VecDeque<Work>,
    threads: usize,
    idle: usize,
}

impl Pool {
    pub fn is_idle(&self) -> bool {
        let queue = self.queue.lock();
        queue.work.is_empty() && queue.idle == queue.threads
    }

    /// Does something that no request waits for, such as dropping what is large.
    pub fn detach(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) {
        let _ = self.submit(Box::new(work));
    }

    /// Fails only if there is no thread, and none to be had.
    pub fn submit(self: &Arc<Self>, work: Work) -> std::io::Result<()> {
        let mut queue = self.queue.lock();
        if queue.work.len() >= queue.idle && queue.threads < MAX_THREADS {
            let pool = self.clone();
            match std::thread::Builder::new().name("slow".into()).stack_size(1 << 20).spawn(move || pool.work()) {
                Ok(_) => queue.threads += 1,
                Err(error) if queue.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        queue.work.push_back(work);
        self.has_work.notify_one();
        Ok(())
    }

    fn work(&self) {
        let mut queue = self.queue.lock();
        loop {
            queue.idle += 1;
            self.has_work.wait_while_for(&mut queue, |queue| queue.work.is_empty(), IDLE_LIMIT);
            queue.idle -= 1;
            let Some(work) = queue.work.pop_front() else { break };
            MutexGuard::unlocked(&mut queue, || contain(work));
        }
        queue.threads -= 1;
    }
}
