//! The built-in strategies pass the checks that users' strategies get.

use slotwheel::cluster::{self, BestFit, Unstranded};
use slotwheel::placement::{DefaultPlacement, Spread};
use slotwheel_loom::{PlacementCheck, WorkerChoiceCheck};

use crate::{new_check, quick_or_thorough};

#[test]
fn the_default_placement() {
    new_check(DefaultPlacement::default).strict().run();
}

#[test]
fn spread() {
    PlacementCheck::new(Spread::new).preemptions(2).strict().run();
}

#[test]
fn worker_choices() {
    WorkerChoiceCheck::new(BestFit::new).seeds(quick_or_thorough(10, 100)).run();
    WorkerChoiceCheck::new(cluster::Spread::new).seeds(quick_or_thorough(10, 100)).run();
    WorkerChoiceCheck::new(Unstranded::new).seeds(quick_or_thorough(3, 30)).run();
}
