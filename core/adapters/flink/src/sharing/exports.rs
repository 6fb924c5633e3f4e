//! The native methods of `slotwheel.flink.Arbiter`, where their encodings are described.

use jni::Env;
use jni::objects::{JLongArray, JString};
use jni::sys::{jint, jlong};
use slotwheel::flink::Config;

use super::arbiter::Arbiter;
use super::tenant::{Kind, Report};
use crate::boundary::{
    NONE, Strings, in_range, millis, natives, new_array, read_rows, read_strings, time,
};
use crate::error::{Error, Result};
use crate::registry::Registry;

static ARBITERS: Registry<Arbiter> = Registry::new();

natives! {
    "Arbiter", 'local;

    fn warnings(env, settings: Strings<'local>) -> JString<'local> {
        let warnings = config(env, &settings)?.warnings();
        let lines = Vec::from_iter(warnings.iter().map(ToString::to_string));
        Ok(JString::from_str(env, lines.join("\n"))?)
    }

    fn open(env, settings: Strings<'local>) -> jlong {
        Ok(ARBITERS.open(Arbiter::new(config(env, &settings)?)?))
    }

    fn dispose(_, arbiter: jlong) -> () {
        ARBITERS.close(arbiter);
        Ok(())
    }

    fn setCapacity(_, arbiter: jlong, slots: jint) -> () {
        ARBITERS.with(arbiter, |arbiter| {
            arbiter.set_capacity(in_range(slots, "the capacity")?);
            Ok(())
        })
    }

    fn join(env, arbiter: jlong, job: jlong, kind: jint, settings: Strings<'local>) -> () {
        let kinds = [Kind::Batch, Kind::Fixed, Kind::Adaptive];
        let kind = kinds.get(in_range::<usize>(kind, "the kind")?);
        let (kind, config) = (*kind.ok_or(Error::OutOfRange("the kind"))?, config(env, &settings)?);
        ARBITERS.with(arbiter, |arbiter| arbiter.join(job, kind, &config))
    }

    fn leave(_, arbiter: jlong, job: jlong) -> () {
        ARBITERS.with(arbiter, |arbiter| {
            arbiter.leave(job);
            Ok(())
        })
    }

    fn report(env, arbiter: jlong, job: jlong, row: JLongArray<'local>) -> () {
        let row = read_rows::<5>(env, &row)?.pop().ok_or(Error::OutOfRange("the report"))?;
        let [least, most, held, reserved, ended] = row.map(|count| in_range(count, "a count"));
        let report =
            Report { least: least?, most: most?, held: held?, reserved: reserved?, ended: ended? };
        ARBITERS.with(arbiter, |arbiter| arbiter.report(job, report))
    }

    fn decide(env, arbiter: jlong, now: jlong) -> JLongArray<'local> {
        new_array(env, ARBITERS.with(arbiter, |arbiter| arbiter.decide(time(now)?))?)
    }

    fn orders(env, arbiter: jlong, job: jlong) -> JLongArray<'local> {
        let it = ARBITERS.with(arbiter, |arbiter| arbiter.orders(job))?;
        let counts = [it.share, it.permits, it.usable, it.to_return, it.overdue, it.preempted];
        let rest = [it.deadline.map_or(NONE, millis), it.is_crowded.into()];
        new_array(env, counts.map(|count| count as jlong).into_iter().chain(rest))
    }
}

/// `settings` has each key followed by its value.
fn config(env: &mut Env<'_>, settings: &Strings<'_>) -> Result<Config> {
    let words = read_strings(env, settings)?;
    Ok(Config::from_pairs(words.as_chunks().0.iter().map(|[key, value]| (key, value)))?)
}
