//! Crossing into Java: exceptions, arrays and times.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::errors::LogErrorAndDefault;
use jni::objects::{JLongArray, JObjectArray, JString};
use jni::strings::JNIString;
use jni::sys::jlong;
use jni::{Env, EnvUnowned, jni_str};
use slotwheel::time::Timestamp;

use crate::error::{Error, Result};

pub(crate) const NONE: jlong = -1;

pub(crate) type Strings<'local> = JObjectArray<'local, JString<'local>>;

/// Exports each function under the name that the JVM looks for, and guards its body.
macro_rules! natives {
    ($class:literal, $local:lifetime; $(
        fn $name:ident($env:tt $(, $argument:ident: $type:ty)*) -> $result:ty $body:block
    )*) => {$(
        // SAFETY: the prefix belongs to our Java class, so no other symbol has this name.
        #[unsafe(export_name = concat!("Java_slotwheel_flink_", $class, "_", stringify!($name)))]
        #[allow(non_snake_case, reason = "the name is Java's")]
        extern "system" fn $name<$local>(
            mut env: jni::EnvUnowned<$local>,
            _: jni::objects::JObject<$local>,
            $($argument: $type),*
        ) -> $result {
            $crate::boundary::guarded(&mut env, |$env| $body)
        }
    )*};
}

pub(crate) use natives;

/// Runs `call`, and throws if it fails or panics. Java then ignores the result.
pub(crate) fn guarded<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    call: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    let outcome = env.with_env(|env| {
        let result = contain(|| call(env)).unwrap_or_else(|message| {
            // An exception from the JVM itself, such as a lack of memory, says more than ours.
            if !env.exception_check() {
                let class = jni_str!("java/lang/IllegalStateException");
                // Throwing always gives an error, to say that an exception is now pending.
                let _ = env.throw_new(class, JNIString::new(message));
            }
            T::default()
        });
        Ok::<T, jni::errors::Error>(result)
    });
    outcome.resolve::<LogErrorAndDefault>()
}

/// Turns an error or a panic into the message of an exception.
pub(crate) fn contain<T>(call: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    // The registry keeps a pool that has panicked from being used again.
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(panic) => Err(format!("slotwheel panicked: {}", describe(&*panic))),
    }
}

fn describe(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message")
}

/// Reads an array as rows of `N` numbers.
pub(crate) fn read_rows<const N: usize>(
    env: &Env<'_>,
    array: &JLongArray<'_>,
) -> Result<Vec<[i64; N]>> {
    let len = array.len(env)?;
    if len % N != 0 {
        return Err(Error::OutOfRange("the length of an array"));
    }
    let mut rows = vec![[0; N]; len / N];
    array.get_region(env, 0, rows.as_flattened_mut())?;
    Ok(rows)
}

pub(crate) fn read_strings(env: &mut Env<'_>, array: &Strings<'_>) -> Result<Vec<String>> {
    (0..array.len(env)?).map(|at| Ok(array.get_element(env, at)?.try_to_string(env)?)).collect()
}

pub(crate) fn new_array<'local>(
    env: &mut Env<'local>,
    numbers: impl IntoIterator<Item = i64>,
) -> Result<JLongArray<'local>> {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let array = JLongArray::new(env, numbers.len())?;
    array.set_region(env, 0, &numbers)?;
    Ok(array)
}

pub(crate) fn in_range<T: TryFrom<i64>>(number: impl Into<i64>, what: &'static str) -> Result<T> {
    T::try_from(number.into()).map_err(|_| Error::OutOfRange(what))
}

pub(crate) fn time(millis: jlong) -> Result<Timestamp> {
    in_range(millis, "the time").map(Timestamp::from_millis)
}

pub(crate) fn millis(time: Timestamp) -> jlong {
    time.as_millis().try_into().unwrap_or(jlong::MAX)
}
