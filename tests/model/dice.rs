//! Seeded choices.

pub struct Dice(pub u64);

impl Dice {
    /// SplitMix64, so that a seed means the same whatever the dependencies do.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.below(choices.len().max(1) as u64) as usize).cloned()
    }

    pub fn word(&mut self, words: &str) -> String {
        self.pick(&words.split(' ').collect::<Vec<_>>()).unwrap().into()
    }
}
