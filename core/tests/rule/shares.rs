//! The shares that are announced.

use crate::model::{self, ANY, PROFILES, UNKNOWN};
use crate::site::Site;
use crate::size::quick_or_thorough;

/// Makes random changes, after each of which the shares must be the model's. The slots are of the
/// profiles in `supply`, and only the requirements in `with_minimum` get a minimum.
fn follow_the_model(supply: &[usize], with_minimum: &[usize]) {
    for seed in 0..quick_or_thorough(20, 60) {
        let mut site = Site::new(seed);
        for step in 0..40 {
            for _ in 0..site.rng.usize(1..4) {
                change_something(&mut site, supply, with_minimum);
            }
            site.settle();
            let told = Vec::from_iter(site.members.iter().map(|member| member.share));
            let (slots, parties) = (site.slots, site.parties());
            let expected = model::shares(&slots, &parties);
            assert_eq!(told, expected, "seed {seed}, step {step}: {slots:?} for {parties:?}");
        }
    }
}

fn change_something(site: &mut Site, supply: &[usize], with_minimum: &[usize]) {
    let member = site.rng.choice(0..site.members.len());
    match (site.rng.u8(..10), member) {
        (0..2, _) => {
            let (own, slots) = (*site.rng.choice(supply).unwrap(), site.rng.usize(1..8));
            site.add_worker(own, slots);
        }
        (2, _) => site.remove_some_worker(),
        (3, Some(member)) => drop(site.members.remove(member)),
        (4, _) | (_, None) => _ = site.join(),
        (_, Some(member)) => {
            let (profile, desired) = (site.rng.usize(..PROFILES), site.rng.usize(..14));
            let has_minimum = with_minimum.contains(&profile) && site.rng.bool();
            let sufficient = if has_minimum { site.rng.usize(..=desired) } else { 0 };
            site.declare(member, profile, sufficient, desired);
        }
    }
}

#[test]
fn with_slots_of_concrete_profiles() {
    follow_the_model(&[2, 3, 4], &[UNKNOWN, ANY, 2, 3, 4]);
}

#[test]
fn with_any_slots() {
    follow_the_model(&[ANY], &[UNKNOWN, ANY, 2, 3, 4]);
}

/// With both kinds of slot, a minimum that has been set aside keeps its "any" slots against an
/// older client's for another profile. The model has no memory, so only one profile has minimums
/// here.
#[test]
fn with_both_kinds_of_slot() {
    follow_the_model(&[ANY, 2, 3], &[UNKNOWN, 2]);
}

/// Whoever is admitted, it is never too many, and nobody is left out who would fit.
#[test]
fn minimums_that_count_on_the_same_any_slots_are_set_aside_as_far_as_they_fit() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        for step in 0..40 {
            change_something(&mut site, &[ANY, 2, 3], &[UNKNOWN, ANY, 2, 3, 4]);
            site.settle();
            // Those who were given their minimum hold it, as far as the model is concerned.
            let mut parties = site.parties();
            for (party, member) in parties.iter_mut().zip(&site.members) {
                if (0..PROFILES).all(|p| member.share[p] >= party.sufficient[p]) {
                    party.held = party.sufficient;
                }
            }
            let told = Vec::from_iter(site.members.iter().map(|member| member.share));
            assert_eq!(told, model::shares(&site.slots, &parties), "seed {seed}, step {step}");
        }
    }
}
