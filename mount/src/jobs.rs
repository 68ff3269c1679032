//! Slow work, on a small pool of threads.
//!
//! A request that needs something slow calls [`Jobs::run`], which starts it and fails with [`DEFERRED`].
//! The request is put by, and made again from the top when the job is done; the same call then gives
//! the result. So a request must change nothing before its last job, and a job must own its inputs.
//! A core that is driven by hand has no pool, and does the work on the spot.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::io::Errno;

use crate::model::{Fault, Reply};

/// The request cannot be answered yet. The kernel never sees this.
pub(crate) const DEFERRED: Fault = Fault(Errno::INPROGRESS);
/// A thread is started only when all the others are busy, so that no job waits for a long one.
const MAX_THREADS: usize = 64;
const IDLE_LIMIT: Duration = Duration::from_secs(2);

type Outcome = OnceLock<Reply<Box<dyn Any + Send + Sync>>>;

#[derive(Default)]
pub(crate) struct Jobs {
    pool: Option<Arc<Pool>>,
    /// Those of the request that is being answered, unless that cannot be put by.
    current: RefCell<Option<Started>>,
}

/// The jobs of one request.
#[derive(Default)]
pub(crate) struct Started {
    jobs: Vec<(Option<u64>, Arc<Outcome>)>,
    was_used: bool,
}

impl Started {
    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn are_running(&self) -> bool {
        self.jobs.iter().any(|(_, outcome)| outcome.get().is_none())
    }
}

fn hash(key: impl Hash) -> Option<u64> {
    Some(foldhash::quality::FixedState::default().hash_one(key))
}

impl Jobs {
    /// `on_finished` is called after each job that a request waits for.
    pub fn on_threads(on_finished: impl Fn() + Send + Sync + 'static) -> Self {
        let pool = Pool { queue: Mutex::default(), has_work: Condvar::new(), on_finished: Box::new(on_finished) };
        Self { pool: Some(Arc::new(pool)), current: RefCell::default() }
    }

    pub fn can_defer(&self) -> bool {
        self.pool.is_some()
    }

    pub fn is_for_a_request(&self) -> bool {
        self.current.borrow().is_some()
    }

    /// Makes `started` the jobs of the present request, and returns those of the last. With `None`
    /// no job is started, and whatever needs one just fails with [`DEFERRED`].
    pub fn switch(&self, started: Option<Started>) -> Option<Started> {
        self.current.replace(started.map(|started| Started { was_used: false, ..started }))
    }

    /// Whether the answer rests on a job. The tree may have changed since, so the kernel must not keep it.
    pub fn was_used(&self) -> bool {
        self.current.borrow().as_ref().is_some_and(|started| started.was_used)
    }

    /// The result of `work`, which `key` tells from this request's other jobs.
    pub fn run<T: Clone + Send + Sync + 'static>(
        &self,
        key: impl Hash,
        work: impl FnOnce() -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        if self.pool.is_none() {
            return work();
        }
        self.finished(&key).unwrap_or_else(|| Err(self.start(hash(&key), work)))
    }

    /// The result of a job that this request has run already.
    pub fn finished<T: Clone + 'static>(&self, key: impl Hash) -> Option<Reply<T>> {
        let (mut current, key) = (self.current.borrow_mut(), hash(key));
        let started = current.as_mut()?;
        let outcome = started.jobs.iter().find(|(other, _)| *other == key)?.1.get()?;
        started.was_used = true;
        Some(
            outcome
                .as_ref()
                .map_err(|fault| *fault)
                .and_then(|any| any.downcast_ref().cloned().ok_or(Fault(Errno::IO))),
        )
    }

    /// Has the request made again once `wait` has returned.
    pub fn retry_after(&self, wait: impl FnOnce() + Send + 'static) -> Fault {
        self.start(None, || {
            wait();
            Ok(())
        })
    }

    fn start<T: Send + Sync + 'static>(
        &self,
        key: Option<u64>,
        work: impl FnOnce() -> Reply<T> + Send + 'static,
    ) -> Fault {
        let mut current = self.current.borrow_mut();
        let (Some(pool), Some(started)) = (&self.pool, &mut *current) else { return DEFERRED };
        let (outcome, span) = (Arc::new(Outcome::new()), tracing::Span::current());
        started.jobs.push((key, outcome.clone()));
        let job = move |pool: &Pool| {
            let result = span.in_scope(|| catch_unwind(AssertUnwindSafe(work))).unwrap_or(Err(Fault(Errno::IO)));
            let _ = outcome.set(result.map(|value| Box::new(value) as _));
            (pool.on_finished)();
        };
        pool.submit(Box::new(job)).map_or_else(Fault::from, |()| DEFERRED)
    }

    /// Does something that no request waits for, such as dropping what is large.
    pub fn detach(&self, work: impl FnOnce() + Send + 'static) {
        match &self.pool {
            Some(pool) => _ = pool.submit(Box::new(|_| _ = catch_unwind(AssertUnwindSafe(work)))),
            None => work(),
        }
    }
}

type Job = Box<dyn FnOnce(&Pool) + Send>;

struct Pool {
    queue: Mutex<Queue>,
    has_work: Condvar,
    on_finished: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
}

impl Pool {
    /// Fails only if there is no thread, and none to be had.
    fn submit(self: &Arc<Self>, job: Job) -> std::io::Result<()> {
        let mut queue = self.queue.lock();
        if queue.jobs.len() >= queue.idle && queue.threads < MAX_THREADS {
            let pool = self.clone();
            match std::thread::Builder::new().name("job".into()).stack_size(1 << 20).spawn(move || pool.work()) {
                Ok(_) => queue.threads += 1,
                Err(error) if queue.threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        queue.jobs.push_back(job);
        self.has_work.notify_one();
        Ok(())
    }

    fn work(&self) {
        let mut queue = self.queue.lock();
        loop {
            queue.idle += 1;
            self.has_work.wait_while_for(&mut queue, |queue| queue.jobs.is_empty(), IDLE_LIMIT);
            queue.idle -= 1;
            let Some(job) = queue.jobs.pop_front() else { break };
            MutexGuard::unlocked(&mut queue, || job(self));
        }
        queue.threads -= 1;
    }
}
