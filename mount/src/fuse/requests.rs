//! The core behind its lock, with the requests that were put by.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::io::Errno;
use smalltalk_store::FileName;
use tracing::Span;

use crate::fs::{About, Core, Wait};
use crate::identity::Caller;
use crate::jobs::{DEFERRED, Jobs, Started};
use crate::model::{Fault, Ino, Reply};
use crate::sys::is_being_killed;

/// How long the housekeeper rests between rounds, so that a burst of events is taken in batches.
const REST: Duration = Duration::from_millis(1);
/// The same, while nothing is waiting.
const LONG_REST: Duration = Duration::from_millis(8);
const SLOW: Duration = Duration::from_millis(50);

pub(crate) struct Shared {
    state: Mutex<State>,
    /// Spares the courier the lock while nobody waits for it.
    may_have_parked: AtomicBool,
}

struct State {
    core: Core,
    parked: Vec<Request>,
    /// When the housekeeper will next wake by itself.
    asleep_until: Option<Instant>,
}

/// What a request is, for interrupting it and for the log.
pub(crate) struct Call {
    pub op: &'static str,
    /// The kernel's number for it.
    pub number: Option<u64>,
    pub caller: Caller,
    pub ino: Ino,
    pub name: Option<FileName>,
}

/// Answers from the core, or with the reason why it was given up. Returns what it answered, or
/// [`DEFERRED`] to be called again.
type Attempt = Box<dyn FnMut(Reply<&mut Core>, &Caller) -> Reply<()> + Send>;

struct Request {
    call: Call,
    wait: Option<Wait>,
    jobs: Started,
    attempt: Attempt,
    came: Instant,
    span: Span,
}

/// A panic fails one request, whose dropped reply says `EIO`, and leaves the mount up.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn warn_if_slow(since: Instant, what: impl FnOnce() -> String) {
    let time = since.elapsed();
    if time > SLOW {
        tracing::warn!(?time, "{} kept every other request waiting", what());
    }
}

impl Call {
    fn path(&self, core: &Core) -> std::path::PathBuf {
        self.name.iter().fold(core.path_of(self.ino), |path, name| path.join(name))
    }
}

impl Shared {
    pub fn new(mut core: Core) -> Arc<Self> {
        Arc::new_cyclic(|shared: &std::sync::Weak<Self>| {
            let shared = shared.clone();
            core.jobs = Jobs::on_threads(move || _ = shared.upgrade().map(|shared| shared.with(Core::recheck_waits)));
            Self {
                state: Mutex::new(State { core, parked: Vec::new(), asleep_until: None }),
                may_have_parked: false.into(),
            }
        })
    }

    /// Works on the core at once.
    pub fn with<T>(&self, work: impl FnOnce(&mut Core) -> T) -> Option<T> {
        let (state, start) = (&mut *self.state.lock(), Instant::now());
        let result = contain(|| work(&mut state.core));
        warn_if_slow(start, || "background work".into());
        state.follow_up();
        result
    }

    /// Makes `attempt` now, or from some other thread when what it is `about` is ready, and again for
    /// as long as it is deferred.
    pub fn serve(
        &self,
        call: Call,
        about: About<'_>,
        attempt: impl FnMut(Reply<&mut Core>, &Caller) -> Reply<()> + Send + 'static,
    ) {
        let (came, state) = (Instant::now(), &mut *self.state.lock());
        let start = Instant::now();
        let call = Call { caller: state.core.seat(call.caller, call.ino), ..call };
        let span = tracing::debug_span!("request", op = %call.op, path = ?call.path(&state.core), cause = tracing::field::Empty);
        let Some(wait) = contain(|| state.core.wait_for(&call.caller, about)) else { return };
        let mut request =
            Some(Request { call, wait, jobs: Started::default(), attempt: Box::new(attempt), came, span });
        request = request.and_then(|request| state.advance(request, start));
        if request.is_some() {
            // Either `wake` sees the flag, or this second look sees what it came to tell.
            self.may_have_parked.store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            request = request.and_then(|request| state.advance(request, Instant::now()));
        }
        state.parked.extend(request);
        state.follow_up();
    }

