//! The core behind its lock, with the requests that were put by.
//!
//! Every request comes through [`Server::serve`], whether from the kernel, the socket or the model test.
//! No thread blocks on one: it is answered now, or put by until its wait or its slow work is over, and
//! then answered by whichever thread ends that.

use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustix::io::Errno;
use smalltalk_store::Store;
use smalltalk_store::text::shell_path;
use tracing::Span;

use crate::fs::{Call, Core, Notes, Request, Wait};
use crate::identity::{Caller, Identities};
use crate::logbook::Logbook;
use crate::model::{Fault, Options, Reply};
use crate::report::Auditor;
use crate::slow::{Attempt, Deferral, Stop, contain, unless_deferred};
use crate::sys::{Clock, Processes, is_being_killed};

/// How long the housekeeper rests between rounds, so that a burst of events is taken in batches.
const REST: Duration = Duration::from_millis(1);
/// How long it rests while no request is waiting.
const LONG_REST: Duration = Duration::from_millis(8);
const SLOW: Duration = Duration::from_millis(50);

/// Serves the requests of one mount.
pub struct Server {
    state: Mutex<State>,
    identities: Arc<Identities>,
    logbook: Arc<Logbook>,
    /// Spares the courier the lock while nobody waits for it.
    may_have_parked: AtomicBool,
}

struct State {
    core: Core,
    parked: Vec<Unanswered>,
    /// When the housekeeper will next wake by itself.
    asleep_until: Option<Instant>,
    /// While this is set, every request is put by.
    is_held: bool,
    server: Weak<Server>,
}

/// Where a request's answer goes.
pub(crate) trait Answer<T> {
    fn answer(self, result: Reply<T>);
}

impl<T> Answer<T> for mpsc::Sender<Reply<T>> {
    fn answer(self, result: Reply<T>) {
        let _ = self.send(result);
    }
}

/// Makes a request, or is given the reason why it was given up. Unless that is deferred, it sends the answer.
type Responder = Box<dyn FnMut(Reply<(&mut Core, &mut Notes)>, &Call) -> Result<Reply<()>, Deferral> + Send>;

struct Unanswered {
    call: Call,
    wait: Option<Wait>,
    notes: Box<Notes>,
    /// Whether its latest slow work is done. `None` until it asks for some.
    work_is_done: Option<Arc<AtomicBool>>,
    responder: Responder,
    came: Instant,
    span: Span,
}

fn warn_if_slow(since: Instant, what: impl FnOnce() -> String) {
    let time = since.elapsed();
    if time > SLOW {
        tracing::warn!(?time, "{} kept every other request waiting", what());
    }
}

impl Server {
    /// Starts watching `store`. Every thread but those for slow work is left to the caller, the audit's too.
    pub fn new(
        store: &Store,
        options: Options,
        clock: Arc<dyn Clock>,
        processes: Arc<dyn Processes>,
    ) -> smalltalk_store::Result<(Arc<Self>, Auditor)> {
        let (core, auditor) = Core::new(store, options, clock, processes)?;
        let server = Arc::new_cyclic(|server| Self {
            identities: core.identities.clone(),
            logbook: core.logbook.clone(),
            state: Mutex::new(State {
                core,
                parked: Vec::new(),
                asleep_until: None,
                is_held: false,
                server: server.clone(),
            }),
            may_have_parked: false.into(),
        });
        Ok((server, auditor))
    }

    /// The caller of one request. `thread` is 0 for one in another PID namespace.
    pub fn caller(&self, thread: u32) -> Caller {
        self.identities.caller(thread)
    }

    /// Works on the core at once. `None` after a panic.
    pub fn with<T>(&self, work: impl FnOnce(&mut Core) -> T) -> Option<T> {
        let state = &mut *self.state.lock();
        let start = Instant::now();
        let result = state.core.step(work);
        warn_if_slow(start, || "background work".into());
        state.follow_up();
        result
    }

    /// Serves a request whose answer is to come through a channel.
    pub fn ask<T: Send + 'static>(
        &self,
        call: Call,
        mut handler: impl FnMut(Request<'_>, &Caller) -> Attempt<T> + Send + 'static,
    ) -> mpsc::Receiver<Reply<T>> {
        let (sender, receiver) = mpsc::channel();
        self.serve(call, sender, move |request, caller, _| handler(request, caller));
        receiver
    }

    /// Whether some request is put by for slow work, which ends by itself.
    pub fn awaits_slow_work(&self) -> bool {
        self.state.lock().parked.iter().any(Unanswered::is_being_worked_on)
    }

