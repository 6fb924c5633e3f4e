//! The keys that are read, and what to say about those that are not.

use super::diagnostic::Concern;
use super::form::Form::{self, *};

#[derive(Debug)]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) old_name: Option<&'static str>,
    pub(super) form: Form,
}

macro_rules! keys {
    ($($id:ident = $name:literal $(was $old:literal)?, $form:expr;)*) => {
        $(pub(super) const $id: &Key =
            &Key { name: $name, old_name: keys!(@old $($old)?), form: $form };)*
        const ALL: &[&Key] = &[$($id),*];
    };
    (@old) => { None };
    (@old $old:literal) => { Some($old) };
}

keys! {
    SCHEDULER = "jobmanager.scheduler", Choice(&["Default", "Adaptive", "AdaptiveBatch"]);
    SCHEDULER_MODE = "scheduler-mode", Choice(&["REACTIVE"]);
    RUNTIME_MODE = "execution.runtime-mode", Choice(&["STREAMING", "BATCH", "AUTOMATIC"]);
    SHUFFLE_MODE = "execution.batch-shuffle-mode", Choice(&[
        "ALL_EXCHANGES_PIPELINED",
        "ALL_EXCHANGES_BLOCKING",
        "ALL_EXCHANGES_HYBRID_FULL",
        "ALL_EXCHANGES_HYBRID_SELECTIVE",
    ]);
    CONSUME_CONSTRAINT = "jobmanager.partition.hybrid.partition-data-consume-constraint",
        Choice(&["ALL_PRODUCERS_FINISHED", "ONLY_FINISHED_PRODUCERS", "UNFINISHED_PRODUCERS"]);
    FAILOVER = "jobmanager.execution.failover-strategy", Choice(&["region", "full"]);
    PARALLELISM = "parallelism.default", CountOrOpen;
    MAX_PARALLELISM = "pipeline.max-parallelism", CountOrOpen;
    OVERRIDES = "pipeline.jobvertex-parallelism-overrides", Counts;
    CHAINING = "pipeline.operator-chaining.enabled" was "pipeline.operator-chaining", Flag;
    CHECKPOINT_INTERVAL = "execution.checkpointing.interval", DurationOrNever;
    LOCAL_RECOVERY = "execution.state-recovery.from-local" was "state.backend.local-recovery", Flag;

    REQUEST_TIMEOUT = "slot.request.timeout", Duration;
    IDLE_TIMEOUT = "slot.idle.timeout", Duration;
    HEARTBEAT_TIMEOUT = "heartbeat.timeout", PositiveDuration;
    HEARTBEAT_INTERVAL = "heartbeat.interval", PositiveDuration;
    LOAD_BALANCE = "taskmanager.load-balance.mode",
        Choice(&["NONE", "SLOTS", "MIN_RESOURCES", "TASKS"]);
    SLOTS_PER_WORKER = "taskmanager.numberOfTaskSlots", CountOrOpen;
    WORKER_IDLE_TIMEOUT = "resourcemanager.taskmanager-timeout"
        was "slotmanager.taskmanager-timeout", Duration;
    START_UP_TIME = "resourcemanager.standalone.start-up-time", DurationOrNever;
    MIN_SLOTS = "slotmanager.number-of-slots.min", Count(0);
    MAX_SLOTS = "slotmanager.number-of-slots.max", Count(1);

    WAIT_TIMEOUT = "jobmanager.adaptive-scheduler.submission.resource-wait-timeout"
        was "jobmanager.adaptive-scheduler.resource-wait-timeout", DurationOrNever;
    START_STABILIZATION = "jobmanager.adaptive-scheduler.submission.resource-stabilization-timeout"
        was "jobmanager.adaptive-scheduler.resource-stabilization-timeout", Duration;
    COOLDOWN = "jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling"
        was "jobmanager.adaptive-scheduler.scaling-interval.min", Duration;
    RESCALE_STABILIZATION =
        "jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout", Duration;
    MAX_CHECKPOINT_FAILURES =
        "jobmanager.adaptive-scheduler.rescale-trigger.max-checkpoint-failures", Count(1);
    MAX_TRIGGER_DELAY = "jobmanager.adaptive-scheduler.rescale-trigger.max-delay", Duration;

    AUTO_PARALLELISM = "execution.batch.adaptive.auto-parallelism.enabled", Flag;
    AUTO_MIN = "execution.batch.adaptive.auto-parallelism.min-parallelism"
        was "jobmanager.adaptive-batch-scheduler.min-parallelism", Count(1);
    AUTO_MAX = "execution.batch.adaptive.auto-parallelism.max-parallelism"
        was "jobmanager.adaptive-batch-scheduler.max-parallelism", Count(1);
    BYTES_PER_TASK = "execution.batch.adaptive.auto-parallelism.avg-data-volume-per-task"
        was "jobmanager.adaptive-batch-scheduler.avg-data-volume-per-task", PositiveSize;
    SOURCE_PARALLELISM = "execution.batch.adaptive.auto-parallelism.default-source-parallelism"
        was "jobmanager.adaptive-batch-scheduler.default-source-parallelism", Count(1);

    SPECULATION = "execution.batch.speculative.enabled"
        was "jobmanager.adaptive-batch-scheduler.speculative.enabled", Flag;
    MAX_ATTEMPTS = "execution.batch.speculative.max-concurrent-executions"
        was "jobmanager.adaptive-batch-scheduler.speculative.max-concurrent-executions", Count(1);
    BLOCK_DURATION = "execution.batch.speculative.block-slow-node-duration"
        was "jobmanager.adaptive-batch-scheduler.speculative.block-slow-node-duration", Duration;
    SPECULATE_SINKS = "slotwheel.speculate-sinks", Flag;
    CHECK_INTERVAL = "slow-task-detector.check-interval", PositiveDuration;
    SLOW_LOWER_BOUND = "slow-task-detector.execution-time.baseline-lower-bound", Duration;
    SLOW_RATIO = "slow-task-detector.execution-time.baseline-ratio",
        Real(|ratio| (0.0..1.0).contains(&ratio), "from 0 to below 1");
    SLOW_MULTIPLIER = "slow-task-detector.execution-time.baseline-multiplier",
        Real(|multiplier| multiplier > 0.0, "above 0");

    RESTART = "restart-strategy.type" was "restart-strategy", Choice(&[
        "none", "off", "disable",
        "fixed-delay", "fixeddelay",
        "failure-rate", "failurerate",
        "exponential-delay", "exponentialdelay",
    ]);
    FIXED_ATTEMPTS = "restart-strategy.fixed-delay.attempts", Count(0);
    FIXED_DELAY = "restart-strategy.fixed-delay.delay", Duration;
    RATE_FAILURES = "restart-strategy.failure-rate.max-failures-per-interval", Count(1);
    RATE_INTERVAL = "restart-strategy.failure-rate.failure-rate-interval", PositiveDuration;
    RATE_DELAY = "restart-strategy.failure-rate.delay", Duration;
    BACKOFF_INITIAL = "restart-strategy.exponential-delay.initial-backoff", PositiveDuration;
    BACKOFF_MAX = "restart-strategy.exponential-delay.max-backoff", PositiveDuration;
    BACKOFF_RESET = "restart-strategy.exponential-delay.reset-backoff-threshold", PositiveDuration;
    BACKOFF_MULTIPLIER = "restart-strategy.exponential-delay.backoff-multiplier",
        Real(|multiplier| multiplier > 1.0, "above 1");
    BACKOFF_JITTER = "restart-strategy.exponential-delay.jitter-factor",
        Real(|jitter| (0.0..=1.0).contains(&jitter), "from 0 to 1");
    BACKOFF_ATTEMPTS = "restart-strategy.exponential-delay.attempts-before-reset-backoff", Count(1);

    QUEUE = "slotwheel.queue", Queue;
    WEIGHT = "slotwheel.weight", Count(1);
    PRIORITY = "slotwheel.priority", Integer;
    CLIENT_MAX_SLOTS = "slotwheel.max-slots", Count(0);
    GRACE = "slotwheel.preemption.grace", DurationOrNever;
}

