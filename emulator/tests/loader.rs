//! Seeded damage to a code object: it is refused, or placed within the size that it states.
//! `fuzz/` does the same with coverage guidance.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use comgr::Comgr;
use emulator::code_object::CodeObject;

const LARGEST_IMAGE: usize = 16 << 20;

/// Code, a zero-filled variable, and a pointer to that.
fn code_object() -> Vec<u8> {
    let text = b".text\n s_endpgm
        .bss\n .globl zeros\n .type zeros,@object\n zeros: .zero 100\n .size zeros, 100
        .data\n .globl pointer\n .type pointer,@object\n pointer: .quad zeros+4\n .size pointer, 8";
    let (comgr, target) = (Comgr::open().unwrap(), "gfx1100".parse().unwrap());
    comgr.link(&[comgr.assemble(text, target).unwrap()], target).unwrap()
}

#[test]
fn a_pointer_gets_the_address_of_its_variable() {
    let bytes = code_object();
    let object = CodeObject::parse(&bytes).unwrap();
    let mut image = vec![0; object.size];
    object.place(&mut image);
    let [zeros, pointer] = ["zeros", "pointer"]
        .map(|name| &object.symbols.iter().find(|symbol| symbol.name == name).unwrap().range);
    let address = image.as_ptr() as usize + zeros.start + 4;
    assert_eq!(image[pointer.clone()], address.to_le_bytes());
}

#[test]
fn damaged_code_objects_are_placed_or_refused() {
    let (good, mut random, mut placed) = (code_object(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut bytes = good.clone();
        for _ in 0..random.usize(1..12) {
            bytes[random.usize(..good.len())] = [0, 0xff, 0x80, random.u8(..)][random.usize(..4)];
        }
        if let Ok(object) = CodeObject::parse(&bytes)
            && object.size <= LARGEST_IMAGE
        {
            object.place(&mut vec![0; object.size]);
            placed += 1;
        }
    }
    assert!((1000..19_000).contains(&placed), "{placed}");
}
