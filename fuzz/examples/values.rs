#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| strew::fuzzing::values(text));
