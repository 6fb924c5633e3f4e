#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| slotwheel_fuzz::check_input(bytes));
