use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use slotwheel::flink::Config;
use slotwheel::job::AttemptState;
use slotwheel::scheduler::TaskTime;

use crate::vectors;

#[derive(Deserialize)]
struct Case {
    config: BTreeMap<String, String>,
    tasks: Vec<Task>,
    expect: Expect,
}

#[derive(Deserialize)]
struct Task {
    state: String,
    ms: u64,
    input_bytes: i64,
}

#[derive(Deserialize)]
struct Expect {
    slow: Vec<usize>,
}

impl Task {
    /// A task that is only created has no attempt.
    fn attempt(&self) -> Option<(AttemptState, TaskTime)> {
        let state = match self.state.as_str() {
            "CREATED" => return None,
            "SCHEDULED" => AttemptState::Scheduled,
            "DEPLOYING" => AttemptState::Deploying,
            "INITIALIZING" => AttemptState::Initializing,
            "RUNNING" => AttemptState::Running,
            "FINISHED" => AttemptState::Finished,
            "CANCELING" => AttemptState::Canceling,
            other => panic!("unknown state {other}"),
        };
        Some((
            state,
            TaskTime::new(Duration::from_millis(self.ms), self.input_bytes.try_into().ok()),
        ))
    }
}

#[test]
fn the_same_tasks_are_slow_as_in_flink() {
    for (line, Case { config, tasks, expect }) in vectors::load("slow-tasks.jsonl") {
        let detector = Config::from_pairs(config).unwrap().slow_task_detector();
        let attempts =
            tasks.iter().enumerate().filter_map(|(at, task)| Some((at, task.attempt()?)));
        let finished = attempts.clone().filter(|(_, (state, _))| *state == AttemptState::Finished);
        let finished: Vec<_> = finished.map(|(_, (_, taken))| taken).collect();
        let baseline = detector.baseline(tasks.len() as u32, &finished);
        let slow = attempts
            .filter(|&(_, (state, taken))| baseline.is_some_and(|b| b.is_slow(state, taken)));
        assert_eq!(slow.map(|(at, _)| at).collect::<Vec<_>>(), expect.slow, "line {line}");
    }
}