    /// Any signal ends an open-ended wait. Only a fatal one ends another, since programs do not
    /// expect `EINTR` from a `stat`, and a shell gets a signal whenever a child ends.
    pub fn interrupt(&self, number: u64) {
        let ends = |request: &mut Request| {
            request.call.number == Some(number)
                && (request.wait.as_ref().is_some_and(Wait::is_open_ended)
                    || request.call.caller.thread().is_some_and(is_being_killed))
        };
        for mut request in self.state.lock().parked.extract_if(.., ends) {
            let result = (request.attempt)(Err(Fault(Errno::INTR)), &request.call.caller);
            request.log(result);
        }
    }

    /// Looks again at every request that was put by, after a delivery.
    pub fn wake(&self) {
        fence(Ordering::SeqCst);
        if self.may_have_parked.load(Ordering::Relaxed) {
            let state = &mut *self.state.lock();
            if !state.parked.is_empty() {
                contain(|| state.core.catch_up());
                state.core.recheck_waits();
                state.follow_up();
            }
            self.may_have_parked.store(!state.parked.is_empty(), Ordering::Relaxed);
        }
    }

    /// Follows the plain tree and the clock for ever.
    pub fn keep_house(&self) -> ! {
        let waker = self.state.lock().core.tree.watcher().waker();
        loop {
            let mut guard = self.state.lock();
            let (state, start) = (&mut *guard, Instant::now());
            state.asleep_until = Some(start);
            contain(|| (state.core.catch_up(), state.core.tick()));
            warn_if_slow(start, || "following the plain tree".into());
            state.core.recheck_waits();
            state.follow_up();
            let waits = state.parked.iter().filter_map(|request| request.wait.as_ref()?.next_due());
            let due = waits.chain(state.core.next_due()).min();
            let is_pressed = !state.parked.is_empty() || due.is_some_and(|due| due <= Instant::now());
            state.asleep_until = due;
            drop(guard);
            std::thread::sleep(if is_pressed { REST } else { LONG_REST });
            waker.wait(due.map(|due| due.saturating_duration_since(Instant::now())));
        }
    }
}

impl Request {
    fn log(&self, result: Reply<()>) {
        let result = std::fmt::from_fn(|f| match result {
            Ok(()) => f.write_str("ok"),
            Err(Fault(errno)) => write!(f, "{:?}", std::io::Error::from(errno).to_string()),
        });
        tracing::debug!(parent: &self.span, caller = %self.call.caller, %result, time = ?self.came.elapsed());
    }

    /// `None` if it is not answered yet.
    fn try_answering(&mut self, core: &mut Core) -> Option<Reply<()>> {
        while !self.jobs.are_running() {
            let (jobs, _entered) = (std::mem::take(&mut self.jobs), self.span.enter());
            let count = jobs.count();
            if count == 0 && self.wait.as_mut().is_some_and(|wait| !core.is_over(wait)) {
                return None;
            }
            core.jobs.switch(Some(jobs));
            let result = (self.attempt)(Ok(core), &self.call.caller);
            match (result, core.jobs.switch(None)) {
                (Err(DEFERRED), Some(jobs)) if jobs.count() > count => self.jobs = jobs,
                // It has to wait after all, unless that was only what an earlier job found.
                (Err(DEFERRED), _) if count > 0 => continue,
                (Err(DEFERRED), _) => {}
                _ => return Some(result),
            }
            break;
        }
        None
    }
}

impl State {
    /// Takes a request as far as it can go, and gives it back unless it is answered.
    fn advance(&mut self, mut request: Request, start: Instant) -> Option<Request> {
        let result = contain(|| request.try_answering(&mut self.core)).unwrap_or(Some(Err(Fault(Errno::IO))));
        self.core.jobs.switch(None);
        if let Some(result) = result {
            request.log(result);
            contain(|| self.core.read_ahead());
        }
        warn_if_slow(start, || {
            format!("{} of {:?} by {}", request.call.op, request.call.path(&self.core), request.call.caller)
        });
        let request = result.is_none().then_some(request)?;
        self.wake_by(request.wait.as_ref().and_then(Wait::next_due));
        Some(request)
    }

    /// Looks again at the requests that were put by, if there is reason to, and sees to the housekeeper.
    fn follow_up(&mut self) {
        while self.core.take_stirred() {
            // One at a time, since an answer may take away what the next one waits for.
            for request in std::mem::take(&mut self.parked) {
                let unanswered = self.advance(request, Instant::now());
                self.parked.extend(unanswered);
            }
        }
        self.wake_by(self.core.next_due());
    }

