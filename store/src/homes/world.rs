//! Machines that decide by [`View`] alone, with a network that delays, reorders, repeats and loses their files.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Facts, How, Key, Known, Memory, ROUNDS, Snapshot, Step, View, Whereabouts};
use crate::holds::{Ask, Ending, Grant, Moment, patience};
use crate::{Agent, FileName};

const JOBS: usize = 6;
pub const MINUTE: u64 = 60_000;

fn queue() -> Agent {
    Agent::new("q").unwrap()
}

/// Every machine has workers of the same two names.
pub fn worker(number: usize) -> Agent {
    Agent::new(&format!("w{}", number % 2)).unwrap()
}

#[derive(Clone, Default)]
struct Tree {
    inbox: Vec<FileName>,
    archive: BTreeSet<FileName>,
    /// The winning record of the queue's home: the least.
    home: Option<(i32, usize)>,
    series: BTreeMap<usize, (u64, Snapshot)>,
}

#[derive(Clone, Default)]
pub struct Machine {
    tree: Tree,
    records: BTreeMap<FileName, Known>,
    /// When each claim of a worker elsewhere was last heard of.
    renewed: BTreeMap<FileName, u64>,
    asks: Vec<Ask>,
    memory: Memory,
    gone: BTreeSet<Agent>,
    pub is_off: bool,
}

impl Facts for Machine {
    fn place(&self, _: &Agent, job: &FileName) -> Whereabouts {
        match (self.tree.archive.contains(job), self.tree.inbox.contains(job)) {
            (true, _) => Whereabouts::Archive,
            (_, true) => Whereabouts::Inbox,
            _ => Whereabouts::Absent,
        }
    }

    fn ready(&self, _: &Agent) -> &[FileName] {
        &self.tree.inbox
    }

    fn is_wanted(&self, ask: &Ask) -> bool {
        !self.gone.contains(&ask.agent)
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Claim(usize, usize),
    Finish(usize, usize),
    GiveBack(usize, usize),
    Leave(usize, usize),
    Exchange(usize),
    /// Mail, or else records, from one machine to another.
    Carry(usize, usize, bool),
    /// One of all the snapshots ever written takes the place of its writer's latest.
    Resurrect(usize, usize),
    Backup(usize),
    RestoreTree(usize),
    /// Only these can give a job to two workers.
    RestoreAll(usize),
    TakeBack(usize),
    TakeHome(usize),
    Silence(u64),
}

pub struct World {
    pub machines: Vec<Machine>,
    backups: Vec<Machine>,
    written: Vec<(usize, u64, Snapshot)>,
    now: u64,
    runs: BTreeMap<FileName, usize>,
}

impl World {
    /// The jobs begin on the last machine.
    pub fn new(has_home: bool) -> Self {
        let tree = Tree { home: has_home.then_some((0, 0)), ..Tree::default() };
        let mut machines = vec![Machine { tree, ..Machine::default() }; 3];
        machines[2].tree.inbox = (0..JOBS).map(|job| FileName::new(format!("{job}.md")).unwrap()).collect();
        Self { backups: machines.clone(), machines, written: Vec::new(), now: 1, runs: BTreeMap::new() }
    }

    /// The clocks are a day apart.
    fn clock(&self, at: usize) -> Moment {
        Moment { boot: Some(at.to_string()), awake_ms: self.now, unix_ms: self.now + at as u64 * 1440 * MINUTE }
    }

    fn is_home(&self, at: usize) -> bool {
        self.machines[at].tree.home.is_some_and(|(_, home)| home == at)
    }

    fn look<T>(&self, at: usize, ask: impl FnOnce(&View) -> T) -> T {
        let machine = &self.machines[at];
        let others = machine.tree.series.iter().filter(|(writer, _)| **writer != at);
        ask(&View {
            me: &at.to_string(),
            label: "",
            now: self.clock(at),
            homes: &machine.tree.home.iter().map(|(_, home)| (queue(), home.to_string())).collect(),
            others: &others.map(|(writer, (_, said))| (writer.to_string(), said.clone())).collect(),
            memory: &machine.memory,
            records: machine.records.iter().map(|(job, known)| ((queue(), job.clone()), known.clone())).collect(),
            asks: machine.asks.clone(),
            tree: machine,
        })
    }

    fn record(&mut self, at: usize, mut entry: Entry) {
        let is_away = !self.is_home(at);
        entry.renewal = is_away.then_some(0);
        let job = entry.key.job.clone();
        let known = Known { entry, end: None, is_closing: false, is_away, heard: None, finished: None };
        self.machines[at].renewed.insert(job.clone(), self.now);
        self.machines[at].records.insert(job, known);
    }

    fn give(&mut self, at: usize, ask: Ask, machine: String, grant: Option<Grant>) {
        let Some(job) = self.free_job(at) else { return };
        let key = Key { ask, job, machine };
        self.record(
            at,
            Entry { key, label: "".into(), tried: vec![], lease_ms: None, note: None, grant, renewal: None },
        );
    }

