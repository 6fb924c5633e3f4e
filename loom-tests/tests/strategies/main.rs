//! The kit as its users meet it: strategies with one planted race, their repairs, and correct ones.
//!
//! They use only the public API, and the invariants that say what they record.

mod built_in;
mod choices;
mod counters;
mod labels;
mod reports;
mod sets;
mod styles;

use slotwheel::placement::Placement;
use slotwheel_loom::PlacementCheck;

/// A plain `cargo test` is quick. CI has the sizes that users get by default.
fn quick_or_thorough<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("SLOTWHEEL_THOROUGH").is_some() { thorough } else { quick }
}

fn new_check<P: Placement>(make: impl Fn() -> P + Send + Sync + 'static) -> PlacementCheck<P> {
    PlacementCheck::new(make).preemptions(quick_or_thorough(2, 3))
}

/// For each `check::<RACY>()`, a test that it fails with that message, and one that its repair passes.
macro_rules! verdicts {
    ($($check:ident: $message:literal,)*) => {$(
        mod $check {
            #[test]
            #[should_panic(expected = $message)]
            fn is_caught() {
                super::$check::<true>();
            }

            #[test]
            fn passes_once_repaired() {
                super::$check::<false>();
            }
        }
    )*};
}
use verdicts;
