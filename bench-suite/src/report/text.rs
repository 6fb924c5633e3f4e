//! Numbers and other people's names, as text to be read.

use indicatif::HumanCount;
use serde::Serialize;

/// Whether `character` could steer a terminal, or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) { safe += &escape(character) } else { safe.push(character) }
    }
    safe
}

pub(crate) fn printable(text: &str) -> String {
    escaped(text, |character| character.escape_default().collect())
}

/// Loses the middle of a long text, since both its subject and its cause tend to be at the ends.
fn shortened(text: &str, most: usize) -> String {
    let (head, tail) = (most * 2 / 3, most / 3);
    let mut ends = text.char_indices().map(|(at, _)| at);
    match (ends.nth(head), ends.nth_back(tail)) {
        (Some(from), Some(to)) => printable(&format!("{}…{}", &text[..from], &text[to..])),
        _ => printable(text),
    }
}

pub(crate) fn name(text: &str) -> String {
    shortened(text, 72)
}

pub(crate) fn line(text: &str) -> String {
    shortened(text, 600)
}

/// JSON itself lets most unsafe characters stand as they are.
pub(crate) fn json(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(escaped(&serde_json::to_string(value)?, |character| format!("\\u{:04x}", character as u32)))
}

pub(crate) fn count(count: u64) -> String {
    HumanCount(count).to_string()
}

/// To three digits, or whole if it has more.
pub(crate) fn amount(amount: f64) -> String {
    if amount >= 100.0 || amount <= 0.0 {
        return count(amount.round() as u64);
    }
    let decimals = (2.0 - amount.log10().floor()) as usize;
    format!("{amount:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn time(millis: u64) -> String {
    let two_parts = |unit: u64, (large, small): (&str, &str), per_large: u64| {
        let total = millis.saturating_add(unit / 2) / unit;
        match total % per_large {
            0 => format!("{} {large}", total / per_large),
            rest => format!("{} {large} {rest} {small}", total / per_large),
        }
    };
    match millis {
        0 => "0 s".into(),
        1..1000 => format!("{millis} ms"),
        1000..59_995 => format!("{} s", ((millis + 5) / 10) as f64 / 100.0),
        59_995..3_600_000 => two_parts(1000, ("min", "s"), 60),
        3_600_000..86_400_000 => two_parts(60_000, ("h", "min"), 60),
        _ => two_parts(3_600_000, ("d", "h"), 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_into_the_next_unit() {
        let times = [999, 1504, 59_999, 90_400, 3_599_999, 5_400_000].map(time);
        assert_eq!(times, ["999 ms", "1.5 s", "1 min", "1 min 30 s", "60 min", "1 h 30 min"]);
    }

    #[test]
    fn amounts_have_three_digits() {
        let amounts = [0.0, 0.004_444, 1.0, 10.0, 12.345, 99.99, 1234.5].map(amount);
        assert_eq!(amounts, ["0", "0.00444", "1", "10", "12.3", "100", "1,235"]);
    }

    #[test]
    fn long_text_keeps_its_ends() {
        assert_eq!(shortened("añb\u{1b}", 6), "añb\\u{1b}");
        assert_eq!(shortened("äbcdefghijklmnö", 6), "äbcd…mnö");
    }
}
