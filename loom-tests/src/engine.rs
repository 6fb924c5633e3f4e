//! The kernel's controls for loom.
//!
//! A build without loom only starts the one with it, so there they just have to compile.

use std::fmt::Display;

#[cfg(slotwheel_loom)]
pub(crate) use slotwheel::sync::control;

/// Adds a line to the steps that a failed model prints.
pub fn note(line: impl Display) {
    control::note(line.to_string());
}

#[cfg(not(slotwheel_loom))]
pub(crate) mod control {
    use std::sync::Arc;

    fn outside_a_model() -> ! {
        panic!("this can only be called inside a `slotwheel_loom::Model`")
    }

    pub(crate) fn explore(_: usize, _: Arc<dyn Fn() + Send + Sync>) -> usize {
        outside_a_model()
    }

    pub(crate) fn race(_: Vec<Box<dyn FnOnce() + '_>>) {
        outside_a_model()
    }

    pub(crate) fn freeze(_: usize, _: impl FnOnce(), _: impl FnOnce()) -> bool {
        outside_a_model()
    }

    pub(crate) fn note(_: String) {}

    pub(crate) fn fold_kernel() {}

    pub(crate) fn hook<R>(call: impl FnOnce() -> R) -> (R, (usize, usize)) {
        (call(), (0, 0))
    }

    pub(crate) fn is_racing() -> bool {
        false
    }

    pub(crate) fn steps(_: Option<&str>) -> Option<Vec<String>> {
        None
    }

    #[derive(Debug, Default)]
    pub(crate) struct Unshared {}

    impl Unshared {
        pub(crate) fn write(&self) {
            outside_a_model()
        }
    }
}
