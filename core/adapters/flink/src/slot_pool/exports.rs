//! The native methods of `slotwheel.flink.Kernel`, where their encodings are described.

use std::time::Duration;

use jni::objects::{JLongArray, JString};
use jni::sys::{jboolean, jint, jlong};

use super::{AllocationId, Offer, Released, SlotPool};
use crate::boundary::{
    NONE, Strings, in_range, millis, natives, new_array, read_rows, read_strings, time,
};
use crate::error::Result;
use crate::registry::Registry;

static POOLS: Registry<SlotPool> = Registry::new();

natives! {
    "Kernel", 'local;

    fn open(_, idle_timeout: jlong) -> jlong {
        let idle_timeout = Duration::from_millis(in_range(idle_timeout, "the idle timeout")?);
        Ok(POOLS.open(SlotPool::new(idle_timeout)?))
    }

    fn dispose(_, pool: jlong) -> () {
        POOLS.close(pool);
        Ok(())
    }

    fn openPools(_) -> jint {
        Ok(POOLS.len() as jint)
    }

    fn changeDemand(env, pool: jlong, changes: JLongArray<'local>, replace: jboolean) -> () {
        let change = |[profile, change]: [i64; 2]| Ok((in_range(profile, "a profile")?, change));
        let changes: Result<Vec<_>> = read_rows(env, &changes)?.into_iter().map(change).collect();
        POOLS.with(pool, |pool| pool.change_demand(&changes?, replace))
    }

    fn demand(env, pool: jlong) -> JLongArray<'local> {
        POOLS.with(pool, |pool| {
            let rows = pool.demand().map(|d| [d.profile.into(), d.required as _, d.booked as _]);
            new_array(env, rows.flatten())
        })
    }

    fn offer(
        env,
        pool: jlong,
        worker: JString<'local>,
        host: jint,
        offers: JLongArray<'local>,
        accept_all: jboolean,
        now: jlong
    ) -> JLongArray<'local> {
        let offers: Result<Vec<_>> = read_rows(env, &offers)?.into_iter().map(offer_of).collect();
        let (worker, now) = (worker.try_to_string(env)?, time(now)?);
        let verdicts = POOLS.with(pool, |pool| pool.offer((worker, host), &offers?, accept_all, now))?;
        new_array(env, verdicts.into_iter().map(|verdict| verdict as jlong))
    }

    fn spread(_, pool: jlong) -> () {
        POOLS.with(pool, |pool| {
            pool.spread();
            Ok(())
        })
    }

    fn pick(
        env,
        pool: jlong,
        profile: jint,
        workers: Strings<'local>,
        hosts: JLongArray<'local>
    ) -> jlong {
        let hosts = read_rows(env, &hosts)?.into_iter().map(|[host]| in_range(host, "a host"));
        let (hosts, profile) = (hosts.collect::<Result<Vec<_>>>()?, in_range(profile, "a profile")?);
        let workers = read_strings(env, &workers)?;
        let handle = POOLS.with(pool, |pool| pool.pick(profile, &workers, &hosts))?;
        Ok(handle.map_or(NONE, jlong::from))
    }

    fn reserve(_, pool: jlong, lower: jlong, upper: jlong, profile: jint) -> jlong {
        let profile = in_range(profile, "a profile")?;
        let (handle, moved) = POOLS.with(pool, |pool| pool.reserve(id(lower, upper), profile))?;
        Ok(pack(handle, moved.into()))
    }

    fn free(_, pool: jlong, lower: jlong, upper: jlong, now: jlong) -> jlong {
        POOLS.with(pool, |pool| Ok(pool.free(id(lower, upper), time(now)?).map_or(NONE, encode)))
    }

    fn removeSlot(env, pool: jlong, lower: jlong, upper: jlong) -> JLongArray<'local> {
        let released = POOLS.with(pool, |pool| Ok(pool.remove_slot(id(lower, upper))))?;
        new_array(env, released.into_iter().map(encode))
    }

    fn removeWorker(env, pool: jlong, worker: JString<'local>) -> JLongArray<'local> {
        let worker = worker.try_to_string(env)?;
        let released = POOLS.with(pool, |pool| Ok(pool.remove_worker(&worker)))?;
        new_array(env, released.into_iter().map(encode))
    }

    fn expire(env, pool: jlong, now: jlong, budget: jint) -> JLongArray<'local> {
        let (now, budget) = (time(now)?, in_range(budget, "the budget")?);
        let released = POOLS.with(pool, |pool| Ok(pool.expire(now, budget)))?;
        new_array(env, released.into_iter().map(encode))
    }

    fn nextDeadline(_, pool: jlong) -> jlong {
        POOLS.with(pool, |pool| Ok(pool.next_deadline().map_or(jlong::MAX, millis)))
    }

    fn handle(_, pool: jlong, lower: jlong, upper: jlong) -> jlong {
        POOLS.with(pool, |pool| Ok(pool.handle(id(lower, upper)).map_or(NONE, jlong::from)))
    }

    fn freeSince(_, pool: jlong, lower: jlong, upper: jlong) -> jlong {
        POOLS.with(pool, |pool| Ok(pool.free_since(id(lower, upper)).map_or(NONE, millis)))
    }

    fn load(env, pool: jlong, worker: JString<'local>) -> jlong {
        let worker = worker.try_to_string(env)?;
        let load = POOLS.with(pool, |pool| Ok(pool.load(&worker)))?;
        Ok(pack(load.free, load.reserved))
    }

    fn slotsOf(env, pool: jlong, worker: JString<'local>) -> JLongArray<'local> {
        let worker = worker.try_to_string(env)?;
        POOLS.with(pool, |pool| new_array(env, pool.slots_of(&worker).map(jlong::from)))
    }

    fn freeSlots(env, pool: jlong, cursor: jlong, enough: jint) -> JLongArray<'local> {
        let (cursor, enough) = (in_range(cursor, "the cursor")?, in_range(enough, "the count")?);
        let (handles, next) = POOLS.with(pool, |pool| Ok(pool.free_slots(cursor, enough)))?;
        let next = next.map_or(NONE, |next| next as jlong);
        new_array(env, handles.into_iter().map(jlong::from).chain([next]))
    }

    fn totals(env, pool: jlong) -> JLongArray<'local> {
        let totals = POOLS.with(pool, |pool| Ok(pool.totals()))?;
        let row = [totals.free, totals.accepted, totals.reserved, totals.expired, totals.held];
        new_array(env, row.map(u64::cast_signed))
    }
}

/// In the order in which Flink prints an id.
fn id(lower: jlong, upper: jlong) -> AllocationId {
    [lower.cast_unsigned(), upper.cast_unsigned()]
}

fn offer_of([lower, upper, profile, handle]: [i64; 4]) -> Result<Offer> {
    let (profile, handle) = (in_range(profile, "a profile")?, in_range(handle, "a handle")?);
    Ok(Offer { id: id(lower, upper), profile, handle })
}

fn encode(Released { handle, served }: Released) -> jlong {
    pack(handle, served.unwrap_or(u32::MAX))
}

fn pack(low: u32, high: u32) -> jlong {
    (u64::from(high) << 32 | u64::from(low)).cast_signed()
}
