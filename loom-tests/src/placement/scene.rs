//! The workers and hints that a race is run with.

use slotwheel::Registration;
use slotwheel::placement::Hint;

use super::races::{Call, Race, Slots};

/// Each pair has the first thread's, and then the second's.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Scene {
    pub(super) workers: [Registration; 2],
    pub(super) hints: [Hint; 2],
    /// Whether each hint also names its thread's slot and worker.
    pub(super) is_aimed: bool,
}

/// What the user has supplied.
#[derive(Debug, Default)]
pub(super) struct Supplied {
    pub(super) workers: Vec<Registration>,
    pub(super) hints: Vec<Hint>,
}

impl Supplied {
    /// The scenes that differ in something that `race` uses.
    pub(super) fn scenes(&self, race: Race) -> Vec<Scene> {
        let mut scenes = Vec::new();
        for mut scene in self.all_scenes() {
            if race.slots != Slots::TwoWorkers && race.calls[1] != Call::ReplaceWorker {
                scene.workers[1] = scene.workers[0].clone();
            }
            for (hint, call) in scene.hints.iter_mut().zip(race.calls) {
                if !call.acquires() {
                    *hint = Hint::new();
                }
            }
            scene.is_aimed &= race.calls.iter().any(|call| call.acquires());
            if !scenes.contains(&scene) {
                scenes.push(scene);
            }
        }
        scenes
    }

    fn all_scenes(&self) -> Vec<Scene> {
        let worker = |number: u64| {
            Registration::new()
                .machine(format!("machine-{number}"))
                .label("rack", number.to_string())
        };
        let hint = |number| Hint::new().with_tag(number);
        if self.workers.is_empty() && self.hints.is_empty() {
            // Two are enough to have workers apart and together, and hints that are empty and full.
            let scene = |workers: [u64; 2], is_aimed| Scene {
                workers: workers.map(worker),
                hints: [workers[0]; 2].map(hint),
                is_aimed,
            };
            return vec![scene([0, 1], false), scene([1, 1], true)];
        }
        let mut scenes = Vec::new();
        for workers in pairs(&self.workers, [0, 1].map(worker)) {
            for hints in pairs(&self.hints, [0, 1].map(hint)) {
                let scene =
                    |is_aimed| Scene { workers: workers.clone(), hints: hints.clone(), is_aimed };
                scenes.extend([false, true].map(scene));
            }
        }
        scenes
    }
}

/// Each with each, and with itself.
fn pairs<T: Clone>(supplied: &[T], default: [T; 2]) -> Vec<[T; 2]> {
    let all = if supplied.is_empty() { &default } else { supplied };
    all.iter().flat_map(|first| all.iter().map(|second| [first.clone(), second.clone()])).collect()
}
