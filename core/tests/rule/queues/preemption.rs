//! Who has slots recalled, from whom, and how many.

use super::model::{NAMES, QUEUES, path};
use super::serving::{crowd, seeds};
use super::site::{GRACE, Site};

/// Waits out the grace period, with no task ending but those that must.
fn wait_for_recalls(site: &mut Site) {
    site.clock.advance(GRACE);
    site.obey_recalls();
    (0..site.members.len()).for_each(|member| site.top_up(member));
    site.settle();
}

fn crowded(seed: u64) -> Site {
    let mut site = Site::new(seed, true);
    site.cover_guarantees();
    crowd(&mut site, 8);
    site
}

#[test]
fn every_guarantee_is_reached_within_the_grace() {
    let mut recalls = 0;
    // In 13143 a reserve gives a claimant a slot before those that were recalled for it are released.
    for seed in seeds().chain([13143]) {
        let mut site = crowded(seed);
        wait_for_recalls(&mut site);
        let (model, held, shares) = (&site.model, site.model.held(), site.model.shares());
        for queue in QUEUES {
            // The share is less than the guarantee if the queue cannot use all of that.
            let due = model.queues[queue].min.min(model.usage(queue, &shares));
            assert!(model.usage(queue, &held) >= due, "seed {seed}: {} in {model:?}", NAMES[queue]);
        }
        recalls += site.recalls;
    }
    assert!(recalls > 0);
}

#[test]
fn after_that_nobody_waits_for_its_share_beside_a_holder_that_it_has_precedence_over() {
    for seed in seeds() {
        let mut site = crowded(seed);
        (0..3).for_each(|_| wait_for_recalls(&mut site));
        let (model, held) = (&site.model, site.model.held());
        for (client, other) in (0..8).flat_map(|client| (0..8).map(move |other| (client, other))) {
            let mut without = held.clone();
            without[other] = held[other].saturating_sub(1);
            let is_apart =
                |&queue: &usize| path(model.parties[client].queue).all(|own| own != queue);
            let mut queues = path(model.parties[other].queue).filter(is_apart);
            let is_wronged = held[client] < site.members[client].share
                && held[other] > 0
                && model.outranks(client, other, &held)
                && queues.all(|queue| model.usage(queue, &held) > model.queues[queue].min)
                && model.has_room(client, 1, &without);
            assert!(!is_wronged, "seed {seed}: {client} waits beside {other} in {model:?}");
        }
    }
}

#[test]
fn each_recalled_slot_changes_hands_and_then_the_recalls_stop() {
    for seed in seeds() {
        let mut site = crowded(seed);
        let before = site.model.held();
        let lost = Vec::from_iter(site.members.iter().map(|member| member.recalled.len()));
        wait_for_recalls(&mut site);
        let expected = Vec::from_iter(before.iter().zip(&lost).map(|(held, lost)| held - lost));
        for (client, party) in site.model.parties.iter().enumerate().filter(|&(c, _)| lost[c] > 0) {
            let is_spared = party.held > expected[client];
            assert!(
                !is_spared || party.held <= site.members[client].share,
                "seed {seed}: {client} got it back"
            );
        }
        (0..2).for_each(|_| wait_for_recalls(&mut site));
        let recalls = site.recalls;
        (0..5).for_each(|_| wait_for_recalls(&mut site));
        assert_eq!(site.recalls, recalls, "seed {seed}: {:?}", site.model);
    }
}

#[test]
fn nothing_is_recalled_without_a_grace_period() {
    for seed in seeds() {
        let mut site = Site::new(seed, false);
        site.cover_guarantees();
        crowd(&mut site, 8);
        assert_eq!(site.recalls, 0, "seed {seed}");
    }
}
