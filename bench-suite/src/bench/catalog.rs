//! Which subjects each workload runs on, and at what size.

use slotwheel::time::{CoarseClock as Coarse, MonotonicClock};

use super::pool::full_scan::FullScan;
#[cfg(feature = "peers")]
use super::pool::peers::{array_queue::ArrayQueue, async_pools, mutex_wheel::MutexWheel};
use super::pool::slotwheel::Slotwheel;
use super::pool::{bursts, cycle, expiry, fill, handoff, handover, placement, tail};
use super::sample::Measure;
use super::timers::{queue, script};
use super::workload::Workload::{self, *};
use super::{cut, floor, jobs, many_jobs};

#[derive(Clone, Copy)]
pub(super) enum Runner {
    /// Always measured.
    Own(Measure),
    /// Measured with `--peers`.
    #[cfg_attr(not(feature = "peers"), expect(dead_code))]
    Peer(Measure),
    /// Measured with `--flink`.
    Flink,
}

pub(super) struct Subject {
    pub(super) name: &'static str,
    pub(super) runner: Runner,
    /// An upper estimate of this process's memory for each slot, timer or task.
    pub(super) bytes_per_unit: u64,
    /// Left out unless asked for, to keep the default run short.
    pub(super) is_extra: bool,
}

const FLINK: Subject =
    Subject { name: "flink", runner: Runner::Flink, bytes_per_unit: 0, is_extra: false };

fn own(name: &'static str, measure: Measure) -> Subject {
    Subject { name, runner: Runner::Own(measure), bytes_per_unit: 170, is_extra: false }
}

/// The size at which `workload` runs when `--slots` is `slots`.
pub(super) fn size(workload: Workload, slots: usize) -> usize {
    match workload {
        PlanStreaming | PlanBatch | Failover => slots.min(jobs::PARALLELISM),
        Job => slots.min(slotwheel::graph::MAX_TASKS as usize),
        _ => slots,
    }
}

/// The smallest size at which `workload` makes sense: each thread must always find a slot.
pub(super) fn least_size(workload: Workload, threads: usize) -> usize {
    match workload {
        Hot | Churn => 4 * threads,
        TailSteady | TailCrowded | TailExpiry | TailExhausted => 4 * tail::CROWD,
        Handoff => 16,
        Job => 2,
        ManyJobs => many_jobs::TASKS_PER_JOB,
        Cut => cut::SLOTS_PER_WORKER,
        _ => 1,
    }
}

pub(super) fn subjects(workload: Workload) -> Vec<Subject> {
    let mut subjects = own_subjects(workload);
    #[cfg(feature = "peers")]
    subjects.extend(peers(workload).into_iter().map(|(name, measure)| Subject {
        name,
        runner: Runner::Peer(measure),
        bytes_per_unit: 300,
        is_extra: false,
    }));
    if matches!(
        workload,
        Reserve | Offer | IdleCheck | Expire | PlanStreaming | PlanBatch | Failover | Cut
    ) {
        subjects.push(FLINK);
    }
    subjects
}

