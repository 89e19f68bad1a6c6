//! A table of what each character becomes, for `translate` and the trims.

use foldhash::HashMap;

pub(super) struct Translation {
    ascii: [Option<char>; 128],
    others: HashMap<char, Option<char>>,
}

impl Translation {
    /// A character of `from` becomes the one at its first place in `to`, or nothing if `to` is too short.
    pub fn new(from: &str, to: &str) -> Self {
        let (mut changes, mut targets) = (HashMap::default(), to.chars());
        for char in from.chars() {
            changes.entry(char).or_insert(targets.next());
        }
        let ascii = std::array::from_fn(|code| char::from(code as u8));
        Self { ascii: ascii.map(|char| changes.remove(&char).unwrap_or(Some(char))), others: changes }
    }

    #[inline]
    pub fn of(&self, char: char) -> Option<char> {
        self.ascii.get(char as usize).or_else(|| self.others.get(&char)).copied().unwrap_or(Some(char))
    }
}
