//! Shares and grants among queues.

use slotwheel::Request;

use super::model::{NAMES, QUEUES};
use super::site::Site;
use crate::size::{quick_or_thorough, size};

pub(super) fn seeds() -> std::ops::Range<u64> {
    let first = size("SLOTWHEEL_FIRST_SEED", 0);
    first..first + size("SLOTWHEEL_SEEDS", quick_or_thorough(5, 60))
}

/// Clients that each have work without end, and keep their demand at what they have declared.
pub(super) fn crowd(site: &mut Site, clients: usize) {
    for _ in 0..clients {
        let (member, desired) = (site.join(), site.rng.usize(1..10));
        site.declare(member, 0, desired);
        site.top_up(member);
        site.settle();
    }
}

fn change_something(site: &mut Site, has_minimums: bool) {
    match (site.rng.u8(..12), site.rng.choice(0..site.members.len())) {
        (0, _) => {
            site.change_queues();
            site.cover_guarantees();
        }
        (1, Some(member)) => site.leave(member),
        (2, Some(member)) => site.change_terms(member),
        (3..6, _) | (_, None) => _ = site.join(),
        (_, Some(member)) => {
            let desired = site.rng.usize(..14);
            let sufficient =
                if has_minimums && site.rng.bool() { site.rng.usize(..=desired) } else { 0 };
            site.declare(member, sufficient, desired);
        }
    }
}

fn told(site: &Site) -> Vec<usize> {
    site.members.iter().map(|member| member.share).collect()
}

#[test]
fn the_shares_are_the_models_whatever_is_changed() {
    for seed in seeds() {
        let mut site = Site::new(seed, seed % 2 == 0);
        site.cover_guarantees();
        for step in 0..40 {
            (0..site.rng.u8(1..4)).for_each(|_| change_something(&mut site, false));
            site.settle();
            assert_eq!(
                told(&site),
                site.model.shares(),
                "seed {seed}, step {step}: {:?}",
                site.model
            );
        }
    }
}

/// Which minimums are set aside depends on who came first, so the model cannot name the shares.
#[test]
fn a_minimum_is_set_aside_whole_and_takes_nothing_from_those_with_precedence() {
    // In 4127 a client lowers a minimum that has been revoked several times. In 6453 a queue must
    // give up one of two minimums for different profiles. In 6950 a maximum changes between two
    // declarations that cancel out.
    for seed in seeds().chain([4127, 6453, 6950]) {
        let mut site = Site::new(seed, false);
        site.cover_guarantees();
        for step in 0..40 {
            (0..site.rng.u8(1..4)).for_each(|_| change_something(&mut site, true));
            site.settle();
            let (model, shares, context) =
                (&site.model, told(&site), format!("seed {seed}, step {step}"));
            let context = format!("{context}: {shares:?} for {model:?}");
            assert!(model.usage(0, &shares) <= model.slots, "{context}");
            assert!(
                QUEUES.into_iter().all(|q| model.usage(q, &shares) <= model.queues[q].max),
                "{context}"
            );
            for (client, member) in site.members.iter().enumerate() {
                let (share, sufficient, party) =
                    (shares[client], member.sufficient, &model.parties[client]);
                assert!(
                    (share == 0 || share >= sufficient) && share <= party.terms.max,
                    "{context}"
                );
                let lack = sufficient.saturating_sub(share).max(1);
                let is_hungry = share + lack <= party.demand;
                assert!(
                    !(is_hungry && model.has_room(client, lack, &shares)),
                    "{client} fits: {context}"
                );
                let is_robbed = |other: usize| {
                    let mut without = shares.clone();
                    without[other] = shares[other].saturating_sub(1);
                    let are_equals = model.parties[other].queue == party.queue && party.queue == 0;
                    let is_elastic = shares[other] > site.members[other].sufficient;
                    shares[other] > 0
                        && (are_equals || is_elastic && model.parties[other].queue == party.queue)
                        && model.outranks(client, other, &shares)
                        && model.has_room(client, 1, &without)
                };
                let robber =
                    (0..shares.len()).find(|&other| is_hungry && lack == 1 && is_robbed(other));
                assert_eq!(robber, None, "{client} should have its slot: {context}");
            }
        }
    }
}

