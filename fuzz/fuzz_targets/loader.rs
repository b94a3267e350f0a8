//! The emulator's loader: any bytes are refused, or are placed within the size that they state.
#![no_main]

use emulator::code_object::CodeObject;

const LARGEST_IMAGE: usize = 16 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(object) = CodeObject::parse(bytes)
        && object.size <= LARGEST_IMAGE
    {
        object.place(&mut vec![0; object.size]);
    }
});