    fn wake_by(&mut self, due: Option<Instant>) {
        if due.is_some_and(|due| self.asleep_until.is_none_or(|until| due < until)) {
            self.asleep_until = due;
            self.core.tree.watcher().waker().wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Receiver};

    use smalltalk_store::Store;

    use super::*;
    use crate::model::{Options, ROOT_INO};
    use crate::sys::{Procfs, SystemClock};

    struct Scene(Arc<Shared>, #[expect(dead_code)] tempfile::TempDir);

    impl Scene {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::new(folder.path().join("root")).with_state_home(folder.path().join("state"));
            store.create_agent(&"alice".parse().unwrap()).unwrap();
            let options = Options::new(folder.path().join("mount"));
            Self(
                Shared::new(Core::new(store, options, Arc::new(SystemClock), Arc::new(Procfs::default())).unwrap()),
                folder,
            )
        }

        /// A request's answer comes here. If its reply is dropped instead, the channel closes.
        fn ask(
            &self,
            about: About<'_>,
            mut work: impl FnMut(&mut Core, &Caller) -> Reply<()> + Send + 'static,
        ) -> Receiver<Reply<()>> {
            let (reply, answer) = mpsc::channel();
            let caller = self.0.with(|core| core.identities().caller(0)).unwrap();
            self.0.serve(
                Call { op: "test", number: None, caller, ino: ROOT_INO, name: None },
                about,
                move |core, caller| {
                    let result = work(core?, caller);
                    _ = (result != Err(DEFERRED)).then(|| reply.send(result));
                    result
                },
            );
            answer
        }

        /// This takes a job.
        fn list_the_top(&self, about: About<'_>) -> Receiver<Reply<()>> {
            let handle =
                self.0.with(|core| core.opendir(&core.identities().caller(0), ROOT_INO).unwrap().handle).unwrap();
            self.ask(about, move |core, caller| core.readdir(caller, handle, 0, true, |_| true))
        }
    }

    fn outcome(answer: &Receiver<Reply<()>>) -> Result<Reply<()>, mpsc::RecvTimeoutError> {
        answer.recv_timeout(Duration::from_secs(60))
    }

    #[test]
    fn a_panic_fails_only_its_own_request() {
        let (scene, dropped) = (Scene::new(), Err(mpsc::RecvTimeoutError::Disconnected));
        assert_eq!(outcome(&scene.ask(About::Nothing, |_, _| panic!("at once"))), dropped);
        assert_eq!(scene.0.with(|_| panic!("in the background")), None::<()>);
        let in_a_job = scene.ask(About::Nothing, |core, _| core.jobs.run((), || panic!("in a job")));
        assert_eq!(outcome(&in_a_job), Ok(Err(Fault(Errno::IO))));

        let [before, failing, after] = [
            scene.list_the_top(About::Threads),
            scene.ask(About::Threads, |_, _| panic!("after waiting")),
            scene.list_the_top(About::Threads),
        ];
        assert!(before.try_recv().is_err());
        scene.0.with(Core::work);
        assert_eq!([&before, &failing, &after].map(outcome), [Ok(Ok(())), dropped, Ok(Ok(()))]);
    }

    #[test]
    fn other_requests_and_their_jobs_go_on_while_jobs_are_held_open() {
        let (scene, gate) = (Scene::new(), Arc::new(Mutex::new(())));
        let closed = gate.lock();
        let hold = |gate: Arc<Mutex<()>>| {
            scene.ask(About::Nothing, move |core, _| {
                let gate = gate.clone();
                core.jobs
                    .run((), move || gate.try_lock_for(Duration::from_secs(60)).map(drop).ok_or(Fault(Errno::TIMEDOUT)))
            })
        };
        let held: Vec<_> = std::iter::repeat_n(gate.clone(), 8).map(hold).collect();
        assert_eq!(outcome(&scene.list_the_top(About::Nothing)), Ok(Ok(())));
        assert!(held.iter().all(|answer| answer.try_recv() == Err(mpsc::TryRecvError::Empty)));
        drop(closed);
        assert!(held.iter().all(|answer| outcome(answer) == Ok(Ok(()))));
    }
}
