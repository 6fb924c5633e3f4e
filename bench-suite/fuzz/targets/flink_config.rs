#![no_main]

use slotwheel::flink::Config;
use slotwheel::graph::JobType;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let messages = match Config::parse(bytes) {
        Ok(config) => {
            assert_eq!(config.pool_builder().build().is_ok(), config.queues().is_ok());
            let schedulers =
                [JobType::Batch, JobType::Streaming].map(|it| config.scheduler(it).err());
            let others = [config.job_options(0).err(), config.queues().err()];
            let errors = schedulers.into_iter().chain(others).flatten();
            let warnings = config.warnings().into_iter().map(|warning| warning.to_string());
            warnings.chain(errors.map(|error| error.to_string())).collect()
        }
        Err(error) => vec![error.to_string()],
    };
    assert!(!messages.concat().contains(char::is_control), "{messages:?}");
});
