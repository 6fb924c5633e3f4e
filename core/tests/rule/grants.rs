//! The order of grants, and where it leads.

use crate::model::{self, ANY, PROFILES, UNKNOWN, fits};
use crate::site::Site;
use crate::size::quick_or_thorough;

/// A few clients that each have work without end for one profile, and keep their demand at what
/// they have declared. Gives each one's profile.
fn crowd(site: &mut Site, supply: &[usize]) -> Vec<usize> {
    for &own in supply {
        let slots = site.rng.usize(1..9);
        site.add_worker(own, slots);
    }
    let join = |_| {
        let member = site.join();
        let (profile, desired) = (site.rng.usize(..PROFILES), site.rng.usize(1..14));
        let sufficient = site.rng.usize(..=desired.min(3));
        site.declare(member, profile, sufficient, desired);
        site.settle();
        (0..desired).for_each(|_| site.request(member, profile, 1));
        site.settle();
        profile
    };
    (0..6).map(join).collect()
}

/// Ends a random task, whose client asks for another. Gives who was granted what that freed.
fn end_a_task(site: &mut Site) -> Option<Vec<usize>> {
    let (member, grant) = site.some_grant()?;
    let (profile, slots) = site.release(member, grant);
    site.request(member, profile, slots);
    Some(site.settle_at_once())
}

#[test]
fn each_slot_goes_to_the_client_that_the_rule_names() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        let own = [ANY, 2][seed as usize % 2];
        let profiles = crowd(&mut site, &[own]);
        // They came one by one, so those that hold slots were served in order of age.
        let was_served =
            |number: usize| (!site.members[number].grants.is_empty()).then_some(number);
        let mut served_at = Vec::from_iter((0..profiles.len()).map(was_served));
        for step in profiles.len()..60 {
            let Some((member, grant)) = site.some_grant() else { break };
            site.release(member, grant);
            site.request(member, profiles[member], 1);

            let (_, admitted) = model::minimums(&site.slots, &site.parties());
            let rank = |&number: &usize| {
                let (party, profile) = (&site.members[number].party, profiles[number]);
                match admitted[number] && party.held[profile] < party.sufficient[profile] {
                    true => (None, None, number),
                    false => (
                        Some(model::level(party.held[profile], party.weight)),
                        served_at[number],
                        number,
                    ),
                }
            };
            let waits =
                |&n: &usize| site.members[n].waiting[profiles[n]] > 0 && fits(own, profiles[n]);
            let expected = (0..profiles.len()).filter(waits).min_by_key(rank).unwrap();
            assert_eq!(
                site.settle_at_once(),
                [expected],
                "seed {seed}, step {step}: {:?}",
                site.parties()
            );
            served_at[expected] = Some(step);
        }
    }
}

fn has_reached_shares(site: &Site) -> bool {
    site.members.iter().all(|member| member.party.held == member.share)
}

fn assert_has_reached_shares(site: &Site, seed: u64) {
    let (parties, shares) = (site.parties(), Vec::from_iter(site.members.iter().map(|m| m.share)));
    assert!(has_reached_shares(site), "seed {seed}: {shares:?} for {parties:?}");
    assert_eq!(shares, model::shares(&site.slots, &parties), "seed {seed}");
}

#[test]
fn holdings_reach_the_announced_shares_as_tasks_end_one_by_one() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        crowd(&mut site, &[[ANY, 2][seed as usize % 2]]);
        for _ in 0..1000 {
            if has_reached_shares(&site) {
                break;
            }
            end_a_task(&mut site);
        }
        for _ in 0..10 {
            assert_has_reached_shares(&site, seed);
            end_a_task(&mut site);
        }
    }
}

/// Where slots differ, two clients may have to swap theirs, so their tasks must end together.
#[test]
fn holdings_of_slots_of_several_profiles_reach_them_once_all_tasks_have_ended() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        crowd(&mut site, &[ANY, 2, 3, 4][seed as usize % 2..]);
        while let Some((member, grant)) = site.some_grant() {
            let (profile, slots) = site.release(member, grant);
            site.request(member, profile, slots);
        }
        site.settle_at_once();
        assert_has_reached_shares(&site, seed);
    }
}

#[test]
fn clients_that_ask_for_their_shares_get_them() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        for own in ANY..PROFILES {
            let slots = site.rng.usize(1..7);
            site.add_worker(own, slots);
        }
        for _ in 0..4 {
            let member = site.join();
            for _ in 0..2 {
                let (profile, desired) = (site.rng.usize(..PROFILES), site.rng.usize(1..12));
                site.declare(member, profile, 1, desired);
            }
        }
        site.settle();
        for (member, profile) in (0..4).flat_map(|m| (0..PROFILES).rev().map(move |p| (m, p))) {
            let share = site.members[member].share[profile];
            (share > 0).then(|| site.request(member, profile, share));
        }
        site.settle_at_once();
        assert!(
            site.members.iter().all(|m| m.party.held == m.share),
            "seed {seed}: {:?}",
            site.parties()
        );
    }
}

#[test]
fn nobody_who_could_be_served_waits_for_ever() {
    for seed in 0..quick_or_thorough(30, 100) {
        let mut site = Site::new(seed);
        for own in [ANY, 2, 3] {
            let slots = site.rng.usize(1..4);
            site.add_worker(own, slots);
        }
        // More clients than slots, with requests of any size that the pool could serve.
        for _ in 0..12 {
            let (member, profile) = (site.join(), site.rng.usize(UNKNOWN..PROFILES));
            let fitting =
                (ANY..PROFILES).filter(|&own| fits(own, profile)).map(|own| site.slots[own]);
            let slots = site.rng.usize(1..=fitting.sum());
            (0..3).for_each(|_| site.request(member, profile, slots));
        }
        let mut turns = [0; 12];
        site.settle().into_iter().for_each(|member| turns[member] += 1);
        for _ in 0..600 {
            let served = end_a_task(&mut site).expect("slots are free, and yet nobody has any");
            served.into_iter().for_each(|member| turns[member] += 1);
            if turns.iter().all(|&turns| turns >= 3) {
                break;
            }
        }
        assert!(turns.iter().all(|&turns| turns >= 3), "seed {seed}: {turns:?}");
    }
}
