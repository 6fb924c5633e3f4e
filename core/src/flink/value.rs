//! Durations and memory sizes, spelled as Flink spells them.

use std::time::Duration;

/// Why a text is not a duration or a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// The text has none of the forms of a duration.
    #[error(
        "expected a whole number and one of the units d, h, min, s, ms (the default), µs and ns, \
         or an ISO-8601 duration such as PT1.5S"
    )]
    NotADuration,
    /// The text has none of the forms of a size.
    #[error("expected a whole number and one of the units b (the default), kb, mb, gb and tb")]
    NotASize,
    /// The seconds or the bytes do not fit an `i64`.
    #[error("expected at most {} seconds or bytes", i64::MAX)]
    TooLarge,
}

const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

const NANOS_PER_UNIT: [(&[&str], i128); 7] = [
    (&["d", "day", "days"], DAY),
    (&["h", "hour", "hours"], HOUR),
    (&["m", "min", "minute", "minutes"], MINUTE),
    (&["s", "sec", "secs", "second", "seconds"], SECOND),
    (&["", "ms", "milli", "millis", "millisecond", "milliseconds"], 1_000_000),
    (&["\u{b5}s", "micro", "micros", "microsecond", "microseconds"], 1000),
    (&["ns", "nano", "nanos", "nanosecond", "nanoseconds"], 1),
];

const BYTES_PER_UNIT: [(&[&str], i128); 5] = [
    (&["", "b", "bytes"], 1),
    (&["k", "kb", "kibibytes"], 1 << 10),
    (&["m", "mb", "mebibytes"], 1 << 20),
    (&["g", "gb", "gibibytes"], 1 << 30),
    (&["t", "tb", "tebibytes"], 1 << 40),
];

/// Reads a duration: a whole number and a unit in any letter case, or ISO-8601.
///
/// ```
/// use slotwheel::flink::parse_duration;
/// use std::time::Duration;
///
/// assert_eq!(parse_duration("2 min"), Ok(Duration::from_secs(120)));
/// assert_eq!(parse_duration("1500"), parse_duration("PT1.5S"));
/// assert!(parse_duration("1.5 s").is_err());
/// ```
///
/// # Errors
/// If the text has another form, is negative, or its seconds do not fit an `i64`.
pub fn parse_duration(text: &str) -> Result<Duration, ValueError> {
    let text = text.trim();
    let nanos = if text.starts_with(|first: char| first.is_ascii_digit()) {
        scaled(text, &NANOS_PER_UNIT)
    } else {
        iso_nanos(&text.to_ascii_uppercase())
    };
    let nanos = nanos.filter(|&nanos| nanos >= 0).ok_or(ValueError::NotADuration)?;
    Ok(Duration::new(within_i64(nanos / SECOND)?, (nanos % SECOND) as u32))
}

/// Reads a number of bytes: a whole number and a unit in any letter case, in powers of 1024.
///
/// ```
/// assert_eq!(slotwheel::flink::parse_size("16 mb"), Ok(16 << 20));
/// ```
///
/// # Errors
/// If the text has another form, or the bytes do not fit an `i64`.
pub fn parse_size(text: &str) -> Result<u64, ValueError> {
    within_i64(scaled(text.trim(), &BYTES_PER_UNIT).ok_or(ValueError::NotASize)?)
}

fn within_i64(amount: i128) -> Result<u64, ValueError> {
    i64::try_from(amount).map(i64::unsigned_abs).map_err(|_| ValueError::TooLarge)
}

/// A number times its unit. Overflow saturates, which is far beyond what the callers accept.
fn scaled(text: &str, units: &[(&[&str], i128)]) -> Option<i128> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = digits(&text[..text.len() - unit.len()])?;
    let is_unit = |name: &&str| name.eq_ignore_ascii_case(unit.trim_start());
    let (_, factor) = units.iter().find(|(names, _)| names.iter().any(is_unit))?;
    Some(number.saturating_mul(*factor))
}

fn digits(text: &str) -> Option<i128> {
    let well_formed = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    well_formed.then(|| text.parse().unwrap_or(i128::MAX))
}

fn split_sign(text: &str) -> (i128, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// `PnDTnHnMn.nS`, in upper case. The whole and each part may have a sign.
fn iso_nanos(text: &str) -> Option<i128> {
    let (sign, text) = split_sign(text);
    let parts =
        text.strip_prefix('P').filter(|parts| !parts.is_empty() && !parts.ends_with('T'))?;
    let (date, time) = parts.split_once('T').unwrap_or((parts, ""));
    let days = iso_parts(date, &[('D', DAY)])?;
    Some(sign * (days + iso_parts(time, &[('H', HOUR), ('M', MINUTE), ('S', SECOND)])?))
}

fn iso_parts(mut text: &str, units: &[(char, i128)]) -> Option<i128> {
    let mut total = 0;
    for &(letter, nanos) in units {
        let Some((number, rest)) = text.split_once(letter) else { continue };
        let (sign, number) = split_sign(number);
        let (whole, fraction) = match number.split_once(['.', ',']) {
            Some((whole, fraction)) if nanos == SECOND && fraction.len() <= 9 => (whole, fraction),
            _ => (number, ""),
        };
        let whole = i64::try_from(digits(whole)?).ok()?;
        total += sign * (i128::from(whole) * nanos + digits(&format!("{fraction:0<9}"))?);
        text = rest;
    }
    text.is_empty().then_some(total)
}