const HOSTS_CONCERN: &str = "talking to workers is left to the host";
const DROPPED_BY_FLINK: &str = "Flink 2 no longer applies it either";
const NO_AUTOSCALER: &str = "slotwheel has no autoscaler";
const IN_THE_PLAN: &str = "it shapes the plan, so it counts only in a plan that was made with it";
const RESULTS_ON_WORKERS: &str = "the host says which results are lost";
const NO_SUCH_SETTING: &str = "slotwheel has no such setting";

/// Scheduling keys of Flink's that change nothing here, and why.
const NOT_HONOURED: &[(&str, &str)] = &[
    ("akka.ask.timeout", HOSTS_CONCERN),
    ("pekko.ask.timeout", HOSTS_CONCERN),
    ("taskmanager.slot.timeout", HOSTS_CONCERN),
    ("heartbeat.rpc-failure-threshold", HOSTS_CONCERN),
    ("slot.request.max-interval", "the host learns of demand whenever it polls"),
    ("slotmanager.requirement-check.delay", "the host learns of demand whenever it polls"),
    ("slotwheel.sharing", "it is for the Flink adapter, and jobs always share one pool here"),
    ("cluster.evenly-spread-out-slots", "set taskmanager.load-balance.mode to SLOTS instead"),
    (
        "jobmanager.adaptive-scheduler.prefer-minimal-taskmanagers",
        "taskmanager.load-balance.mode chooses the workers for every scheduler",
    ),
    ("jobmanager.adaptive-scheduler.min-parallelism-increase", DROPPED_BY_FLINK),
    ("jobmanager.adaptive-scheduler.scaling-interval.max", DROPPED_BY_FLINK),
    ("job.autoscaler.enabled", NO_AUTOSCALER),
    ("kubernetes.operator.job.autoscaler.enabled", NO_AUTOSCALER),
    ("table.exec.resource.default-parallelism", IN_THE_PLAN),
    ("table.exec.shuffle-mode", IN_THE_PLAN),
    ("fine-grained.shuffle-mode.all-blocking", IN_THE_PLAN),
    ("table.optimizer.adaptive-broadcast-join.strategy", IN_THE_PLAN),
    ("table.optimizer.skewed-join-optimization.strategy", IN_THE_PLAN),
    ("shuffle-service-factory.class", RESULTS_ON_WORKERS),
    ("taskmanager.network.hybrid-shuffle.remote.path", RESULTS_ON_WORKERS),
    ("cluster.fine-grained-resource-management.enabled", "the graph says what a slot needs"),
    ("external-resources", "the host says what a worker has"),
];