    fn free_job(&self, at: usize) -> Option<FileName> {
        let machine = &self.machines[at];
        machine.tree.inbox.iter().find(|job| machine.records.get(job).is_none_or(|known| !known.is_taken())).cloned()
    }

    fn archive(&mut self, at: usize, job: &FileName) {
        self.machines[at].tree.inbox.retain(|other| other != job);
        self.machines[at].tree.archive.insert(job.clone());
    }

    fn take(&mut self, at: usize, step: Step) {
        let now = self.clock(at);
        let machine = &mut self.machines[at];
        let mut change = |key: &Key, renews: bool, change: &dyn Fn(&mut Known)| {
            change(machine.records.get_mut(&key.job).unwrap());
            machine.renewed.extend(renews.then(|| (key.job.clone(), self.now)));
        };
        match step {
            Step::Move(key) => change(&key, true, &|known| {
                known.is_away ^= true;
                known.entry.renewal = known.is_away.then_some(0);
            }),
            Step::Hear(entry, stamp) => change(&entry.key, true, &|known| {
                known.heard = stamp.clone();
                known.entry.grant.take_if(|_| entry.grant.is_none());
            }),
            Step::HearFinished(key) => change(&key, true, &|known| known.finished = Some(now.clone())),
            Step::End(key, how) => change(&key, false, &|known| known.end = Some(how)),
            Step::Copy(entry) => self.record(at, entry),
            Step::Accept(entry) => {
                machine.asks.retain(|ask| *ask != entry.key.ask);
                self.record(at, entry);
            }
            Step::Withdraw(ask) => machine.asks.retain(|other| *other != ask),
            Step::Forget(key, _) | Step::Drop(key) => _ = machine.records.remove(&key.job),
            Step::Archive(key) => {
                machine.records.remove(&key.job);
                self.archive(at, &key.job);
            }
        }
    }

    /// As the real one does, and then the tidying of records.
    pub fn exchange(&mut self, at: usize, grants: bool) {
        for round in 1.. {
            self.machines[at].memory = self.look(at, |view| view.report());
            let steps = self.look(at, |view| view.steps());
            if steps.is_empty() {
                break;
            }
            assert!(round < ROUNDS, "{steps:?}");
            steps.into_iter().for_each(|step| self.take(at, step));
        }
        for open in self.look(at, |view| view.open_asks()).into_iter().filter(|_| grants) {
            self.give(at, open.ask, open.machine, Some(Grant { answers: open.stamp, files: Vec::new() }));
        }
        self.machines[at].memory = self.look(at, |view| view.report());
        let Machine { tree, memory, records, .. } = &mut self.machines[at];
        if tree.series.get(&at).map_or(!memory.said.is_empty(), |(_, posted)| *posted != memory.said) {
            tree.series.insert(at, (self.now, memory.said.clone()));
            self.written.push((at, self.now, memory.said.clone()));
            self.now += 1;
        }
        let is_kept = |known: &Known| known.is_away && known.end.is_none() && known.entry.key.machine == at.to_string();
        records.retain(|job, known| tree.inbox.contains(job) || is_kept(known));
    }

    pub fn held(&mut self, at: usize, agent: &Agent) -> Option<&mut Known> {
        let Machine { records, tree, .. } = &mut self.machines[at];
        records.values_mut().find(|Known { entry: Entry { key, .. }, end, .. }| {
            end.is_none()
                && key.machine == at.to_string()
                && key.ask.agent == *agent
                && !tree.archive.contains(&key.job)
        })
    }

    pub fn claim(&mut self, at: usize, agent: Agent) {
        self.machines[at].gone.remove(&agent);
        self.machines[at].tree.home.get_or_insert((0, at));
        self.exchange(at, false);
        let ask = Ask { queue: queue(), agent: agent.clone(), ticket: self.now };
        if let Some(known) = self.held(at, &agent) {
            known.entry.grant = None;
        } else if self.is_home(at) {
            self.give(at, ask, at.to_string(), None);
        } else if self.free_job(at).is_some() && self.machines[at].asks.iter().all(|ask| ask.agent != agent) {
            self.machines[at].asks.push(ask);
        }
        self.exchange(at, true);
    }

    pub fn carry(&mut self, from: usize, to: usize, is_mail: bool) {
        let theirs = self.machines[from].tree.clone();
        let ours = &mut self.machines[to].tree;
        if is_mail {
            ours.archive.extend(theirs.archive);
            let all: BTreeSet<_> = ours.inbox.drain(..).chain(theirs.inbox).collect();
            ours.inbox = all.difference(&ours.archive).cloned().collect();
            return;
        }
        ours.home = ours.home.into_iter().chain(theirs.home).min();
        for (writer, file) in theirs.series {
            if ours.series.get(&writer).is_none_or(|(number, _)| *number < file.0) {
                ours.series.insert(writer, file);
            }
        }
    }