fn own_subjects(workload: Workload) -> Vec<Subject> {
    type Declared = Slotwheel<true>;

    macro_rules! on_real_time {
        ($module:ident::$workload:ident) => {
            vec![
                own("slotwheel", $module::$workload::<Slotwheel, Coarse>),
                own("slotwheel-monotonic", $module::$workload::<Slotwheel, MonotonicClock>),
                own("slotwheel-declared", $module::$workload::<Declared, Coarse>),
                own("full-scan", $module::$workload::<FullScan, Coarse>),
            ]
        };
    }
    macro_rules! on_virtual_time {
        ($workload:ident) => {
            vec![
                own("slotwheel", expiry::$workload::<Slotwheel>),
                Subject {
                    is_extra: true,
                    ..own("slotwheel-declared", expiry::$workload::<Declared>)
                },
                own("full-scan", expiry::$workload::<FullScan>),
            ]
        };
    }
    macro_rules! plain {
        ($module:ident::$workload:ident) => {
            vec![
                own("slotwheel", $module::$workload::<Slotwheel>),
                own("full-scan", $module::$workload::<FullScan>),
            ]
        };
    }
    match workload {
        Floor => vec![Subject { bytes_per_unit: 0, ..own("two-cas", floor::two_cas) }],
        Hot => on_real_time!(cycle::hot),
        Churn => on_real_time!(cycle::churn),
        Burst => plain!(bursts::burst),
        Wave => plain!(bursts::wave),
        Handoff => plain!(handoff::handoff),
        Reserve => {
            let mut subjects = on_real_time!(fill::reserve);
            let by_id = own("slotwheel-by-id", fill::reserve_by_id::<Slotwheel, Coarse>);
            subjects.insert(1, Subject { is_extra: true, ..by_id });
            subjects
        }
        Offer => on_real_time!(fill::offer),
        IdleCheck => on_real_time!(expiry::idle_check),
        Expire => on_virtual_time!(expire),
        ExpireAll => plain!(expiry::expire_all),
        Upkeep => on_virtual_time!(upkeep),
        Placement => vec![
            own("first-free", placement::first_free),
            own("locality", placement::locality),
            own("spread", placement::spread),
            own("packed", placement::packed),
            own("previous", placement::previous),
        ],
        Handover => vec![own("slotwheel", handover::at_saturation)],
        Timers => vec![own("slotwheel", script::near::<queue::Slotwheel>)],
        TimersFar => vec![own("slotwheel", script::far::<queue::Slotwheel>)],
        PlanStreaming => vec![own("slotwheel", jobs::plan_streaming)],
        PlanBatch => vec![own("slotwheel", jobs::plan_batch)],
        Failover => vec![own("slotwheel", jobs::failover)],
        Job => vec![Subject { bytes_per_unit: 250, ..own("slotwheel", jobs::batch_job) }],
        ManyJobs => {
            let subjects = [
                own("slotwheel", many_jobs::many_jobs),
                own("slotwheel-queues", many_jobs::queued_jobs),
            ];
            subjects.map(|subject| Subject { bytes_per_unit: 2000, ..subject }).into()
        }
        Cut => {
            let subjects = [own("slotwheel", cut::best_fit), own("spread", cut::spread)];
            subjects.map(|subject| Subject { bytes_per_unit: 800, ..subject }).into()
        }
        TailSteady => plain!(tail::steady),
        TailCrowded => plain!(tail::crowded),
        TailExpiry => plain!(tail::expiry),
        TailExhausted => plain!(tail::exhausted),
    }
}

#[cfg(feature = "peers")]
fn peers(workload: Workload) -> Vec<(&'static str, Measure)> {
    use async_pools::{Bb8, Deadpool};

    use super::timers::peers::{DelayQueue, HashWheel, Heap, LazyHashWheel, Nexus};

    macro_rules! pools {
        ($workload:ident) => {
            vec![
                ("mutex-wheel", cycle::$workload::<MutexWheel, Coarse>),
                ("deadpool", cycle::$workload::<Deadpool, Coarse>),
                ("bb8", cycle::$workload::<Bb8, Coarse>),
                ("array-queue", cycle::$workload::<ArrayQueue, Coarse>),
            ]
        };
    }
    macro_rules! timers {
        ($workload:ident) => {
            vec![
                ("delay-queue", script::$workload::<DelayQueue>),
                ("nexus-timer", script::$workload::<Nexus>),
                ("hash-wheel", script::$workload::<HashWheel>),
                ("binary-heap", script::$workload::<Heap>),
                ("hash-wheel-lazy", script::$workload::<LazyHashWheel>),
            ]
        };
    }
    let mutex_wheel = |measure: Measure| vec![("mutex-wheel", measure)];
    match workload {
        Hot => pools!(hot),
        Churn => pools!(churn),
        Burst => mutex_wheel(bursts::burst::<MutexWheel>),
        Wave => mutex_wheel(bursts::wave::<MutexWheel>),
        Handoff => mutex_wheel(handoff::handoff::<MutexWheel>),
        ExpireAll => mutex_wheel(expiry::expire_all::<MutexWheel>),
        Timers => timers!(near),
        TimersFar => timers!(far),
        Offer => mutex_wheel(fill::offer::<MutexWheel, Coarse>),
        IdleCheck => mutex_wheel(expiry::idle_check::<MutexWheel, Coarse>),
        Expire => mutex_wheel(expiry::expire::<MutexWheel>),
        Upkeep => mutex_wheel(expiry::upkeep::<MutexWheel>),
        TailSteady => mutex_wheel(tail::steady::<MutexWheel>),
        TailCrowded => mutex_wheel(tail::crowded::<MutexWheel>),
        TailExpiry => mutex_wheel(tail::expiry::<MutexWheel>),
        TailExhausted => mutex_wheel(tail::exhausted::<MutexWheel>),
        _ => Vec::new(),
    }
}
