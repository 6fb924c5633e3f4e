//! Lock-freedom: a thread stops for good at each step of each call, and another must go on.
//!
//! The pool has four CPU slots, and slot 0 is parked. The other thread must find all of them but
//! the one that the frozen call may hold or hide, release them, and find them again.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use slotwheel::placement::{
    FirstFree, FreeSlots, Hint, Locality, Packed, Placement, Previous, Spread,
};
use slotwheel::sync::Mutex;
use slotwheel::time::Timestamp;
use slotwheel::{Mode, Profile, Request, SlotRef};
use slotwheel_loom::rig::{self, Held, Operator, TIMEOUT, Users};

/// Prepares a call, and gives it.
type Prepare = for<'a> fn(&'a Users, &'a mut Operator) -> Box<dyn FnOnce() + 'a>;

/// Each call, and how many slots must be found while it is frozen.
const CALLS: &[(&str, usize, Prepare)] = &[
    ("acquire of a parked slot", 3, |users, _| Box::new(|| drop(users.acquire()))),
    ("acquire with a hint", 3, |users, host| {
        let hint = Hint::new().with_preferred_worker(host.worker(1));
        Box::new(move || drop(users.acquire_with(&hint)))
    }),
    ("acquire by search", 3, |users, host| {
        host.driver.remove_slot(users.slot(0));
        host.start_with(&[3]);
        Box::new(|| drop(users.acquire()))
    }),
    ("reserve of a shard's last slot", 3, |users, _| {
        let slot = users.slot(10);
        Box::new(move || drop(users.reserve(slot)))
    }),
    ("reserve of a parked slot", 3, |users, _| {
        let slot = users.slot(0);
        Box::new(move || drop(users.reserve(slot)))
    }),
    ("release that parks", 3, |users, _| release(users.hold(1))),
    ("release that evicts", 3, |users, _| {
        users.hold(2).release();
        release(users.hold(1))
    }),
    ("release that moves the horizon", 3, |users, host| {
        let held = users.hold(1);
        host.driver.set_idle_timeout(Duration::MAX);
        host.advance(Duration::from_millis(1 << 31));
        host.rest();
        release(held)
    }),
    ("release of an unfiled slot", 3, |users, host| {
        let held = users.hold(1);
        let_pass(users, host, &[0, 2, 10]);
        host.poll();
        release(held)
    }),
    ("release to the driver", 3, |users, host| release(granted(users, host))),
    ("into_token and redeem", 3, |users, _| {
        let held = users.hold(1);
        Box::new(|| drop(users.pool.redeem(held.into_token())))
    }),
    ("counts", 4, |users, _| Box::new(|| assert_eq!(users.pool.counts().slots, 4))),
    ("find", 4, |users, _| Box::new(|| assert!(users.pool.find(&1).is_some()))),
    ("request and cancel", 4, |users, _| Box::new(|| drop(users.pool.acquire(&users.gpu)))),
    ("offer that grows the table", 4, |_, host| Box::new(|| host.offer(&[3, 20, 21]))),
    ("offer of a new class", 4, |users, host| Box::new(|| host.offer_as(&users.gpu, &[3]))),
    ("removal of a worker", 3, |_, host| Box::new(|| host.remove_worker(1))),
    ("removal of a parked slot", 3, |users, host| {
        let slot = users.slot(0);
        Box::new(move || _ = host.driver.remove_slot(slot))
    }),
    ("block of a worker", 3, |_, host| Box::new(|| host.driver.block_worker(1, Timestamp::MAX))),
    ("poll that expires a slot", 3, |users, host| {
        let_pass(users, host, &[0, 1, 2]);
        Box::new(|| host.poll())
    }),
    ("poll that expires a parked slot", 3, |users, host| {
        host.advance(TIMEOUT);
        for id in [1, 2, 10] {
            // Unlike a use, this renews a slot's stamp without filling the ring.
            host.driver.remove_slot(users.slot(id));
            host.start_with(&[id + 3]);
        }
        host.advance(TIMEOUT / 2);
        Box::new(|| host.poll())
    }),
    ("poll that takes a slot back", 3, |users, host| {
        granted(users, host).release();
        Box::new(|| host.poll())
    }),
    ("poll that grants another class", 4, |users, host| {
        host.offer_as(&users.gpu, &[3]);
        let request = users.pool.request(Request::new().slots(&users.gpu, 1));
        Box::new(|| drop((host.poll(), request)))
    }),
];

