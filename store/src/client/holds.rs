//! Claiming jobs and taking locks.
//!
//! The rules of both are in [`Turn`](crate::holds::Turn). A direct client takes a turn itself. Any other asks its
//! mount, which takes one for it.

use std::ffi::OsStr;
use std::time::Duration;

use super::{Client, Way};
use crate::claims::{Claim, Claimed, Holdings};
use crate::holds::{Holds, Item, Lock, LockName};
use crate::mail::Reference;
use crate::{Agent, Error, Result};

impl Client {
    /// The job of `queue` that the actor holds, or else the first free one: of high priority, and then the oldest.
    /// It waits up to `timeout` for one, or with `None` for ever, and fails if the actor's sessions end meanwhile.
    pub fn claim(&self, queue: &Agent, timeout: Option<Duration>) -> Result<Claimed> {
        let me = self.worker()?;
        self.check_taking(queue)?;
        match &self.way {
            Way::Direct => self.store.holds()?.claim(queue, &me, timeout),
            Way::Mount(mounted) => mounted.claim(queue, &me, timeout),
        }
    }

    /// Gives the actor all of these locks, or fails with [`Error::Held`] and gives it none. Its own are renewed.
    pub fn lock(&self, names: &[LockName]) -> Result<Vec<Lock>> {
        let me = self.worker()?;
        match &self.way {
            Way::Direct => self.store.holds()?.turn()?.lock(names, &me),
            Way::Mount(mounted) => mounted.lock(names, &me),
        }
    }

    /// Frees the actor's lock that `typed` means in the working folder, and returns its name.
    pub fn unlock(&self, typed: &OsStr) -> Result<LockName> {
        let mut first = None;
        for name in LockName::readings(typed)? {
            match self.release(&Item::Lock(name.clone())) {
                Err(error @ (Error::NotHeld(_) | Error::Held(..))) => _ = first.get_or_insert(error),
                freed => return freed.map(|()| name),
            }
        }
        Err(first.unwrap_or_else(|| Error::NotHeld(typed.to_string_lossy().into())))
    }

    /// Starts the time of the actor's claim or lock afresh.
    pub fn renew(&self, item: &Item) -> Result<()> {
        let me = self.author(None)?;
        match &self.way {
            Way::Direct => self.change_hold(|holds| holds.turn()?.renew(item, Some(&me))),
            Way::Mount(mounted) => mounted.touch(item, &me),
        }
    }

    /// Says how the actor's job goes, in one short line, and renews the claim.
    pub fn note(&self, item: &Item, text: &str) -> Result<()> {
        let me = self.author(None)?;
        match &self.way {
            Way::Direct => self.change_hold(|holds| holds.turn()?.note(item, Some(&me), text)),
            Way::Mount(mounted) => mounted.note(item, &me, text),
        }
    }

    /// Frees the actor's lock, or gives its job back. That is an attempt, and after the last the job fails.
    /// A job's sender takes it from its holder this way, which is no attempt.
    pub fn release(&self, item: &Item) -> Result<()> {
        let me = self.author(None)?;
        match &self.way {
            Way::Direct => self.change_hold(|holds| holds.release(item, &me)),
            Way::Mount(mounted) => mounted.remove(item, &me),
        }
    }

    fn change_hold(&self, change: impl FnOnce(&Holds) -> Result<()>) -> Result<()> {
        let holds = self.store.holds()?;
        holds.between_exchanges(|| change(&holds))
    }

    /// Every claimed job and every lock. Changes nothing.
    pub fn holdings(&self) -> Result<Holdings> {
        match &self.way {
            Way::Direct => self.store.holds().map_or(Ok(Holdings::default()), |holds| holds.holdings()),
            Way::Mount(mounted) => Holdings::shown_at(&mounted.root),
        }
    }

    /// The claimed jobs of the `named` queue, or of every queue, by queue and then name.
    pub fn claims(&self, named: Option<&str>) -> Result<Vec<Claim>> {
        let queue = named.filter(|name| !name.is_empty()).map(|name| self.agent(Some(name))).transpose()?;
        let mut jobs = self.holdings()?.claims;
        jobs.retain(|job| queue.as_ref().is_none_or(|queue| job.queue == *queue));
        Ok(jobs)
    }

    /// The claimed job that `reference` names. If several queues have one of that name, it is the actor's own.
    pub fn find_claim(&self, reference: &Reference) -> Result<Option<Item>> {
        let me = self.name(None)?;
        let named = self.claims(None)?.into_iter().filter(|job| match reference {
            Reference::Path { name, owner } => {
                job.filename == *name && owner.as_ref().is_none_or(|owner| job.queue == *owner)
            }
            _ => self.store.resolve(reference, Some(&job.queue)).is_ok_and(|name| name == job.filename),
        });
        Ok(named.max_by_key(|job| job.hold.is_by(&me)).map(|job| Item::Job(job.queue, job.filename)))
    }

    /// [Tidies](crate::holds::Holds::tidy) the records if they are in reach. A mount tidies its own.
    pub fn tidy_holds(&self) -> Vec<Error> {
        self.store.holds().map(|holds| holds.tidy()).unwrap_or_default()
    }
}
