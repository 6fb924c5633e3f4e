//! `handover`: with every slot held, the time from a release until the oldest waiter has the slot.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, Result, bail, ensure};
use slotwheel::{OwnedLease, Pool, Registration};

use super::slotwheel::Cluster;
use crate::bench::sample::{Latencies, Sample, Setting, figures, mean_nanos};

const WAITERS: usize = 1000;

pub(crate) fn at_saturation(setting: &Setting<'_>) -> Result<Sample> {
    let mut cluster = Cluster::new(Pool::builder())?;
    cluster.fill(setting.size, |_| Registration::new())?;
    let take = || Some(cluster.pool.try_acquire(&cluster.profile)?.into_owned());
    let mut held: VecDeque<_> = iter::from_fn(take).collect();
    ensure!(held.len() == setting.size, "the pool gave {} slots", held.len());

    let mut sample = figures(1, to_futures(&mut cluster, &mut held, setting.period)?.percentiles());
    sample.extend(figures(2, to_a_thread(&mut cluster, &mut held, setting.period)?.percentiles()));
    Ok(sample)
}

/// Releases the oldest lease and runs the driver. Gives the slot's id and the moment of release.
fn release_one(cluster: &mut Cluster, held: &mut VecDeque<OwnedLease>) -> Result<(u64, Instant)> {
    // Whoever has just joined the queue is filed first.
    cluster.settle();
    let lease = held.pop_front().context("no slot is held")?;
    let release = (*lease.id(), Instant::now());
    drop(lease);
    cluster.settle();
    Ok(release)
}

/// One thread does everything, for a long queue of futures: the kernel's own share of the time.
fn to_futures(
    cluster: &mut Cluster,
    held: &mut VecDeque<OwnedLease>,
    period: Duration,
) -> Result<Latencies> {
    let mut queue: VecDeque<_> =
        (0..WAITERS).map(|_| cluster.pool.acquire(&cluster.profile)).collect();
    let (mut latencies, mut context) = (Latencies::new(), task::Context::from_waker(Waker::noop()));
    mean_nanos(period, || {
        let (id, released) = release_one(cluster, held)?;
        let granted = queue.pop_front().map(|mut oldest| Pin::new(&mut oldest).poll(&mut context));
        latencies.record(released.elapsed());
        match granted {
            Some(Poll::Ready(Ok(lease))) if *lease.id() == id => held.push_back(lease),
            _ => bail!("slot {id} did not go to the oldest waiter"),
        }
        queue.push_back(cluster.pool.acquire(&cluster.profile));
        Ok(())
    })?;
    Ok(latencies)
}

/// The waiter is a blocked thread, so the time includes waking it.
fn to_a_thread(
    cluster: &mut Cluster,
    held: &mut VecDeque<OwnedLease>,
    period: Duration,
) -> Result<Latencies> {
    let (requests, requested) = mpsc::channel::<slotwheel::Acquire>();
    let (grants, granted) = mpsc::channel();
    // Not scoped: after a failure it may be left waiting until the driver is dropped.
    thread::Builder::new().spawn(move || {
        requested.iter().try_for_each(|request| grants.send((request.wait(), Instant::now())).ok())
    })?;
    let mut latencies = Latencies::new();
    mean_nanos(period, || {
        ensure!(requests.send(cluster.pool.acquire(&cluster.profile)).is_ok(), "the waiter left");
        // Time for it to block.
        thread::sleep(Duration::from_micros(20));
        let (id, released) = release_one(cluster, held)?;
        let (lease, arrived) = granted.recv_timeout(Duration::from_secs(10))?;
        latencies.record(arrived - released);
        let lease = lease?;
        ensure!(*lease.id() == id, "slot {id} did not go to the waiter");
        held.push_back(lease);
        Ok(())
    })?;
    Ok(latencies)
}
