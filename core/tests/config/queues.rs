//! The keys under `slotwheel.`.

use std::time::Duration;

use slotwheel::flink::Config;
use slotwheel::{BuildError, ClientOptions, QueueOptions};

#[test]
fn nested_and_flat_keys_give_the_queues_and_the_jobs_terms() {
    let text = "slotwheel:\n  queue: Ads.etl\n  weight: 3\n  priority: -2\n  max-slots: 7\n  \
                preemption.grace: 30 s\n  queues:\n    Ads:\n      min-slots: 4\n      lend: false\n      \
                etl: {weight: 2, priority: 1, max-slots: 9}\n";
    let mut config = Config::parse(text).unwrap();
    config.define("slotwheel.queues.Ads.etl.max-slots=5").unwrap();
    let etl = QueueOptions::new().weight(2).priority(1).max_slots(5);
    let ads = QueueOptions::new().min_slots(4).lends(false);
    assert_eq!(config.queues().unwrap(), [("Ads".into(), ads), ("Ads.etl".into(), etl)]);
    assert_eq!(
        (config.queue(), config.preemption_grace()),
        ("Ads.etl", Some(Duration::from_secs(30)))
    );
    assert_eq!(config.client_options(), ClientOptions::new().weight(3).priority(-2).max_slots(7));
    assert_eq!(config.warnings(), []);
    let (_, driver) = config.pool_builder().build().unwrap();
    assert!(driver.status().to_string().contains("Ads: weight 1, 4 reserved"));
}

#[test]
fn what_is_wrong_with_a_queue_is_said_with_its_name() {
    for (line, words) in [
        ("slotwheel.queues.bi.weight: 0", "line 1: slotwheel.queues.bi.weight cannot be \"0\""),
        ("slotwheel.queues.bi..x.weight: 1", "line 1: \"bi..x\" cannot be the name"),
        ("slotwheel.queue: [a, b]", "one queue"),
        ("slotwheel.priority: high", "a whole number"),
    ] {
        let error = Config::parse(line).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let config =
        Config::parse("slotwheel.queues.bi.min-slots: 3\nslotwheel.queues.bi.max-slots: 2")
            .unwrap();
    assert!(config.queues().unwrap_err().to_string().contains("\"bi\" has a minimum of 3"));
    assert_eq!(config.pool_builder().build().unwrap_err(), BuildError::Queues);
    for line in
        ["slotwheel.queues.bi.min-slot: 3", "slotwheel.queues.weight: 2", "slotwheel.grace: 1 s"]
    {
        assert_eq!(Config::parse(line).unwrap().warnings().len(), 1, "{line}");
    }
}