fn release<'a>(held: Held) -> Box<dyn FnOnce() + 'a> {
    Box::new(|| drop(held))
}

/// A slot whose release goes through the driver.
fn granted(users: &Users, host: &mut Operator) -> Held {
    let mut request = users.pool.request(users.wanting(1).indefinite());
    host.rest();
    rig::answer(&mut request).expect("a slot is free").expect("it is granted").remove(0)
}

/// Lets the idle timeout pass for all slots but `used`.
fn let_pass(users: &Users, host: &Operator, used: &[u64]) {
    host.advance(TIMEOUT);
    used.iter().for_each(|&id| drop(users.hold(id)));
    host.advance(TIMEOUT / 2);
}

fn freeze_every_call<P: Placement>(make: fn() -> P) {
    for &(call, slots, prepare) in CALLS {
        rig::at_each_step(call, move |steps| {
            let (users, mut host) = rig::build(Arc::new(make()), Mode::OnRequest, 2);
            host.start_with(&[0, 1, 2, 10]);
            users.hold(0).release();
            let near =
                Hint::new().with_previous_slot(users.slot(1)).with_preferred_worker(host.worker(1));
            let go_on = || {
                for hint in [&Hint::new(), &near, &Hint::new()] {
                    let found: Vec<_> = iter::from_fn(|| users.acquire_with(hint)).collect();
                    assert!(found.len() >= slots, "promise 5 is broken: only {found:?} are found");
                }
            };
            let was_frozen = rig::freeze(steps, prepare(&users, &mut host), go_on);
            host.driver.unblock_worker(&1);
            host.driver.set_idle_timeout(TIMEOUT);
            host.finish(&users);
            was_frozen
        });
    }
}

/// A search that finds a class empty has later ones skip it. If it stops on the way, they must
/// still find what is released meanwhile, and it must not hide that when it goes on.
#[test]
fn a_search_of_many_classes() {
    rig::at_each_step("acquire that unstocks a class", |steps| {
        let (users, mut host) = rig::plain();
        host.offer_as(&users.gpu, &[10]);
        host.start_with(&[0, 1, 2]);
        users.hold(0).release();
        let held = [0, 1, 2, 10].map(|id| users.hold(id));
        let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
        let acquire = || users.pool.try_acquire(&unknown);
        let find_all = || Vec::from_iter(iter::from_fn(acquire)).len();
        let go_on = || {
            drop(held);
            (0..3).for_each(|_| assert!(find_all() >= 3, "promise 5 is broken"));
        };
        let was_frozen = rig::freeze(steps, || drop(acquire()), go_on);
        assert_eq!(find_all(), 4, "promise 5 is broken once the call has returned");
        host.finish(&users);
        was_frozen
    });
}

#[test]
fn first_free() {
    freeze_every_call(|| FirstFree);
}

#[test]
fn previous_and_locality() {
    freeze_every_call(|| Previous::new(Locality::new()));
}

#[test]
fn spread() {
    freeze_every_call(Spread::new);
}

#[test]
fn packed() {
    freeze_every_call(Packed::new);
}

#[derive(Default)]
struct Locking(Mutex<()>);

impl Placement for Locking {
    fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        let _guard = self.0.lock();
        free.first()
    }
}

#[test]
#[should_panic(expected = "waits for a lock")]
fn a_lock_on_the_way_is_caught() {
    freeze_every_call(Locking::default);
}