/// Every key that starts with one of these is about scheduling.
const SCHEDULING_PREFIXES: &[&str] = &[
    "execution.batch.adaptive.",
    "execution.batch.job-recovery.",
    "execution.batch.speculative.",
    "jobmanager.adaptive-batch-scheduler.",
    "jobmanager.adaptive-scheduler.",
    "jobmanager.scheduler.",
    "pipeline.operator-chaining.",
    "resourcemanager.previous-worker.",
    "resourcemanager.start-worker.",
    "restart-strategy.",
    "slot.",
    "slotmanager.",
    "slotwheel.",
    "slow-task-detector.",
    "taskmanager.load-balance.",
];

/// The most edits by which a misspelling differs from its key. Real keys differ by more.
const NEAR: usize = 2;

fn names() -> impl Iterator<Item = (&'static Key, &'static str)> {
    ALL.iter().flat_map(|&key| [key.name].into_iter().chain(key.old_name).map(move |n| (key, n)))
}

/// The key that `written` names in any letter case, and the one of its names that it uses.
pub(super) fn find(written: &str) -> Option<(&'static Key, &'static str)> {
    names().find(|(_, name)| name.eq_ignore_ascii_case(written))
}

/// The vertex that `written` names, if it is one entry of the [`OVERRIDES`].
pub(super) fn overridden_vertex(written: &str) -> Option<&str> {
    written.strip_prefix(OVERRIDES.name)?.strip_prefix('.')
}

/// What to say about a key that [`find`] does not know. An unrelated key gets nothing.
pub(super) fn concern_about(written: &str) -> Option<Concern> {
    let lower = written.to_ascii_lowercase();
    if let Some(&(_, why)) = NOT_HONOURED.iter().find(|(name, _)| *name == lower) {
        return Some(Concern::NoEffect { why });
    }
    if let Some(meant) = nearest(written) {
        return Some(Concern::NearMiss { meant });
    }
    let about_scheduling = SCHEDULING_PREFIXES.iter().any(|prefix| lower.starts_with(prefix));
    about_scheduling.then_some(Concern::NoEffect { why: NO_SUCH_SETTING })
}

/// Compares letters alone, so that `SLOT_IDLE_TIMEOUT` and `slot.idleTimeout` are near as well.
fn nearest(written: &str) -> Option<&'static str> {
    let letters = |text: &str| text.replace(['.', '-', '_', ' '], "").to_ascii_lowercase();
    let written = letters(written);
    let distance = |name: &str| {
        let length = name.bytes().filter(u8::is_ascii_alphanumeric).count();
        (length.abs_diff(written.len()) <= NEAR)
            .then(|| strsim::osa_distance(&letters(name), &written))
            .filter(|&distance| distance <= NEAR)
    };
    let scored = names().filter_map(|(key, name)| Some((distance(name)?, key.name)));
    scored.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}
