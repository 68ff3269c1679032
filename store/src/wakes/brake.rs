//! The brake, which spaces out the wakes that one launched agent causes in another.
//!
//! Each wake runs up a debt of time, which the clock pays off. A pair has one debt. Each direction has another, of
//! twice the price, so that an agent in a ring is woken no more often than one of a pair.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How many wakes come at once.
const BURST: u64 = 8;
const HOUR_MS: u64 = 3_600_000;

/// The most wakes between two agents in their first hour. It is read from a number, or from `off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit(Option<u32>);

impl Default for Limit {
    fn default() -> Self {
        Self(Some(60))
    }
}

impl FromStr for Limit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim().trim_matches(['"', '\'']);
        match text.parse::<u32>() {
            Ok(wakes) if u64::from(wakes) > BURST => Ok(Self(Some(wakes))),
            _ if text.eq_ignore_ascii_case("off") => Ok(Self(None)),
            _ => Err(Error::Invalid(format!("give the most wakes in an hour, which is more than {BURST}, or `off`"))),
        }
    }
}

impl Limit {
    /// What one wake costs a pair, in milliseconds.
    pub(super) fn price(self) -> Option<u64> {
        Some(HOUR_MS.div_ceil(u64::from(self.0?).saturating_sub(BURST).max(1)))
    }
}

/// What an agent remembers of one that wakes it. Times are in Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Debt {
    /// When the pair's debt is paid, as of the last wake in this direction.
    pair: u64,
    /// When this direction's is.
    own: u64,
    /// When a wake was first held back in this exchange.
    pub braked_since: Option<u64>,
}

impl Debt {
    /// With what the other agent remembers of the pair. A debt that no wakes could have run up is from a clock that
    /// has been set back.
    pub fn with(self, reverse: Self, price: u64, now: u64) -> Self {
        let sound = |paid: u64, price: u64| if paid > now + (BURST + 1) * price { 0 } else { paid };
        let pair = sound(self.pair, price).max(sound(reverse.pair, price));
        let debt = Self { pair, own: sound(self.own, 2 * price), ..self };
        Self { braked_since: debt.braked_since.filter(|_| now < debt.eases_at(price)), ..debt }
    }

    /// When the next wake may come.
    pub fn opens_at(self, price: u64) -> u64 {
        self.pair.saturating_sub((BURST - 1) * price).max(self.own.saturating_sub((BURST - 1) * 2 * price))
    }

    /// When the exchange counts as stopped, unless there is another wake.
    pub fn eases_at(self, price: u64) -> u64 {
        self.opens_at(price) + price
    }

    pub fn charged(self, price: u64, now: u64) -> Self {
        Self { pair: self.pair.max(now) + price, own: self.own.max(now) + 2 * price, ..self }
    }

    pub fn is_paid(self, now: u64) -> bool {
        self.pair.max(self.own) <= now
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const NOON: u64 = 1_780_000_000_000;
    const PRICE: u64 = 69_231;

    /// Agents that each wake the next as soon as they are woken.
    #[derive(Default)]
    struct Ring(BTreeMap<(usize, usize), Debt>);

    impl Ring {
        /// The times of the wakes in the hour from `start`, counted from it.
        fn hour(&mut self, size: usize, price: u64, start: u64) -> Vec<u64> {
            let mut times = Vec::new();
            let mut now = start;
            for (from, to) in (0..).map(|step| (step % size, (step + 1) % size)) {
                let [own, reverse] = [(from, to), (to, from)].map(|key| self.0.get(&key).copied().unwrap_or_default());
                let debt = own.with(reverse, price, now);
                now = now.max(debt.opens_at(price));
                if now > start + HOUR_MS {
                    break;
                }
                self.0.insert((from, to), debt.charged(price, now));
                times.push(now - start);
            }
            times
        }
    }

    fn at_once(times: &[u64]) -> usize {
        times.iter().filter(|time| **time == 0).count()
    }

    #[test]
    fn a_pair_gets_eight_wakes_at_once_and_at_most_sixty_in_the_first_hour() {
        assert_eq!(Limit::default().price(), Some(PRICE));
        let times = Ring::default().hour(2, PRICE, NOON);
        assert_eq!((at_once(&times), times.len()), (8, 59));
    }

    #[test]
    fn an_agent_in_a_ring_is_woken_about_as_often_as_one_of_a_pair() {
        for size in [3, 5] {
            assert_eq!(Ring::default().hour(size, PRICE, NOON).len() / size, 33);
        }
    }

    #[test]
    fn it_eases_when_the_exchange_stops_or_the_clock_is_set_back() {
        for later in [NOON + HOUR_MS + 20 * 60_000, NOON - 24 * HOUR_MS] {
            let mut ring = Ring::default();
            ring.hour(2, PRICE, NOON);
            assert_eq!(at_once(&ring.hour(2, PRICE, later)), 8);
        }
    }

    #[test]
    fn the_setting_is_the_most_wakes_in_the_first_hour() {
        for most in [9, 20, 600] {
            let price = format!(" {most}\r\n").parse::<Limit>().unwrap().price().unwrap();
            assert!((most - 1..=most).contains(&Ring::default().hour(2, price, NOON).len()), "{most}");
        }
        assert_eq!("Off".parse::<Limit>().unwrap().price(), None);
        assert!(["0", "8", "-1", "lots", ""].iter().all(|text| text.parse::<Limit>().is_err()));
    }
}
