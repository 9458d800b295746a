//! Finds where objects start and end without parsing them, so that threads can parse them side by side.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use crate::formats::simd::{self, BLOCK, Block};

/// The outermost objects of `text`, and whether another one is still open where it ends.
pub fn objects(text: &[u8]) -> (Vec<Range<usize>>, bool) {
    dispatch!(Level::new(), simd => objects_with(simd, text))
}

#[inline(always)]
fn objects_with<S: Simd>(simd: S, text: &[u8]) -> (Vec<Range<usize>>, bool) {
    let (mut spans, mut depth, mut opened_at) = (Vec::new(), 0_usize, 0);
    let mut strings = Strings::default();
    for start in (0..text.len()).step_by(BLOCK) {
        let block = Block::at(simd, text, start);
        for position in simd::positions((block.bits_of(b'{') | block.bits_of(b'}')) & strings.outside(block)) {
            let at = start + position;
            if text[at] == b'{' {
                opened_at = if depth == 0 { at } else { opened_at };
                depth += 1;
            } else if depth > 0 {
                depth -= 1;
                spans.extend((depth == 0).then_some(opened_at..at + 1));
            }
        }
    }
    (spans, depth > 0)
}

/// How deep objects and arrays go.
pub fn depth(text: &[u8]) -> usize {
    dispatch!(Level::new(), simd => depth_with(simd, text))
}

#[inline(always)]
fn depth_with<S: Simd>(simd: S, text: &[u8]) -> usize {
    let (mut depth, mut deepest, mut strings) = (0_usize, 0, Strings::default());
    for start in (0..text.len()).step_by(BLOCK) {
        let block = Block::at(simd, text, start);
        let (opening, closing) = (block.bits_of(b'{') | block.bits_of(b'['), block.bits_of(b'}') | block.bits_of(b']'));
        for position in simd::positions((opening | closing) & strings.outside(block)) {
            depth = if opening >> position & 1 == 1 { depth + 1 } else { depth.saturating_sub(1) };
            deepest = deepest.max(depth);
        }
    }
    deepest
}

#[derive(Default)]
struct Strings {
    is_inside: bool,
    is_escaping: bool,
}

impl Strings {
    /// The bytes of the next block that are in no string.
    #[inline(always)]
    fn outside<S: Simd>(&mut self, block: Block<S>) -> u64 {
        let (backslashes, mut escaped) = (block.bits_of(b'\\'), u64::from(self.is_escaping));
        for position in simd::positions(backslashes) {
            escaped |= (1 << position & !escaped) << 1;
        }
        let inside = simd::quoted(block.bits_of(b'"') & !escaped, self.is_inside);
        (self.is_inside, self.is_escaping) = (simd::ends_with(inside), simd::ends_with(backslashes & !escaped));
        !inside
    }
}
