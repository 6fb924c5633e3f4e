#![no_main]

use slotwheel::flink::Config;
use slotwheel::graph::JobType;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let messages = match Config::parse(bytes) {
        Ok(config) => {
            config.pool_builder().build().expect("every value was checked when it was set");
            let schedulers =
                [JobType::Batch, JobType::Streaming].map(|it| config.scheduler(it).err());
            let errors = schedulers.into_iter().chain([config.job_options(0).err()]).flatten();
            let warnings = config.warnings().into_iter().map(|warning| warning.to_string());
            warnings.chain(errors.map(|error| error.to_string())).collect()
        }
        Err(error) => vec![error.to_string()],
    };
    assert!(!messages.concat().contains(char::is_control), "{messages:?}");
});
