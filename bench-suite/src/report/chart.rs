//! A pair of axes in SVG, and the marks that all charts share.

use std::fmt::Write;

use maud::{Markup, html};

use super::axis::Axis;

/// As many as `style.css` has classes `c0`, `c1` and so on.
pub(super) const COLOURS: usize = 10;

const TOP: f64 = 10.0;
const RIGHT: f64 = 28.0;
const BOTTOM: f64 = 26.0;

pub(super) struct Chart {
    pub(super) x: Axis,
    pub(super) y: Axis,
    /// The room for the labels of `y`.
    pub(super) left: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Chart {
    pub(super) fn x(&self, value: f64) -> f64 {
        tenths(self.left + self.x.fraction(value) * (self.width - self.left - RIGHT))
    }

    pub(super) fn y(&self, value: f64) -> f64 {
        tenths(TOP + (1.0 - self.y.fraction(value)) * (self.height - TOP - BOTTOM))
    }

    pub(super) fn draw(&self, description: &str, marks: &Markup) -> Markup {
        let (right, bottom) = (self.width - RIGHT, self.height - BOTTOM);
        html! {
            svg viewBox={ "0 0 " (self.width) " " (self.height) }
                role="img" aria-label=(description) {
                @for (value, label) in &self.x.ticks {
                    path.grid d={ "M" (self.x(*value)) " " (TOP) "V" (bottom) } {}
                    text x=(self.x(*value)) y=(bottom + 18.0) text-anchor="middle" { (label) }
                }
                @for (value, label) in &self.y.ticks {
                    path.grid d={ "M" (self.left) " " (self.y(*value)) "H" (right) } {}
                    text x=(self.left - 8.0) y=(tenths(self.y(*value) + 4.0)) text-anchor="end" {
                        (label)
                    }
                }
                (marks)
            }
        }
    }

    /// Straight lines through `points`.
    pub(super) fn line(&self, points: &[(f64, f64)]) -> String {
        let points = points.iter().map(|&(x, y)| format!("{} {}", self.x(x), self.y(y)));
        format!("M{}", Vec::from_iter(points).join("L"))
    }

    /// The area under `steps`, each of which holds until the next, and the last until `end`.
    pub(super) fn area(&self, steps: impl IntoIterator<Item = (f64, f64)>, end: f64) -> String {
        let floor = self.y(0.0);
        let (mut path, mut level) = (format!("M{} {floor}", self.left), floor);
        for (x, y) in steps.into_iter().map(|(x, y)| (self.x(x), self.y(y))) {
            if y != level {
                level = y;
                let _ = write!(path, "H{x}V{y}");
            }
        }
        format!("{path}H{}V{floor}Z", self.x(end))
    }
}

pub(super) fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

pub(super) fn colour(number: usize) -> String {
    format!("c{}", number % COLOURS)
}

/// Labels, each with the class of its mark.
pub(super) fn legend(
    entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Markup {
    html! {
        ul.legend {
            @for (class, label) in entries {
                li { i class=(class.as_ref()) {} (label.as_ref()) }
            }
        }
    }
}
