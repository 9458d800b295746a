//! Where a valid JSON value ends. Whatever is in doubt here is left to the parser.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

/// The bytes compared at once. A value must be followed by this many.
pub const WINDOW: usize = 32;
/// Anything deeper is left to the parser, which keeps the limit on nesting.
const MAX_DEPTH: u32 = 16;

#[inline(always)]
pub fn window<S: Simd>(simd: S, text: &[u8], at: usize) -> Option<u8x32<S>> {
    Some(u8x32::from_slice(simd, text.get(at..at + WINDOW)?))
}

/// Where the valid scalar at `start` ends, and whether it is a string with escapes.
#[inline(always)]
pub fn scalar_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<(usize, bool)> {
    let end = match text.get(start..)? {
        [b'"', ..] => return string_end(simd, text, start + 1),
        [b'0'..=b'9', ..] => number_end(simd, text, start)?,
        [b'-', ..] => number_end(simd, text, start + 1)?,
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => start + 4,
        [b'f', b'a', b'l', b's', b'e', ..] => start + 5,
        _ => return None,
    };
    Some((end, false))
}

#[inline(always)]
fn string_end<S: Simd>(simd: S, text: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut has_escapes = false;
    loop {
        let bytes = window(simd, text, at)?;
        let quotes = bytes.simd_eq(b'"').to_bitmask() as u32;
        let others = (bytes.simd_eq(b'\\') | bytes.simd_le(0x1f)).to_bitmask() as u32;
        let is_ended_plainly = |quotes: u32, others: u32| quotes & others.wrapping_sub(1) & !others != 0;
        if is_ended_plainly(quotes, others) {
            return Some((at + quotes.trailing_zeros() as usize + 1, has_escapes));
        }
        has_escapes |= others != 0;
        // JSON inside a string is dense with escaped quotes, so those are passed all at once. Any other backslash is
        // among the others that remain, and stops the passing before the quote after it can be misjudged.
        let escaping = bytes.simd_eq(b'\\').to_bitmask() as u32 & quotes >> 1;
        let (quotes, others) = (quotes & !(escaping << 1), others & !escaping);
        if is_ended_plainly(quotes, others) {
            return Some((at + quotes.trailing_zeros() as usize + 1, has_escapes));
        }
        at += others.trailing_zeros() as usize;
        if others != 0 {
            at += match &text[at..] {
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
    }
}

#[inline(always)]
fn number_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<usize> {
    let mut end = digits_end(simd, text, start)?;
    if text[start] == b'0' && end > start + 1 {
        return None;
    }
    if text[end] == b'.' {
        end = digits_end(simd, text, end + 1)?;
    }
    if text[end] | 0x20 == b'e' {
        end = digits_end(simd, text, end + 1 + usize::from(matches!(text.get(end + 1)?, b'+' | b'-')))?;
    }
    Some(end)
}

/// The end of a run of digits that is shorter than a window and not empty.
#[inline(always)]
fn digits_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<usize> {
    let digits = (window(simd, text, start)? ^ b'0').simd_le(9).to_bitmask() as u32;
    let length = digits.trailing_ones() as usize;
    (1..WINDOW).contains(&length).then_some(start + length)
}

/// Where the valid object or array at `start` ends.
#[inline(never)]
pub fn container_end(text: &[u8], start: usize) -> Option<usize> {
    matches!(text.get(start)?, b'{' | b'[').then_some(())?;
    dispatch!(Level::new(), simd => value_end(simd, text, start))
}

#[inline(always)]
fn value_end<S: Simd>(simd: S, text: &[u8], mut at: usize) -> Option<usize> {
    // A bit for each open container, set for an object, under a leading one.
    let mut open = 1_u32;
    let past_spaces = |at: usize| at + text[at..].iter().take_while(|&&byte| byte == b' ').count();
    loop {
        if open > 1 && open & 1 == 1 {
            (*text.get(at)? == b'"').then_some(())?;
            at = string_end(simd, text, at + 1)?.0;
            (*text.get(at)? == b':').then_some(())?;
            at = past_spaces(at + 1);
        }
        match *text.get(at..at + 2)? {
            [b'{', b'}'] | [b'[', b']'] => at += 2,
            [first @ (b'{' | b'['), _] if open.ilog2() < MAX_DEPTH => {
                (open, at) = (open << 1 | u32::from(first == b'{'), past_spaces(at + 1));
                continue;
            }
            _ => at = scalar_end(simd, text, at)?.0,
        }
        while open > 1 && *text.get(at)? == if open & 1 == 1 { b'}' } else { b']' } {
            (open, at) = (open >> 1, at + 1);
        }
        if open == 1 {
            return Some(at);
        }
        (text[at] == b',').then_some(())?;
        at = past_spaces(at + 1);
    }
}
