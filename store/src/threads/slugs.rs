//! Subjects as slugs, all in one buffer, since an allocation for each would double their cost.

use crate::text::slug;

const MAX_LENGTH: usize = 48;

/// Where a slug is in its [`Slugs`].
#[derive(Debug, Default)]
pub(super) struct Slug {
    start: u32,
    length: u8,
}

#[derive(Debug, Default)]
pub(super) struct Slugs {
    text: String,
    /// The starts of the gaps, by their length.
    gaps: Vec<Vec<u32>>,
}

impl Slug {
    fn range(&self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.length)
    }
}

impl Slugs {
    pub fn add(&mut self, subject: &str) -> Slug {
        let text = slug(subject, MAX_LENGTH);
        let length = text.len() as u8;
        if let Some(start) = self.gaps.get_mut(text.len()).and_then(Vec::pop) {
            let slug = Slug { start, length };
            self.text.replace_range(slug.range(), &text);
            return slug;
        }
        let Ok(start) = self.text.len().try_into() else { return Slug::default() };
        self.text.push_str(&text);
        Slug { start, length }
    }

    pub fn get(&self, slug: &Slug) -> &str {
        &self.text[slug.range()]
    }

    pub fn remove(&mut self, slug: Slug) {
        self.gaps.resize(MAX_LENGTH + 1, Vec::new());
        self.gaps[usize::from(slug.length)].extend((slug.length > 0).then_some(slug.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_room_of_a_removed_slug_is_used_again() {
        let mut slugs = Slugs::default();
        let [first, second, none] = ["Plan A", "Ship it?", "…"].map(|subject| slugs.add(subject));
        slugs.remove(first);
        let third = slugs.add("plan b");
        assert_eq!([&second, &none, &third].map(|slug| slugs.get(slug)), ["ship-it", "", "plan-b"]);
        assert_eq!(slugs.text, "plan-bship-it");
    }
}
