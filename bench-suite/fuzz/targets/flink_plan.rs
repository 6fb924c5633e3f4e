#![no_main]

use slotwheel::flink::{Config, Plan};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Plan::parse(bytes, &Config::new()) {
        Ok(plan) => {
            assert_eq!(plan.graph().topological_order().len(), plan.graph().vertices().len());
            slotwheel_fuzz::check_input(bytes);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    }
});
