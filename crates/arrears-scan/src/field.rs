//! Finding a field by the name that the user typed: literally, then ignoring case and outer spaces, then as a path.

use std::cmp::Reverse;

use arrears_core::words::{count, excerpt};

const MAX_LISTED: usize = 60;

/// How well a key answers to a name. Less is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Match<'n> {
    /// The length of the path that is left to follow inside the key's value.
    left: usize,
    is_loose: bool,
    pub rest: &'n str,
}

/// Whether `key` is `name`, or the first steps of it.
#[inline(always)]
pub fn matches<'n>(name: &'n str, key: &str) -> Option<Match<'n>> {
    // Most keys differ from the name in their first letter.
    if let ([a @ 0x21..0x80, ..], [b @ 0x21..0x80, ..]) = (name.as_bytes(), key.as_bytes())
        && !a.eq_ignore_ascii_case(b)
    {
        return None;
    }
    matches_past_first_letter(name, key)
}

fn matches_past_first_letter<'n>(name: &'n str, key: &str) -> Option<Match<'n>> {
    let found = |head: &str, rest: &'n str| Some(Match { left: rest.len(), is_loose: head != key, rest });
    if name.is_ascii() && key.is_ascii() {
        let (name_start, key) = (name.trim_ascii_start(), key.trim_ascii());
        let (head, tail) = name_start.split_at_checked(key.len())?;
        return match tail.trim_ascii().as_bytes() {
            _ if !head.eq_ignore_ascii_case(key) => None,
            [] => found(name, ""),
            [b'.', _, ..] => found(head, &tail.trim_ascii()[1..]),
            _ => None,
        };
    }
    let key_folded = key.trim().to_lowercase();
    let splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    splits
        .chain([(name, "")])
        .find(|(head, _)| head.trim().to_lowercase() == key_folded)
        .and_then(|(head, rest)| found(head, rest))
}

/// Whether `key` is the whole of `name`.
pub fn matches_whole<'n>(name: &'n str, key: &[u8]) -> Option<Match<'n>> {
    matches(name, str::from_utf8(key).ok()?).filter(|found| found.rest.is_empty())
}

/// The column that best answers to `name`, and the path that is left to follow inside it.
pub fn locate<'n>(name: &'n str, columns: &[String]) -> Result<Option<(usize, &'n str)>, String> {
    let mut candidates: Vec<_> =
        (columns.iter().enumerate()).filter_map(|(index, column)| Some((matches(name, column)?, index))).collect();
    candidates.sort_by_key(|&(found, index)| Reverse((found, index)));
    let Some((best, index)) = candidates.pop() else { return Ok(None) };
    match candidates.pop() {
        Some((second, other)) if second == best => Err(format!(
            "`{}` could be column {} (`{}`) or column {} (`{}`). Rename one, or type the name exactly",
            excerpt(name),
            index + 1,
            excerpt(&columns[index]),
            other + 1,
            excerpt(&columns[other]),
        )),
        _ => Ok(Some((index, best.rest))),
    }
}

/// The message for a field that no record has.
pub fn unknown(flag: &str, name: &str, fields: &[String]) -> String {
    format!("there is no field `{}` for {flag}. {}", excerpt(name), listing(fields))
}

/// A sentence that lists the fields.
pub fn listing(fields: &[String]) -> String {
    let named = fields.iter().filter(|field| !field.is_empty());
    let listed: Vec<_> = named.clone().take(MAX_LISTED).map(|field| excerpt(field)).collect();
    match named.count() - listed.len() {
        _ if listed.is_empty() => "No fields were found".to_owned(),
        0 => format!("The fields are: {}", listed.join(", ")),
        more => format!("The fields are: {}, and {} more", listed.join(", "), count(more as u64)),
    }
}
