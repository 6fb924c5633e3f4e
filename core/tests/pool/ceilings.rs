//! Clients that ask for all there is. Their sums could overflow only with 32 bits, as in `.ci/long 32bit`.

use std::time::Duration;

use slotwheel::{
    ClientEvent, ClientOptions, Mode, QueueError, QueueOptions, Request, RequestError,
};

use crate::fixture::{Fixture, builder, granted, on_request};

const IS_NARROW: bool = usize::BITS < 64;
/// The most that one request may ask for on any target.
const HUGE: usize = (1 << 24) - 1;
const CLIENTS: usize = 600;

/// Each with and without what makes the driver keep further sums.
fn pools() -> impl Iterator<Item = (Fixture, &'static str, ClientOptions)> {
    let (plain, capped) = (ClientOptions::new(), ClientOptions::new().max_slots(HUGE));
    let terms = [("", plain), ("a.b", plain), ("a.b", capped)];
    [Mode::OnRequest, Mode::Declared].into_iter().flat_map(move |mode| {
        terms.map(|(queue, options)| {
            let grace = (options == capped).then_some(Duration::from_secs(1));
            let builder = grace.into_iter().fold(builder(), |it, time| it.preemption_grace(time));
            let mut f = Fixture::new(builder.mode(mode));
            f.driver.connect_resource_manager(0).unwrap();
            (f, queue, options)
        })
    })
}

#[test]
fn clients_that_declare_all_there_is_share_evenly() {
    for (mut f, queue, options) in pools() {
        f.driver.set_demand(&f.gpu, usize::MAX);
        let clients =
            Vec::from_iter((0..CLIENTS).map(|_| f.pool.client_in(queue, options).unwrap()));
        let (modest, insatiable) = (clients.iter().step_by(2), clients.iter().skip(1).step_by(2));
        insatiable.for_each(|client| client.declare(&f.cpu, usize::MAX..=usize::MAX));
        modest.clone().for_each(|client| client.declare(&f.cpu, 1..=usize::MAX));
        f.run();
        f.worker(1, 0..2 * CLIENTS as u64);
        f.run();
        for client in modest {
            let shares =
                std::iter::from_fn(|| client.next_event()).filter_map(|event| match event {
                    ClientEvent::Share(share) => Some(share.total()),
                    _ => None,
                });
            assert_eq!(shares.last(), Some(4));
        }
        drop(clients);
        f.run();
        assert!(f.driver.profiles().all(|counts| counts.profile != f.cpu || counts.required == 0));
    }
}

#[test]
fn huge_requests_wait_or_fail_and_leave_room_for_a_small_one() {
    for (mut f, queue, options) in pools() {
        let [greedy, modest] = [(); 2].map(|()| f.pool.client_in(queue, options).unwrap());
        for _ in 0..CLIENTS {
            greedy.request(Request::new().slots(&f.cpu, HUGE).patient()).unwrap();
        }
        modest.request(Request::new().slots(&f.gpu, 2).patient()).unwrap();
        f.run();
        let refusals = std::iter::from_fn(|| greedy.next_event()).inspect(|event| {
            assert!(matches!(
                event,
                ClientEvent::Failed { error: RequestError::TooLarge { .. }, .. }
            ));
        });
        assert_eq!(refusals.count(), if IS_NARROW { CLIENTS - 31 } else { 0 });
        assert_eq!(f.offer(1, &f.gpu.clone(), 0..2), []);
        f.run();
        assert_eq!(granted(&modest).len(), 2);

        // No refused request has left its gate closed.
        drop(greedy);
        f.driver.set_demand(&f.cpu, 1);
        f.run();
        f.worker(2, 10..11);
        assert!(f.take(&f.cpu).is_some());
    }
}

#[test]
fn guarantees_that_cannot_be_counted_are_refused() {
    let mut f = on_request();
    let reserve = QueueOptions::new().min_slots(HUGE).lends(false);
    let queues = |count| (0..count).map(move |queue: usize| (queue.to_string(), reserve));
    let outcome = f.driver.set_queues(queues(CLIENTS));
    assert_eq!(matches!(outcome, Err(QueueError::TooLarge { .. })), IS_NARROW, "{outcome:?}");
    f.driver.set_queues(queues(32)).unwrap();
    f.run();
    let required: usize = f.driver.profiles().map(|counts| counts.required).sum();
    assert_eq!(required / HUGE, if IS_NARROW { 32 } else { CLIENTS });
}
