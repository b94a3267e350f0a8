//! The container reader: any bytes give PTX or an error.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for module in fatbin::modules(bytes).into_iter().flatten() {
        let choices = module.choices(86);
        assert_eq!(module.has_ptx(), !choices.is_empty());
        for text in choices.iter().flat_map(fatbin::Choice::unpack).flatten() {
            assert!(text.len() as u64 <= fatbin::MAX_UNPACKED_SIZE);
        }
    }
});
