//! Scales, with ticks at round values.

use super::text;

pub(super) struct Axis {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Without ticks.
    pub(super) fn linear(low: f64, high: f64) -> Self {
        Self { low, high: high.max(low + 1.0), is_logarithmic: false, ticks: Vec::new() }
    }

    /// From zero to a round number of at least `most`.
    pub(super) fn counts(most: f64) -> Self {
        let most = (most.ceil() as u64).max(1);
        let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let step = steps.into_iter().find(|&step| most.div_ceil(step) <= 5).unwrap_or(most);
        let ticks = (0..=most.div_ceil(step)).map(|tick| tick * step);
        let ticks = ticks.map(|tick| (tick as f64, text::count(tick))).collect();
        Self { ticks, ..Self::linear(0.0, most.next_multiple_of(step) as f64) }
    }

    /// The same for an amount that may be below 1.
    pub(super) fn amounts(most: f64) -> Self {
        let unit = if most > 0.0 { 10_f64.powf(most.log10().floor() - 1.0) } else { 1.0 };
        let Self { high, ticks, .. } = Self::counts(most / unit);
        let ticks = ticks.into_iter().map(|(tick, _)| (tick * unit, text::amount(tick * unit)));
        Self { low: 0.0, high: high * unit, is_logarithmic: false, ticks: ticks.collect() }
    }

    pub(super) fn time(start: u64, end: u64) -> Self {
        let seconds =
            [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
        let days = (0..30).map(|power| 86_400_000 << power);
        let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter();
        let mut steps = millis.chain(seconds.map(|step| step * 1000)).chain(days);
        let step = steps.find(|&step| (end - start) / step < 10).unwrap_or(u64::MAX);
        // Labels round to two units, so short steps late in a run are told from their first.
        let is_fine =
            text::time(end - end % step) == text::time((end - end % step).saturating_sub(step));
        let label = |tick: u64| match tick - start.next_multiple_of(step) {
            after @ 1.. if is_fine || step < 1000 && end > 60_000 => {
                format!("+{}", text::time(after))
            }
            _ => text::time(tick),
        };
        let ticks = (start.div_ceil(step)..=end / step).map(|tick| tick * step);
        let ticks = ticks.map(|tick| (tick as f64, label(tick))).collect();
        Self { ticks, ..Self::linear(start as f64, end as f64) }
    }

    /// The whole powers of ten that span the positive `values`.
    pub(super) fn logarithmic(
        values: impl Iterator<Item = f64> + Clone,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let powers = values.filter(|&value| value > 0.0).map(f64::log10);
        let low = powers.clone().reduce(f64::min).unwrap_or(0.0).floor() as i32;
        let high = (powers.reduce(f64::max).unwrap_or(0.0).ceil() as i32).max(low + 1);
        let ticks =
            (low..=high).step_by(((high - low) as usize).div_ceil(6)).map(|it| 10_f64.powi(it));
        let between = (low..high)
            .filter(|_| high - low <= 2)
            .flat_map(|it| [2.0, 5.0].map(|digit| digit * 10_f64.powi(it)));
        let ticks = ticks.chain(between).map(|tick| (tick, label(tick))).collect();
        Self { low: low.into(), high: high.into(), is_logarithmic: true, ticks }
    }

    /// One label at each of 0, 1, 2 and so on.
    pub(super) fn categories(labels: &[&str]) -> Self {
        let ticks =
            (0..).zip(labels).map(|(at, label)| (f64::from(at), label.to_string())).collect();
        Self { ticks, ..Self::linear(-0.3, labels.len() as f64 - 0.7) }
    }

    /// How far along `value` lies, from 0 to 1.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.max(f64::MIN_POSITIVE).log10() } else { value };
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}
