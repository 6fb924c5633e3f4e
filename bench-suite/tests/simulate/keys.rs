//! Nothing that the user sets is passed over in silence.

use crate::command::{Folder, numbers, warnings};

#[test]
fn a_configuration_with_no_known_key_says_where_keys_are_looked_for() {
    for config in ["helm-values.yaml", "compose.yaml"] {
        let warning = warnings(&Folder::samples().run(&format!("explain.txt --config {config}")));
        assert!(
            warning.contains("no scheduling key was read")
                && warning.contains("flinkConfiguration"),
            "{warning}"
        );
    }
}

#[test]
fn a_key_that_is_not_modelled_gets_a_warning() {
    let cases = [
        ("heartbeat.timeout=10s", "slotwheel"),
        ("job.autoscaler.enabled=true", "slotwheel"),
        ("execution.batch.job-recovery.enabled=true", "flink"),
        ("resourcemanager.standalone.start-up-time=1min", "slotwheel"),
        ("slotwheel.preemption.grace=1s", "flink"),
    ];
    for (definition, like) in cases {
        let (key, value) = definition.split_once('=').unwrap();
        let samples =
            Folder::samples().and("conf", format!("parallelism.default: 2\n{key}: {value}"));
        let warning = warnings(&samples.run(&format!("hog.toml --config conf --like {like}")));
        assert!(warning.contains(key), "{key}: {warning}");
    }
    let run = Folder::with(include_str!("files/plan.json"))
        .run("-D execution.batch-shuffle-mode=ALL_EXCHANGES_HYBRID_FULL");
    assert!(warnings(&run).contains("execution.batch-shuffle-mode has no effect"));
}

#[test]
fn files_that_disagree_on_the_cluster_get_a_warning() {
    let with = |slots, idle| {
        let keys = format!("numberOfTaskSlots = {slots}\nslot.idle.timeout = '{idle}'");
        include_str!("files/what-if/hog.toml").replace("numberOfTaskSlots = 4", &keys)
    };
    let folder = Folder::with(with(4, "1 min")).and("other", with(2, "60s"));
    let warning = warnings(&folder.run("other"));
    assert!(
        warning.starts_with("other: the files disagree on taskmanager.numberOfTaskSlots"),
        "{warning}"
    );
    assert_eq!(warning.lines().count(), 1);
    assert_eq!(warnings(&folder.run("other -D taskmanager.numberOfTaskSlots=3")), "");
}

#[test]
fn minus_one_slots_means_one() {
    let run = Folder::samples().run("hog.toml -D taskmanager.numberOfTaskSlots=-1");
    assert_eq!(numbers(&run, ["workers", "peak_slots"]), [1, 1]);
}

#[test]
fn the_assumed_workers_are_those_of_the_run() {
    let run = Folder::samples().run("hog.toml guest.toml");
    assert_eq!(run["workers"], 2);
    assert!(run["assumptions"].to_string().contains("the cluster has 2 workers"));
}