#[test]
fn each_slot_goes_to_a_client_that_the_rule_names() {
    for seed in seeds() {
        let mut site = Site::new(seed, false);
        site.cover_guarantees();
        crowd(&mut site, 8);
        for step in 0..60 {
            let Some(member) = site.end_a_task() else { break };
            site.top_up(member);
            let expected = site.model.next(0, &site.model.held(), &|_| ());
            let served = site.settle_with(usize::MAX);
            let is_right = matches!(served[..], [one] if expected.contains(&one));
            assert!(
                is_right,
                "seed {seed}, step {step}: {served:?}, not {expected:?}: {:?}",
                site.model
            );
        }
    }
}

#[test]
fn holdings_reach_the_shares_as_tasks_end() {
    for seed in seeds() {
        let mut site = Site::new(seed, false);
        site.cover_guarantees();
        crowd(&mut site, 8);
        let has_arrived = (0..2000).any(|_| {
            site.end_a_task().inspect(|&member| site.top_up(member));
            site.settle();
            site.model.held() == told(&site)
        });
        assert!(has_arrived, "seed {seed}: {:?} for {:?}", told(&site), site.model);
    }
}

/// Slots of several profiles, requests for several of them, and changes to all terms meanwhile.
#[test]
fn every_request_that_the_limits_allow_is_served_in_the_end() {
    // In 9533 a queue's turn could go to a profile for which a limit above it has no room. In 17455
    // a request is held up by its own collecting. In 78004 two of a request's profiles count on the
    // same free "any" slot.
    for seed in seeds().chain([9533, 17455, 78004]) {
        let mut site = Site::new(seed, seed % 2 == 0);
        (1..4).for_each(|own| site.add_slots(own, 2 + seed as usize % 3));
        for _ in 0..150 {
            match (site.rng.u8(..20), site.rng.choice(0..site.members.len())) {
                (0, _) => site.change_queues(),
                (1, Some(member)) => site.change_terms(member),
                (2, Some(member)) => site.leave(member),
                (3..6, _) | (_, None) => _ = site.join(),
                (6..11, _) => _ = site.end_a_task(),
                (11, _) => {
                    site.clock.advance(super::site::GRACE / 2);
                    site.obey_recalls();
                }
                (_, Some(member)) => {
                    let request = some_request(&mut site);
                    site.request(member, request);
                }
            }
            site.settle();
        }
        // With room for the largest request everywhere, and so with limits that still bind.
        for (queue, name) in NAMES.iter().enumerate().skip(1) {
            let terms = &mut site.model.queues[queue];
            (terms.max, terms.lends) = (terms.max.max(4), true);
            site.driver.set_queues([(*name, terms.of_queue())]).unwrap();
        }
        for (member, party) in site.members.iter().zip(&mut site.model.parties) {
            party.terms.max = party.terms.max.max(4);
            member.client.set_options(party.terms.of_client());
        }
        site.settle();
        while site.end_a_task().is_some() {
            site.settle();
        }
        assert_eq!(site.pool.counts().waiting, 0, "seed {seed}: {}", site.driver.status());
    }
}

/// For four slots at most, which the smallest pool has.
fn some_request(site: &mut Site) -> Request {
    let Site { rng, profiles, .. } = site;
    let parts = 0..1 + usize::from(rng.u8(..4) == 0);
    let is_indefinite = rng.u8(..4) == 0;
    let request = parts.fold(Request::new(), |request, part| {
        let profile =
            &profiles[if part == 0 { rng.usize(..4) } else { rng.choice([0, 2, 3]).unwrap() }];
        request.slots(profile, rng.usize(1..=2))
    });
    if is_indefinite { request.indefinite() } else { request }
}
