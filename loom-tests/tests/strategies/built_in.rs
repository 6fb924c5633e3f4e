//! The built-in strategies pass the checks that users' strategies get.

use slotwheel::cluster::{self, BestFit, Unstranded};
use slotwheel::placement::{DefaultPlacement, Spread};
use slotwheel_loom::{PlacementCheck, WorkerChoiceCheck, check_worker_choice};

#[test]
fn the_default_placement() {
    PlacementCheck::new(DefaultPlacement::default).strict().run();
}

#[test]
fn spread() {
    PlacementCheck::new(Spread::new).preemptions(2).strict().run();
}

#[test]
fn worker_choices() {
    check_worker_choice(BestFit::new);
    check_worker_choice(cluster::Spread::new);
    WorkerChoiceCheck::new(Unstranded::new).seeds(30).run();
}