    /// Puts every request by, or with `false` answers again.
    pub(crate) fn hold(&self, is_held: bool) {
        self.state.lock().is_held = is_held;
        self.with(Core::recheck_waits);
    }

    /// Takes note of a request of the kernel's that is not [served](Self::serve).
    pub(crate) fn note_request(&self, number: u64) {
        self.state.lock().note_request(number);
    }

    /// The core, for as long as it takes, while there are no requests yet.
    pub(crate) fn core(&self) -> MappedMutexGuard<'_, Core> {
        MutexGuard::map(self.state.lock(), |state| &mut state.core)
    }

    /// Names the oldest request that another daemon could not go on with, if it came at least so long ago.
    pub(crate) fn under_way_for(&self, age: Duration) -> Option<String> {
        let state = self.state.lock();
        let under_way = state.parked.iter().filter(|request| !self.is_blocked(request));
        let Unanswered { call, .. } =
            under_way.min_by_key(|request| request.came).filter(|it| it.came.elapsed() >= age)?;
        Some(format!("the {} of {}", call.op, shell_path(state.core.path_of(call))))
    }

    fn is_blocked(&self, request: &Unanswered) -> bool {
        request.call.number.is_some_and(|number| self.logbook.look(|summary| summary.blocked.contains_key(&number)))
    }

    /// Whether some program on the plain tree has yet to be answered.
    pub(crate) fn owes_an_answer_on_the_socket(&self) -> bool {
        self.state.lock().parked.iter().any(|request| request.call.number.is_none())
    }

    /// The core, if nothing is under way but reads that another daemon can go on with. Nothing moves while it is held.
    pub(crate) fn if_at_rest(&self) -> Option<MappedMutexGuard<'_, Core>> {
        let state = self.state.lock();
        let is_at_rest = state.parked.iter().all(|request| self.is_blocked(request))
            && state.core.pool.is_idle()
            && state.core.courier.is_idle();
        is_at_rest.then(|| MutexGuard::map(state, |state| &mut state.core))
    }

    /// Calls `handler` once the request has nothing to wait for, and again whenever it is deferred.
    pub(crate) fn serve<T, R: Answer<T> + Send + 'static>(
        &self,
        call: Call,
        reply: R,
        mut handler: impl FnMut(Request<'_>, &Caller, &mut R) -> Attempt<T> + Send + 'static,
    ) {
        let mut unsent = Some(reply);
        let logbook = self.logbook.clone();
        let responder: Responder = Box::new(move |given, call| {
            let Some(reply) = &mut unsent else { return Ok(Ok(())) };
            let attempt = given.map_err(Stop::Failed).and_then(|(core, notes)| {
                let attempt = core.step(|core| {
                    let request = Request::new(core, notes);
                    request.admit(&call.caller, call.ino, call.op.access())?;
                    handler(request, &call.caller, reply)
                });
                attempt.unwrap_or(Err(Errno::IO.into()))
            });
            let result = unless_deferred(attempt)?;
            let outcome = result.as_ref().map(drop).map_err(Fault::clone);
            if let Some(reply) = unsent.take() {
                call.number.inspect(|number| logbook.note_answer(*number));
                reply.answer(result);
            }
            Ok(outcome)
        });
        self.receive(call, responder);
    }

    fn receive(&self, call: Call, responder: Responder) {
        let came = Instant::now();
        let state = &mut *self.state.lock();
        let start = Instant::now();
        let call = Call { caller: call.caller.at(state.core.cache.desk(call.ino)), ..call };
        let span = tracing::debug_span!("request", op = %call.op, path = ?state.core.path_of(&call), cause = tracing::field::Empty);
        call.number.inspect(|number| state.note_request(*number));
        let Some(wait) = state.core.step(|core| core.take_up(&call).map(|()| core.receive(&call))) else { return };
        let notes = Notes::of_request();
        let mut request = Unanswered { call, wait: None, notes, work_is_done: None, responder, came, span };
        match wait {
            Ok(wait) => request.wait = wait,
            Err(fault) => return request.give_up(fault),
        }
        if let Some(request) = state.advance(request, start) {
            // Either `wake` sees the flag, or this second look sees what it came to tell.
            self.may_have_parked.store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            let unanswered = state.advance(request, Instant::now());
            state.parked.extend(unanswered);
            self.logbook.write();
        }
        state.follow_up();
    }

    /// Any signal ends an open-ended wait. Only a fatal one ends another, since programs do not
    /// expect `EINTR` from a `stat`, and a shell gets a signal whenever a child ends.
    pub(crate) fn interrupt(&self, number: u64) {
        let ends = |request: &mut Unanswered| {
            request.call.number == Some(number)
                && (request.wait.as_ref().is_some_and(Wait::is_open_ended)
                    || request.call.caller.thread().is_some_and(is_being_killed))
        };
        for mut request in self.state.lock().parked.extract_if(.., ends) {
            request.give_up(Errno::INTR.into());
        }
    }

    /// Looks again at every request that was put by, after a delivery.
    pub(crate) fn wake(&self) {
        fence(Ordering::SeqCst);
        if self.may_have_parked.load(Ordering::Relaxed) {
            let state = &mut *self.state.lock();
            if !state.parked.is_empty() {
                state.core.step(Core::catch_up);
                state.core.recheck_waits();
                state.follow_up();
            }
            self.may_have_parked.store(!state.parked.is_empty(), Ordering::Relaxed);
        }
    }

    /// Follows the plain tree and the clock for ever.
    pub(crate) fn keep_house(&self) -> ! {
        let waker = self.state.lock().core.tree.watcher().waker();
        loop {
            let mut guard = self.state.lock();
            let state = &mut *guard;
            let start = Instant::now();
            state.asleep_until = Some(start);
            state.core.step(|core| (core.catch_up(), core.tick()));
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

impl Unanswered {
    fn is_being_worked_on(&self) -> bool {
        self.work_is_done.as_ref().is_some_and(|is_done| !is_done.load(Ordering::Relaxed))
    }

    fn give_up(&mut self, fault: Fault) {
        let _ = (self.responder)(Err(fault.clone()), &self.call);
        self.log(Err(fault));
    }

    fn log(&self, result: Reply<()>) {
        if let Err(Fault { cause: Some(cause), .. }) = &result {
            self.span.record("cause", tracing::field::display(cause));
        }
        let result = std::fmt::from_fn(|f| match &result {
            Ok(()) => f.write_str("ok"),
            Err(fault) => write!(f, "{:?}", std::io::Error::from(fault.errno).to_string()),
        });
        tracing::debug!(parent: &self.span, caller = %self.call.caller, %result, time = ?self.came.elapsed());
    }
}

impl State {
    fn note_request(&self, number: u64) {
        let unanswered = || self.parked.iter().filter_map(|request| request.call.number).collect();
        self.core.logbook.note_request(number, unanswered);
    }

    /// Says whether the request has been answered.
    fn try_answering(&mut self, request: &mut Unanswered) -> bool {
        let _entered = request.span.clone().entered();
        while !request.is_being_worked_on() && !self.is_held {
            let has_waited = request.work_is_done.is_some();
            if !has_waited && request.wait.as_mut().is_some_and(|wait| !self.core.is_over(wait)) {
                break;
            }
            let deferral = match (request.responder)(Ok((&mut self.core, &mut request.notes)), &request.call) {
                Ok(result) => {
                    request.log(result);
                    return true;
                }
                Err(deferral) => deferral,
            };
            let Some(work) = deferral.into_work() else {
                if let Some(wait) = request.notes.own_wait.take() {
                    request.wait = Some(wait);
                    request.work_is_done = None;
                    continue;
                }
                // It has to wait after all, unless that was only what earlier slow work found.
                request.notes = Notes::of_request();
                if request.work_is_done.take().is_some() { continue } else { break }
            };
            let is_done = request.work_is_done.insert(Arc::default()).clone();
            let server = self.server.clone();
            let span = request.span.clone();
            let submitted = self.core.pool.submit(Box::new(move || {
                span.in_scope(|| contain(work));
                // Setting this under the lock means that whoever sees it set also sees the request moved on.
                let finish = |core: &mut Core| {
                    is_done.store(true, Ordering::Relaxed);
                    core.recheck_waits();
                };
                server.upgrade().inspect(|server| _ = server.with(finish));
            }));
            if let Err(error) = submitted {
                request.give_up(error.into());
                return true;
            }
        }
        false
    }

    /// Takes a request as far as it can go, and gives it back unless it is answered.
    fn advance(&mut self, mut request: Unanswered, start: Instant) -> Option<Unanswered> {
        // After a panic, its dropped reply says `EIO`.
        let is_answered = contain(|| self.try_answering(&mut request)).unwrap_or(true);
        if is_answered {
            contain(|| self.core.read_ahead());
        }
        warn_if_slow(start, || {
            format!("{} of {:?} by {}", request.call.op, self.core.path_of(&request.call), request.call.caller)
        });
        let request = (!is_answered).then_some(request)?;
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
    use std::sync::mpsc::Receiver;

    use super::*;
    use crate::fs::Opcode;
    use crate::model::ROOT_INO;
    use crate::sys::{Procfs, SystemClock};

    struct Scene(Arc<Server>, #[expect(dead_code)] tempfile::TempDir);

    impl Scene {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::new(folder.path().join("root")).with_state_home(folder.path().join("state"));
            store.create_agent(&"alice".parse().unwrap()).unwrap();
            let options = Options::new(folder.path().join("mount"));
            Self(Server::new(&store, options, Arc::new(SystemClock), Arc::new(Procfs::default())).unwrap().0, folder)
        }

        fn ask<T: Send + 'static>(
            &self,
            op: Opcode,
            handler: impl FnMut(Request<'_>, &Caller) -> Attempt<T> + Send + 'static,
        ) -> Receiver<Reply<T>> {
            self.0.ask(Call::new(op, self.0.caller(0), ROOT_INO), handler)
        }

        /// This takes slow work.
        fn list_the_top(&self, op: Opcode) -> Receiver<Reply<()>> {
            let opened = self.ask(Opcode::Opendir, |request, caller| request.opendir(caller, ROOT_INO));
            let handle = outcome(&opened).unwrap().handle;
            self.ask(op, move |request, caller| request.readdir(caller, handle, 0, true, |_| true))
        }
    }

    fn outcome<T>(answer: &Receiver<Reply<T>>) -> Result<T, Errno> {
        answer.recv_timeout(Duration::from_secs(60)).unwrap().map_err(|fault| fault.errno)
    }

    #[test]
    fn a_panic_fails_only_its_own_request() {
        let scene = Scene::new();
        assert_eq!(outcome::<()>(&scene.ask(Opcode::Write, |_, _| panic!("at once"))), Err(Errno::IO));
        assert_eq!(scene.0.with(|_| panic!("in the background")), None::<()>);
        let slow =
            scene.ask(Opcode::Write, |request, _| request.findings().socket_answer.get((), || panic!("in slow work")));
        assert_eq!(outcome(&slow), Err(Errno::IO));

        let [before, failing, after] = [
            scene.list_the_top(Opcode::Index),
            scene.ask(Opcode::Index, |_, _| panic!("after waiting")),
            scene.list_the_top(Opcode::Index),
        ];
        assert!(before.try_recv().is_err());
        scene.0.with(Core::work);
        assert_eq!([&before, &failing, &after].map(outcome), [Ok(()), Err(Errno::IO), Ok(())]);
    }

    #[test]
    fn a_stat_of_the_overview_does_not_wait_for_the_index() {
        let scene = Scene::new();
        let name = smalltalk_store::FileName::new("overview").unwrap();
        let found = scene.ask(Opcode::Lookup, move |request, caller| request.lookup(caller, ROOT_INO, &name));
        let ino = outcome(&found).unwrap().ino;
        let call = Call::new(Opcode::Getattr, scene.0.caller(0), ino);
        assert!(outcome(&scene.0.ask(call, move |request, caller| request.getattr(caller, ino))).is_ok());
    }

    #[test]
    fn other_requests_and_their_slow_work_go_on_while_slow_work_is_stuck() {
        let scene = Scene::new();
        let gate = Arc::new(Mutex::new(()));
        let closed = gate.lock();
        let get_stuck = |gate: Arc<Mutex<()>>| {
            scene.ask(Opcode::Write, move |request, _| {
                let gate = gate.clone();
                let pass = move || {
                    Ok(gate.try_lock_for(Duration::from_secs(60)).map(|_| Vec::new()).ok_or(Errno::TIMEDOUT)?)
                };
                request.findings().socket_answer.get((), pass)
            })
        };
        let stuck: Vec<_> = std::iter::repeat_n(gate.clone(), 8).map(get_stuck).collect();
        assert_eq!(outcome(&scene.list_the_top(Opcode::Readdir)), Ok(()));
        assert!(stuck.iter().all(|answer| matches!(answer.try_recv(), Err(mpsc::TryRecvError::Empty))));
        drop(closed);
        assert!(stuck.iter().all(|answer| outcome(answer).is_ok()));
    }
}
