#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| strew_fuzz::values(text));
