//! A slot that is recalled for another client, against its release.

use std::iter;

use slotwheel::{Client, ClientEvent, ClientOptions};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Erased, Held, Ids, Operator, Users};

use crate::new_model;

/// What the client has been granted, and its recalls less those that have ended.
fn news(client: &Client<Ids, Erased>) -> (Vec<Held>, usize) {
    let (mut held, mut recalls) = (Vec::new(), 0);
    for event in iter::from_fn(|| client.next_event()) {
        match event {
            ClientEvent::Granted { leases, .. } => held.extend(leases.into_iter().map(Held::new)),
            ClientEvent::Recalled { .. } => recalls += 1,
            ClientEvent::RecallEnded { .. } => recalls -= 1,
            other => panic!("{other:?}"),
        }
    }
    (held, recalls)
}

/// A client that holds all the `slots`, the latest last, and one of higher priority that asks for one.
fn contest(slots: &[u64]) -> (Users, Operator, [Client<Ids, Erased>; 2], Vec<Held>) {
    let (users, mut host) = rig::preempting();
    host.start_with(slots);
    let client = |priority| users.pool.client_in("", ClientOptions::new().priority(priority));
    let [low, high] = [0, 1].map(|priority| client(priority).unwrap());
    slots.iter().for_each(|_| _ = low.request(users.wanting(1)).unwrap());
    host.rest();
    let (held, _) = news(&low);
    high.request(users.wanting(1)).unwrap();
    (users, host, [low, high], held)
}

/// Whether or not the notice goes out, the slot changes hands once, and only after its release.
#[test]
fn a_recall_against_the_release_of_that_slot() {
    new_model("recall against release").reaches([0, 1], || {
        let (users, mut host, [low, high], mut held) = contest(&[0]);
        let slot = held.pop().unwrap();
        let ((early, _), _) = race(
            || {
                host.poll();
                news(&high)
            },
            || slot.release(),
        );
        host.rest();
        assert_eq!(early.len() + news(&high).0.len(), 1);
        let (_, recalls) = news(&low);
        drop((early, low, high));
        host.finish(&users);
        recalls
    });
}

/// The slot that comes free serves the request, so the other must stay with its holder.
#[test]
fn a_recall_against_the_release_of_another_slot() {
    new_model("recall against another release").check(|| {
        let (users, mut host, [low, high], mut held) = contest(&[0, 1]);
        let older = held.remove(0);
        let (_, released) = race(|| host.poll(), || older.release());
        host.rest();
        let (granted, _) = news(&high);
        assert_eq!(Vec::from_iter(granted.iter().map(Held::number)), [released]);
        assert_eq!(news(&low).1, 0, "a recall stands that nobody needs");
        drop((granted, held, low, high));
        host.finish(&users);
    });
}
