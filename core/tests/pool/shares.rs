//! Fair shares between clients.

use std::iter;

use slotwheel::{Client, ClientEvent, Request, Share, WaitReason};

use crate::fixture::{granted, millis, on_request};

fn last_share(client: &Client) -> Option<Share> {
    let share = |event| if let ClientEvent::Share(share) = event { Some(share) } else { None };
    iter::from_fn(|| client.next_event()).filter_map(share).last()
}

fn total(client: &Client) -> Option<usize> {
    last_share(client).map(|share| share.total())
}

#[test]
fn shares_follow_weights_and_pass_on_what_a_client_cannot_use() {
    let mut f = on_request();
    f.worker(1, 0..100);
    let clients = [1, 3, 4].map(|weight| f.pool.client(weight));
    clients[0].declare(&f.unknown, 1..=1000);
    clients[1].declare(&f.cpu, 1..=1000);
    f.run();
    assert_eq!(clients.each_ref().map(total), [Some(25), Some(75), None]);
    clients[2].declare(&f.cpu, 1..=20);
    f.run();
    assert_eq!(clients.each_ref().map(total), [Some(20), Some(60), Some(20)]);
    f.worker(2, 100..104);
    f.run();
    assert_eq!(clients.each_ref().map(total), [Some(21), Some(63), None]);
}

#[test]
fn minimums_come_first_by_age_and_one_that_cannot_be_met_wastes_nothing() {
    let mut f = on_request();
    f.worker(1, 0..10);
    let clients = [1..=10, 7..=7, 4..=10].map(|slots| {
        let client = f.pool.client(1);
        client.declare(&f.cpu, slots);
        client
    });
    f.run();
    assert_eq!(clients.each_ref().map(total), [Some(3), Some(7), Some(0)]);
}

#[test]
fn slots_held_indefinitely_are_not_shared_out() {
    let mut f = on_request();
    f.worker(1, 0..10);
    let [elastic, fixed] = [5, 1].map(|weight| f.pool.client(weight));
    fixed.request(Request::new().slots(&f.cpu, 8).indefinite()).unwrap();
    f.run();
    elastic.declare(&f.cpu, 1..=10);
    f.run();
    assert_eq!(total(&elastic), Some(2));
}

#[test]
fn a_share_holds_only_slots_that_fit() {
    let mut f = on_request();
    f.worker(1, 0..10);
    f.offer(2, &f.gpu.clone(), 10..14);
    let [mixed, trainer] = [(); 2].map(|()| f.pool.client(1));
    mixed.declare(&f.gpu, 0..=9);
    mixed.declare(&f.unknown, 0..=99);
    trainer.declare(&f.gpu, 0..=9);
    f.run();
    let share = last_share(&mixed).unwrap();
    assert_eq!((share.of(&f.gpu), share.of(&f.unknown), total(&trainer)), (2, 10, Some(2)));
}

#[test]
fn grants_settle_at_the_weights_as_slots_are_released() {
    let mut f = on_request();
    f.worker(1, 0..8);
    let clients = [1, 3].map(|weight| f.pool.client(weight));
    let mut held = [Vec::new(), Vec::new()];
    for client in &clients {
        (0..100).for_each(|_| _ = client.request(Request::new().slots(&f.cpu, 1)).unwrap());
        f.run();
    }
    for step in 0..40 {
        held.iter_mut().zip(&clients).for_each(|(held, client)| held.extend(granted(client)));
        if step >= 20 {
            assert_eq!(held.each_ref().map(Vec::len), [2, 6]);
        }
        held[step % 2].pop();
        f.run();
    }
}

#[test]
fn slots_of_one_profile_do_not_count_against_another() {
    let mut f = on_request();
    f.worker(1, 0..50);
    let [rich, poor] = [(); 2].map(|()| f.pool.client(1));
    rich.request(Request::new().slots(&f.cpu, 50)).unwrap();
    f.run();
    let _cpus = granted(&rich);
    for client in [&poor, &rich] {
        (0..4).for_each(|_| _ = client.request(Request::new().slots(&f.gpu, 1)));
    }
    f.run();
    f.offer(2, &f.gpu.clone(), 50..54);
    f.run();
    assert_eq!([&rich, &poor].map(|client| granted(client).len()), [2, 2]);
}

#[test]
fn a_client_below_its_minimum_takes_what_another_request_has_earmarked() {
    let mut f = on_request();
    f.worker(1, 0..4);
    let _held = f.lease(0);
    let [stream, batch] = [(); 2].map(|()| f.pool.client(1));
    batch.request(Request::new().slots(&f.cpu, 4)).unwrap();
    f.run();
    assert_eq!(f.pool.counts().earmarked, 3);
    stream.request(Request::new().slots(&f.cpu, 2).indefinite()).unwrap();
    f.run();
    assert_eq!(granted(&stream).len(), 2);
}

#[test]
fn slots_that_a_client_holds_beyond_its_share_count_as_coming() {
    let mut f = on_request();
    f.worker(1, 0..8);
    let [elastic, newcomer] = [(); 2].map(|()| f.pool.client(1));
    elastic.declare(&f.cpu, 1..=8);
    elastic.request(Request::new().slots(&f.cpu, 8).indefinite()).unwrap();
    f.run();
    let mut held = granted(&elastic);
    let request = Request::new().slots(&f.cpu, 3).patient().timeout(millis(10));
    let id = newcomer.request(request).unwrap();
    (1..50).for_each(|step| drop(f.run_at(10 * step)));
    assert_eq!((total(&elastic), f.driver.wait_reason(id)), (Some(5), Some(WaitReason::Busy)));

    held.truncate(6);
    f.run();
    assert!(f.take(&f.cpu).is_none(), "the request collects them as they come");
    held.truncate(5);
    f.run();
    assert_eq!(granted(&newcomer).len(), 3);
}
