#![no_main]

libfuzzer_sys::fuzz_target!(
    init: strew::fuzzing::allow_parser_panics(),
    |bytes: &[u8]| strew::fuzzing::yaml(bytes)
);
