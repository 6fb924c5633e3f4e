//! Jobs on their own threads, woken by the pool, with a host's own types.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use slotwheel::job::{Action, Job, Outcome, Produced, Report};
use slotwheel::scheduler::DefaultScheduler;
use slotwheel::{Pool, Profile, Registration};

use crate::support::shuffled;

/// Worker ids, slot ids and payloads.
type Types = (&'static str, u8, char);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[test]
fn jobs_on_several_threads_never_hold_the_same_slot() {
    let builder = Pool::builder().host::<Types>().heartbeat_timeout(Duration::MAX);
    let (pool, mut driver) = builder.build().unwrap();
    let worker = driver.register("alpha", Registration::new()).unwrap();
    driver.offer(worker, &pool.profile(Profile::Any).unwrap(), (0..3).zip('a'..)).unwrap();
    let in_use = Mutex::new(HashSet::new());

    let run = |mut job: Job<_, (), Types>| {
        job.set_waker(&Waker::from(Arc::new(Unpark(thread::current()))));
        loop {
            match job.poll() {
                Some(Action::Deploy(deployment)) => {
                    let payload = *job.lease(deployment.attempt()).unwrap().payload();
                    assert!(in_use.lock().unwrap().insert(payload));
                    thread::yield_now();
                    in_use.lock().unwrap().remove(&payload);
                    job.handle(Report::Finished(deployment.attempt(), Produced::new()));
                }
                Some(last) => return last,
                None => thread::park(),
            }
        }
    };
    thread::scope(|scope| {
        let new = || Job::new(shuffled(&[40, 40]), DefaultScheduler::new(), pool.client(1));
        let jobs = [(); 3].map(|()| new().unwrap()).map(|job| scope.spawn(|| run(job)));
        while !jobs.iter().all(|job| job.is_finished()) {
            driver.poll(64).for_each(drop);
            thread::yield_now();
        }
        for job in jobs {
            assert_eq!(job.join().unwrap(), Action::Ended(Outcome::Finished));
        }
    });
}
