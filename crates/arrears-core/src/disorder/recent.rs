//! The ids of short texts that were seen lately.
//!
//! Hashing and comparing text both branch on its length, and successive records' values differ in length at random.
//! Those mispredictions cost more than measuring a record does, so a text is first made into a key of fixed size.

use std::hint::select_unpredictable;

#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    words: [u64; 4],
    /// The text's length in the lowest byte, which is zero in a slot that is free.
    tag: u32,
    id: u32,
}

/// A cache of texts of up to 32 bytes. Those that share a slot take turns, and are only slower for it. `SLOTS` is a
/// power of two.
#[derive(Debug)]
pub struct Recent<const SLOTS: usize>(Box<[Slot; SLOTS]>);

impl<const SLOTS: usize> Default for Recent<SLOTS> {
    fn default() -> Self {
        Self(vec![Slot::default(); SLOTS].try_into().expect("there are that many"))
    }
}

impl<const SLOTS: usize> Recent<SLOTS> {
    /// The id of a text, from `look_up` unless it is remembered.
    #[inline(always)]
    pub fn id_of(&mut self, text: &[u8], look_up: impl FnOnce() -> u32) -> u32 {
        let length = text.len();
        match length {
            1..=16 => {
                let tag = u32::from_le_bytes([length as u8, text[0], text[length / 2], text[length - 1]]);
                let wide = select_unpredictable(length < 4, &[0; 4][..], text);
                let [a, b, c, d] = windows(wide).map(|window| u64::from(u32::from_le_bytes(window)));
                self.by_key([a | b << 32, c | d << 32], tag, look_up)
            }
            17..=32 => self.by_key(windows(text).map(u64::from_le_bytes), length as u32, look_up),
            _ => look_up(),
        }
    }

    /// `words` and `tag` hold all of a text between them.
    #[inline(always)]
    fn by_key<const WORDS: usize>(&mut self, words: [u64; WORDS], tag: u32, look_up: impl FnOnce() -> u32) -> u32 {
        let mixed = words.iter().fold(u64::from(tag), |mixed, &word| mixed.rotate_left(21).wrapping_add(word));
        let slot = &mut self.0[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize];
        if slot.tag != tag || slot.words.iter().zip(words).any(|(&held, word)| held != word) {
            (slot.tag, slot.id) = (tag, look_up());
            slot.words[..WORDS].copy_from_slice(&words);
        }
        slot.id
    }
}

/// Four windows, which may overlap, that cover a text of one to four times their width.
#[inline(always)]
fn windows<const WIDTH: usize>(text: &[u8]) -> [[u8; WIDTH]; 4] {
    let last = text.len() - WIDTH;
    let at = |start: usize| *text[start..].first_chunk().expect("no window starts after the last");
    [at(0), at(last.min(WIDTH)), at(last.saturating_sub(WIDTH)), at(last)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_one_byte_or_in_length_stay_apart() {
        let marked = |length: usize, mark: usize| (0..length).map(|at| u8::from(at == mark)).collect::<Vec<_>>();
        let all: Vec<_> = (1..40).flat_map(|length| (0..=length).map(move |mark| marked(length, mark))).collect();
        let mut recent = Recent::<4>::default();
        for (id, value) in (1..).zip(&all) {
            assert_eq!(recent.id_of(value, || id), id);
            assert_eq!(recent.id_of(value, || 0), if value.len() <= 32 { id } else { 0 });
        }
    }
}
