#![no_main]

libfuzzer_sys::fuzz_target!(|input| keyway_fuzz::manifest(input));
