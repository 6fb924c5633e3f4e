#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Without the mark, a mutation would not get as far as the reader.
    let is_marked = bytes.windows(13).any(|window| window == b"slotwheel-job");
    let mark = if is_marked { "" } else { "slotwheel-job = 1\n" };
    slotwheel_fuzz::check_input(&[mark.as_bytes(), bytes].concat());
});
