//! The kit as its users meet it: strategies with one planted race, their repairs, and correct ones.
//!
//! They use only the public API, the default bound, and the invariants that say what they record.

mod built_in;
mod choices;
mod counters;
mod labels;
mod reports;
mod sets;
mod styles;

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
