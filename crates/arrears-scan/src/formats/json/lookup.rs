//! Follows paths into one JSON record with the sonic-rs parser, which is the judge of what is valid.

use std::borrow::Cow;
use std::ops::Range;

use super::frame;
use crate::field::{self, Match};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Invalid {
    Syntax,
    TooDeep,
}

/// Where a path led.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found<'p> {
    /// The value as it is written, with any quotes.
    pub span: Range<usize>,
    pub has_escapes: bool,
    /// The part of the path that would go on inside a string.
    pub rest: &'p str,
}

/// Fills `found` for each path, and `entered` with the start of each container on the way. Returns whether every step
/// went by a key that had no rival, and every path ended on a scalar or on nothing: only then does a value's place in
/// the record alone say whether it is wanted.
pub fn follow<'p>(
    text: &str,
    record: Range<usize>,
    paths: impl Iterator<Item = &'p str>,
    found: &mut Vec<Option<Found<'p>>>,
    entered: &mut Vec<usize>,
) -> Result<bool, Invalid> {
    let bytes = text.as_bytes();
    check_depth(&bytes[record.clone()])?;
    found.clear();
    entered.clear();
    found.extend(paths.map(|rest| Some(Found { span: record.clone(), has_escapes: false, rest })));
    let is_container = |at: &Found<'_>| matches!(bytes[at.span.start], b'{' | b'[');
    let (mut container, mut is_plain) = (record.clone(), true);
    if !bytes[record].starts_with(b"{") {
        return Err(Invalid::Syntax);
    }
    loop {
        entered.push(container.start);
        is_plain &= step_into(text, container.clone(), found)? && bytes[container.start] == b'{';
        match found.iter().flatten().find(|at| !at.rest.is_empty() && is_container(at)) {
            Some(next) => container = next.span.clone(),
            None => return Ok(is_plain && !found.iter().flatten().any(is_container)),
        }
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. Digits of the same length leave every value where it is.
pub fn follow_past_nans<'p>(
    text: &str,
    record: Range<usize>,
    paths: impl Iterator<Item = &'p str>,
    found: &mut Vec<Option<Found<'p>>>,
) -> Result<(), Invalid> {
    let mended = text[record.clone()].replace("NaN", "111").replace("Infinity", "11111111");
    follow(&mended, 0..mended.len(), paths, found, &mut Vec::new())?;
    found.iter_mut().flatten().for_each(|at| at.span = record.start + at.span.start..record.start + at.span.end);
    Ok(())
}

/// Moves the paths that stand at `container` one step on. Returns whether no two keys answered to the same one.
fn step_into<'p>(text: &str, container: Range<usize>, found: &mut [Option<Found<'p>>]) -> Result<bool, Invalid> {
    let mut going: Vec<(usize, &'p str, Option<Match<'p>>)> = Vec::with_capacity(found.len());
    for (index, at) in found.iter_mut().enumerate() {
        going.extend(at.take_if(|at| at.span == container && !at.rest.is_empty()).map(|at| (index, at.rest, None)));
    }
    let mut is_unrivalled = true;
    each_entry(text, container, |key, span| {
        for (index, path, best) in &mut going {
            let Some(candidate) = field::matches(path, key) else { continue };
            is_unrivalled &= best.is_none();
            if best.is_none_or(|best| candidate <= best) {
                *best = Some(candidate);
                found[*index] = Some(Found {
                    span: span.clone(),
                    has_escapes: text[span.clone()].contains('\\'),
                    rest: candidate.rest,
                });
            }
        }
    })?;
    Ok(is_unrivalled)
}

/// Visits an object's entries, or an array's elements under their numbers.
fn each_entry(text: &str, container: Range<usize>, mut visit: impl FnMut(&str, Range<usize>)) -> Result<(), Invalid> {
    let (json, mut end) = (&text[container.clone()], container.start + 1);
    let mut take = |key: &str, value: sonic_rs::LazyValue<'_>| {
        let Cow::Borrowed(raw) = value.as_raw_cow() else { return Err(Invalid::Syntax) };
        let start = raw.as_ptr().addr() - text.as_ptr().addr();
        end = start + raw.len();
        visit(key, start..start + raw.trim_ascii_end().len());
        Ok(())
    };
    if json.starts_with('{') {
        sonic_rs::to_object_iter(json)
            .try_for_each(|entry| entry.map_err(|_| Invalid::Syntax).and_then(|(key, value)| take(&key, value)))?;
    } else {
        let mut elements = sonic_rs::to_array_iter(json).enumerate();
        elements.try_for_each(|(index, value)| take(&index.to_string(), value.map_err(|_| Invalid::Syntax)?))?;
    }
    // The parser stops at the closing bracket, and would not notice a second record on the same line.
    if text[end..container.end].trim_ascii().len() == 1 { Ok(()) } else { Err(Invalid::Syntax) }
}

fn check_depth(record: &[u8]) -> Result<(), Invalid> {
    let could_be_deep =
        record.len() > limits::NESTING && record.iter().filter(|&&byte| byte | 0x20 == b'{').count() > limits::NESTING;
    if could_be_deep && frame::depth(record) > limits::NESTING { Err(Invalid::TooDeep) } else { Ok(()) }
}

/// The dotted paths to an object's values, or none if it is not a valid object.
pub fn leaves(record: &str) -> Vec<String> {
    fn descend(
        text: &str,
        object: Range<usize>,
        prefix: &str,
        paths: &mut Vec<String>,
        room: &mut usize,
    ) -> Result<(), Invalid> {
        each_entry(text, object, |key, span| {
            *room = room.saturating_sub(size_of::<String>() + prefix.len() + key.len());
            match text.as_bytes()[span.start] {
                _ if *room == 0 => {}
                // The whole record has been found valid by now, or is about to be thrown away.
                b'{' => drop(descend(text, span, &format!("{prefix}{key}."), paths, room)),
                _ => paths.push(format!("{prefix}{key}")),
            }
        })
    }
    let mut room = crate::limits::NAMES_BYTES;
    let (record, mut paths) = (record.trim_ascii(), Vec::new());
    let is_valid = record.starts_with('{')
        && check_depth(record.as_bytes())
            .and_then(|()| descend(record, 0..record.len(), "", &mut paths, &mut room))
            .is_ok();
    if is_valid { paths } else { Vec::new() }
}
