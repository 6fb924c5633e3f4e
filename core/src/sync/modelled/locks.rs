//! Everything that can make a thread wait.

#![allow(missing_docs, reason = "each method is its namesake in the standard library")]

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LockResult};
use std::task::{Wake, Waker};

use super::atomic::AtomicBool;
use super::execution;
use super::steps::Access;

/// The standard mutex, as loom models it.
#[derive(Debug, Default)]
pub struct Mutex<T> {
    data: std::sync::Mutex<T>,
    /// Made when a race first needs it.
    turn: std::sync::OnceLock<loom::sync::Mutex<()>>,
}

/// The guard of a modelled [`Mutex`].
#[derive(Debug)]
pub struct MutexGuard<'a, T> {
    data: std::sync::MutexGuard<'a, T>,
    _turn: Option<loom::sync::MutexGuard<'a, ()>>,
}

impl<T> Mutex<T> {
    pub fn new(data: T) -> Self {
        Self { data: data.into(), turn: std::sync::OnceLock::new() }
    }

    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        execution::begin_access();
        let mut turn = None;
        if let Some(racer) = execution::racer() {
            execution::classify(racer);
            let taken = self.turn.get_or_init(Default::default).lock();
            turn = Some(taken.expect("a panic ends the model"));
            execution::record(racer, Access::Lock);
        }
        let Ok(data) = self.data.try_lock() else {
            panic!("a thread waits for a lock whose holder is not running")
        };
        Ok(MutexGuard { data, _turn: turn })
    }

    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        self.data.get_mut()
    }

    pub fn into_inner(self) -> LockResult<T> {
        self.data.into_inner()
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        // So that a thread can be frozen while it holds the lock.
        execution::begin_access();
    }
}

/// The standard `OnceLock`, as loom models it. Like that one, it makes a second initialiser wait.
#[derive(Debug)]
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_published: AtomicBool,
    initialising: Mutex<()>,
}

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        let (value, initialising) = Default::default();
        Self { value, is_published: false.into(), initialising }
    }

    #[track_caller]
    pub fn get(&self) -> Option<&T> {
        self.is_published.load(Acquire).then(|| self.value.get()).flatten()
    }

    #[track_caller]
    pub fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let _turn = self.initialising.lock();
        let value = self.value.get_or_init(init);
        self.is_published.store(true, Release);
        value
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Shows loom a lock inside another crate. Otherwise loom could switch threads while that lock
/// is held, and the model's one real thread would wait for itself.
#[derive(Debug, Default)]
pub(crate) struct UnseenLock(Mutex<()>);

impl UnseenLock {
    pub(crate) fn around<R>(&self, locking_call: impl FnOnce() -> R) -> R {
        let _guard = self.0.lock();
        locking_call()
    }
}

/// Loom's own `unpark` can wake a thread that waits for a mutex, and a mutex can lose its token.
#[derive(Default)]
struct Parker {
    token: loom::sync::Mutex<bool>,
    woken: loom::sync::Condvar,
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *self.token.lock().expect("a panic ends the model") = true;
        self.woken.notify_one();
    }
}

loom::thread_local!(static PARKER: Arc<Parker> = Arc::default());

pub(crate) fn park() {
    let parker = PARKER.with(Arc::clone);
    let mut token = parker.token.lock().expect("a panic ends the model");
    while !std::mem::take(&mut *token) {
        token = parker.woken.wait(token).expect("a panic ends the model");
    }
}

/// A waker that ends a [`park`] of the calling thread.
pub(crate) fn unparker() -> Waker {
    PARKER.with(Arc::clone).into()
}
