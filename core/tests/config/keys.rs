//! Old names, overrides, bad values and warnings.

use slotwheel::flink::{Config, ConfigError};

fn warnings(text: &str) -> Vec<String> {
    Config::parse(text).unwrap().warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn the_current_name_beats_the_old_one_in_either_order() {
    let (old, current) = ("restart-strategy: off\n", "restart-strategy.type: fixed-delay\n");
    for text in [format!("{old}{current}"), format!("{current}{old}")] {
        let config = Config::parse(&text).unwrap();
        assert_eq!(config.get("restart-strategy"), Some("fixed-delay"));
        assert_eq!(
            config.warnings().iter().map(|w| w.key()).collect::<Vec<_>>(),
            ["restart-strategy"]
        );
    }
}

#[test]
fn the_last_of_two_lines_wins() {
    let config = Config::parse("parallelism.default: 2\nparallelism.default: 3").unwrap();
    assert_eq!(config.default_parallelism(), Some(3));
}

#[test]
fn a_definition_beats_the_file_under_any_name() {
    let mut config = Config::parse("restart-strategy.type: fixed-delay").unwrap();
    config.define("restart-strategy = none").unwrap();
    assert_eq!(config.get("restart-strategy.type"), Some("none"));

    for bad in ["restart-strategy=always", "restart-strategy=", "restart-strategy", "=none"] {
        assert!(config.define(bad).is_err(), "{bad}");
        assert_eq!(config.get("restart-strategy.type"), Some("none"));
    }
}

#[test]
fn a_bad_value_names_its_key_and_the_forms_allowed() {
    for (key, value, forms) in [
        ("slot.idle.timeout", "1.5s", "d, h, min, s, ms"),
        ("slot.idle.timeout", "-1", "ISO-8601"),
        ("slot.idle.timeout", "[1, 2]", "ISO-8601"),
        ("slot.idle.timeout", &"9".repeat(60), "at most"),
        ("heartbeat.timeout", "5 ns", "1 ms or more"),
        ("jobmanager.scheduler", "ng", "Default, Adaptive, AdaptiveBatch"),
        ("jobmanager.adaptive-batch-scheduler.avg-data-volume-per-task", "1Gi", "kb, mb, gb"),
        ("execution.batch.speculative.enabled", "yes", "true, false"),
        ("taskmanager.numberOfTaskSlots", "0", "from 1 to 2147483647"),
        ("pipeline.max-parallelism", "-2", "or -1"),
        ("slow-task-detector.execution-time.baseline-ratio", "1.0", "below 1"),
        ("slow-task-detector.execution-time.baseline-multiplier", "NaN", "above 0"),
    ] {
        let error = Config::parse(format!("{key}: {value}")).unwrap_err();
        assert!(matches!(error, ConfigError::BadValue { key: named, .. } if named == key));
        assert!(error.to_string().contains(forms), "{error}");
    }
}

#[test]
fn near_misses_name_the_key_that_was_meant() {
    for typo in ["slot.idle.timout", "slot.idel.timeout", "SLOT_IDLE_TIMEOUT", "slots.idleTimeout"]
    {
        let expected = format!("line 1: \"{typo}\" is ignored: did you mean slot.idle.timeout?");
        assert_eq!(warnings(&format!("{typo}: 1 s")), [expected]);
    }
}

#[test]
fn a_key_in_another_letter_case_is_read_with_a_warning() {
    let config = Config::parse("taskmanager.numberoftaskslots: 3").unwrap();
    assert_eq!(config.slots_per_worker(), Some(3));
    assert!(config.warnings()[0].to_string().contains("read as taskmanager.numberOfTaskSlots"));
}

#[test]
fn keys_and_lines_without_effect_say_why() {
    for (line, why) in [
        ("cluster.evenly-spread-out-slots: true", "taskmanager.load-balance.mode"),
        ("jobmanager.adaptive-scheduler.scaling-interval.max: 1 h", "no longer applies"),
        ("execution.batch.adaptive.something-new: 1", "no such setting"),
        ("restart-strategy.fixed-delay.attempts: 3", "restart-strategy.type"),
        ("slot.idle.timeout:", "no value"),
        ("slot.idle.timeout:5s", "a colon and a space"),
        ("slot.idle.timeout = 5s", "a colon and a space"),
    ] {
        let warnings = warnings(&format!("rest.port: 1\n{line}\nblob.server.port: 2"));
        assert!(
            matches!(&warnings[..], [w] if w.starts_with("line 2") && w.contains(why)),
            "{warnings:?}"
        );
    }
}

#[test]
fn unrelated_keys_are_dropped_in_silence() {
    let text = "s3.secret-key: hunter2\nexecution.checkpointing.timeout: x\nheartbeat.timeout: 1\n";
    let config = Config::parse(text).unwrap();
    assert_eq!(config.warnings(), []);
    assert!(!format!("{config:?}").contains("hunter2"));
}

#[test]
fn messages_escape_and_shorten_what_they_quote() {
    let value = format!("\u{1b}[2J\n{}", "x".repeat(10_000));
    let message = Config::new().set("slot.idle.timeout", &value).unwrap_err().to_string();
    assert!(message.contains(r"\u{1b}[2J\n") && message.len() < 400, "{message}");
}

#[test]
fn parallelism_overrides_are_read_in_each_form() {
    let key = "pipeline.jobvertex-parallelism-overrides";
    for value in [
        "a1:4,b2:8",
        "'a1: 4, b2: 8'",
        "{a1: 4, 'b2': '8'}",
        "'{a1: 4, b2: 8}'",
        "\n  a1: 4\n  b2: 8",
    ] {
        let config = Config::parse(format!("{key}: {value}")).unwrap();
        assert_eq!(config.parallelism_overrides(), [("a1", 4), ("b2", 8)], "{value}");
        assert!(config.keys().all(|it| it.starts_with(key)) && config.warnings().is_empty());
    }
    for value in ["a1", "a1:0", "\n  a1: many"] {
        assert!(Config::parse(format!("{key}: {value}")).unwrap_err().to_string().contains(key));
    }
}
