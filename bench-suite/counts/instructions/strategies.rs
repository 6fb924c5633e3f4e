//! One placement and one scheduler, each run twice: through its trait, and with the same logic
//! written in the caller, which hands the kernel only the result.

use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::{Context as _, Result, ensure};
use slotwheel::graph::{JobGraph, JobType, TaskId, Vertex};
use slotwheel::job::{
    Action, Attempt, Context, HookResult, Job, Outcome, Produced, Report, Scheduler,
};
use slotwheel::placement::{FirstFree, FreeSlots, Hint, Placement, SlotInfo};
use slotwheel::{DefaultHost, Pool, SlotRef};

use crate::callgrind::counted;
use crate::cases::{OPERATIONS, SLOTS, filled};

/// Of two workers, picks the one that has been used less. There is one thread, so plain loads and
/// stores do for the counts.
struct TwoChoices {
    /// A slot of each worker.
    slots: OnceLock<Vec<SlotRef>>,
    uses: Vec<AtomicU32>,
}

impl TwoChoices {
    fn new() -> Self {
        Self { slots: OnceLock::new(), uses: (0..SLOTS / 8).map(|_| AtomicU32::new(0)).collect() }
    }

    fn learn<P: Placement>(&self, pool: &Pool<DefaultHost, P>) {
        self.slots.get_or_init(|| (0..SLOTS).step_by(8).filter_map(|id| pool.find(&id)).collect());
    }

    #[inline(always)]
    fn choose(&self, turn: u64) -> Option<SlotRef> {
        let [a, b] = [turn, turn * 7].map(|number| number as usize % self.uses.len());
        let worker = if self.uses[a].load(Relaxed) <= self.uses[b].load(Relaxed) { a } else { b };
        self.slots.get()?.get(worker).copied()
    }

    #[inline(always)]
    fn count(&self, worker: usize) {
        self.uses[worker].store(self.uses[worker].load(Relaxed) + 1, Relaxed);
    }

    fn check(&self) -> Result<u64> {
        ensure!(self.uses.iter().all(|uses| uses.load(Relaxed) > 0), "the choices were ignored");
        Ok(OPERATIONS)
    }
}

impl Placement for TwoChoices {
    #[inline]
    fn propose(&self, _: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        self.choose(hint.tag())
    }

    #[inline]
    fn on_acquire(&self, slot: SlotInfo) {
        self.count(slot.worker());
    }
}

/// Has no logic: proposes what the caller has chosen.
struct AsTold;

impl Placement for AsTold {
    #[inline]
    fn propose(&self, _: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        hint.previous_slot()
    }
}

pub(crate) fn placement_trait() -> Result<u64> {
    let (pool, _driver, profile) = filled(TwoChoices::new())?;
    pool.placement().learn(&pool);
    counted(&mut || {
        (0..OPERATIONS).try_for_each(|turn| {
            let hint = Hint::new().with_tag(turn);
            black_box(&pool).try_acquire_with(&profile, &hint).map(drop).context("no slot")
        })
    })?;
    pool.placement().check()
}

pub(crate) fn placement_inline() -> Result<u64> {
    let ((pool, _driver, profile), logic) = (filled(AsTold)?, TwoChoices::new());
    logic.learn(&pool);
    counted(&mut || {
        (0..OPERATIONS).try_for_each(|turn| {
            let hint = Hint::new().with_previous_slot(logic.choose(turn).context("no choice")?);
            let lease = black_box(&pool).try_acquire_with(&profile, &hint).context("no slot")?;
            logic.count(lease.worker().index());
            Ok(())
        })
    })?;
    logic.check()
}

const TASKS: u32 = 20_000;

/// Runs a vertex's tasks one after another.
#[inline(always)]
fn schedule_next(cx: &mut Context, finished: TaskId) -> HookResult {
    match finished.index() + 1 {
        TASKS => Ok(()),
        next => cx.schedule(&[TaskId::new(finished.vertex(), next)]),
    }
}

/// Starts the first task, and with `IN_HOOK` the others too.
struct InTurn<const IN_HOOK: bool>(TaskId);

impl<const IN_HOOK: bool> Scheduler for InTurn<IN_HOOK> {
    fn start(&mut self, cx: &mut Context) -> HookResult {
        cx.lay_out_as_configured()?;
        cx.schedule(&[self.0])
    }

    fn on_tasks_reset(&mut self, cx: &mut Context, tasks: &[TaskId]) -> HookResult {
        cx.schedule(tasks)
    }

    fn on_task_finished(
        &mut self,
        cx: &mut Context,
        attempt: &Attempt,
        _: &Produced,
    ) -> HookResult {
        if IN_HOOK { schedule_next(cx, attempt.task()) } else { Ok(()) }
    }
}

pub(crate) fn scheduler_trait() -> Result<u64> {
    run_in_turn::<true>()
}

pub(crate) fn scheduler_inline() -> Result<u64> {
    run_in_turn::<false>()
}

fn run_in_turn<const IN_HOOK: bool>() -> Result<u64> {
    let (pool, mut driver, _) = filled(FirstFree)?;
    let mut graph = JobGraph::builder("in turn", JobType::Batch);
    let first = TaskId::new(graph.vertex(Vertex::new("work").with_parallelism(TASKS)), 0);
    let mut job = Job::new(graph.build()?, InTurn::<IN_HOOK>(first), pool.client(1))?;
    counted(&mut || {
        while driver.has_work() {
            driver.poll(4096).for_each(drop);
            while let Some(action) = job.poll() {
                let Action::Deploy(deployment) = action else { continue };
                job.handle(Report::Finished(deployment.attempt(), Produced::new()));
                if !IN_HOOK {
                    job.with_scheduler(|_, cx| schedule_next(cx, deployment.task()))?;
                }
            }
        }
        Ok(())
    })?;
    ensure!(job.outcome() == Some(&Outcome::Finished), "the job ended as {:?}", job.outcome());
    Ok(TASKS.into())
}
