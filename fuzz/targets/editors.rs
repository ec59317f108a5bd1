#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| ctrlshft_fuzz::editors(text));