    pub fn pass(&mut self, time: u64) {
        self.now += time;
        for at in 0..self.machines.len() {
            let now = self.clock(at);
            let Machine { records, renewed, .. } = &mut self.machines[at];
            for (job, known) in records.iter_mut().filter(|(_, known)| known.end.is_none()) {
                let has_lapsed = match known.entry.key.machine == at.to_string() {
                    true => known.entry.grant.as_ref().is_some_and(|grant| grant.left(&now).is_zero()),
                    false => !known.is_away && self.now - renewed[job] >= patience(None).as_millis() as u64,
                };
                known.end = has_lapsed.then_some(How::Ended(Ending::Lapsed));
            }
        }
    }

    pub fn happen(&mut self, event: Event) {
        self.pass(1);
        match event {
            Event::Claim(at, agent) => self.claim(at, worker(agent)),
            Event::Finish(at, agent) => {
                let held = self.held(at, &worker(agent)).filter(|known| known.entry.grant.is_none());
                let Some(job) = held.map(|known| known.entry.key.job.clone()) else { return };
                *self.runs.entry(job.clone()).or_default() += 1;
                self.machines[at].records.remove(&job);
                self.archive(at, &job);
                self.exchange(at, true);
            }
            Event::GiveBack(at, agent) => {
                self.held(at, &worker(agent)).into_iter().for_each(|it| it.end = Some(How::Ended(Ending::GivenBack)));
            }
            Event::Leave(at, agent) => _ = self.machines[at].gone.insert(worker(agent)),
            Event::Exchange(at) => self.exchange(at, true),
            Event::Carry(from, to, is_mail) => self.carry(from, to, is_mail),
            Event::Resurrect(at, which) => {
                let file = self.written.get(which % self.written.len().max(1)).cloned();
                self.machines[at].tree.series.extend(file.map(|(writer, number, said)| (writer, (number, said))));
            }
            Event::Backup(at) => self.backups[at] = self.machines[at].clone(),
            Event::RestoreTree(at) => self.machines[at].tree.series = self.backups[at].tree.series.clone(),
            Event::RestoreAll(at) => {
                (0..3).for_each(|to| self.carry(at, to, true));
                self.machines[at] = self.backups[at].clone();
            }
            Event::TakeBack(at) => {
                let known = self.machines[at].records.values_mut().find(|known| known.end.is_none());
                known.into_iter().for_each(|known| known.end = Some(How::Ended(Ending::TakenBack)));
            }
            Event::TakeHome(at) => {
                let home = &mut self.machines[at].tree.home;
                *home = Some((home.map_or(0, |(rank, _)| rank - 1), at));
                self.exchange(at, true);
            }
            Event::Silence(minutes) => self.pass(minutes * MINUTE),
        }
    }

    fn on(&self) -> Vec<usize> {
        (0..self.machines.len()).filter(|at| !self.machines[*at].is_off).collect()
    }

    fn sync_all(&mut self) {
        for (from, to) in self.on().into_iter().flat_map(|from| (0..3).map(move |to| (from, to))).collect::<Vec<_>>() {
            if !self.machines[to].is_off {
                self.carry(from, to, true);
                self.carry(from, to, false);
                self.happen(Event::Exchange(to));
            }
        }
    }

    /// The jobs that two workers would each be allowed to finish.
    fn held_twice(&self) -> Vec<&FileName> {
        let mut held = BTreeSet::new();
        let own = self.on().into_iter().flat_map(|at| {
            let Machine { records, tree, .. } = &self.machines[at];
            records.iter().filter(move |(job, known)| {
                known.end.is_none() && known.entry.key.machine == at.to_string() && tree.inbox.contains(job)
            })
        });
        own.map(|(job, _)| job).filter(|job| !held.insert(*job)).collect()
    }

    pub fn check_once(&self) {
        assert_eq!(self.held_twice(), Vec::<&FileName>::new());
        assert!(self.runs.values().all(|runs| *runs == 1), "{:?}", self.runs);
    }

    /// With the network up, one machine's workers do what is left, and then all falls silent.
    pub fn heal(&mut self, busy: usize) {
        (0..4).for_each(|_| self.sync_all());
        assert_eq!(self.held_twice(), Vec::<&FileName>::new());
        for _ in 0..4 * JOBS {
            if self.runs.len() == JOBS {
                break;
            }
            for (at, agent) in self.on().into_iter().flat_map(|at| [(at, 0), (at, 1)]) {
                self.happen(if at == busy { Event::Claim(at, agent) } else { Event::Leave(at, agent) });
                self.happen(Event::Finish(at, agent));
            }
            self.sync_all();
            self.pass(MINUTE);
        }
        assert_eq!(self.runs.len(), JOBS);
        (0..4).for_each(|_| self.sync_all());
        let written = self.written.len();
        self.pass(60 * MINUTE);
        self.sync_all();
        assert_eq!(self.written.len(), written);
        let has_dead = self.on().len() < self.machines.len();
        for machine in self.machines.iter().filter(|machine| !machine.is_off) {
            let said = &machine.memory.said;
            assert!(said.is_empty() || has_dead && said.claims.is_empty(), "{said:?}");
            assert!(machine.records.is_empty() && machine.asks.is_empty());
        }
    }
}
