//! Fatbins built here from the format's description. Real ones are read in `tests/programs`.
#![allow(clippy::unwrap_used, reason = "test helpers")]

use fatbin::{Error, Module, modules};
use proptest::prelude::*;

const PLAIN: u64 = 0;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

fn entry(kind: u16, sm: u32, flags: u64, text: &[u8]) -> Vec<u8> {
    let mut payload = match flags {
        LZ4 => lz4_flex::block::compress(text),
        ZSTD => {
            let mut packed = Vec::with_capacity(text.len() + 100);
            zstd_safe::compress(&mut packed, text, 1).unwrap();
            packed
        }
        _ => text.to_vec(),
    };
    let mut bytes = vec![0; 64];
    bytes[0..2].copy_from_slice(&kind.to_le_bytes());
    bytes[4] = 64;
    bytes[16..20].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    payload.resize(payload.len().next_multiple_of(8), 0);
    bytes[8..16].copy_from_slice(&payload.len().to_le_bytes());
    bytes[28..32].copy_from_slice(&sm.to_le_bytes());
    bytes[40..48].copy_from_slice(&flags.to_le_bytes());
    bytes[56..64].copy_from_slice(&text.len().to_le_bytes());
    [bytes, payload].concat()
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&[0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0], &entries.len().to_le_bytes(), &entries[..]].concat()
}

fn best(bytes: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    modules(bytes)?[0].choices(86)[0].unpack()
}

#[test]
fn each_packing_gives_the_text_without_padding() {
    for flags in [PLAIN, LZ4, ZSTD] {
        let bytes = fatbin(&[entry(1, 80, flags, b".version 8.0\n\0\0")]);
        assert_eq!(best(&bytes).unwrap(), [b".version 8.0\n"]);
    }
}

#[test]
fn the_highest_ptx_not_above_the_device_comes_first() {
    let bytes = fatbin(&[120, 52, 90, 80].map(|sm| entry(1, sm, PLAIN, b"x")));
    let order: Vec<_> = modules(&bytes).unwrap()[0].choices(86).iter().map(|c| c.sm).collect();
    assert_eq!(order, [80, 52, 90, 120]);
}

#[test]
fn machine_code_is_listed_and_empty_fatbins_are_not() {
    let bytes = [fatbin(&[]), vec![0; 8], fatbin(&[entry(2, 86, PLAIN, b"code")])].concat();
    let found = modules(&bytes).unwrap();
    assert_eq!(found.iter().map(Module::has_ptx).collect::<Vec<_>>(), [false]);
}

#[test]
fn linked_modules_give_a_file_for_each_part() {
    let first = fatbin(&[entry(1, 75, PLAIN, b"a75"), entry(1, 86, PLAIN, b"a86")]);
    let bytes = [first, fatbin(&[entry(1, 80, LZ4, b"b80")])].concat();
    let choices = Module::link(modules(&bytes).unwrap()).choices(86);
    assert_eq!(choices[0].unpack().unwrap(), [b"a86", b"b80"]);
    assert_eq!(choices[1].unpack().unwrap(), [b"a75", b"b80"]);
}

#[test]
fn a_claimed_terabyte_is_refused() {
    let mut bytes = fatbin(&[entry(1, 80, ZSTD, b"text")]);
    bytes[16 + 56..16 + 64].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    assert_eq!(best(&bytes), Err(Error::TooLarge(1 << 40)));
    bytes[8..16].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    assert_eq!(best(&bytes), Err(Error::Fatbin("a size reaches past its end")));
}

#[test]
fn a_cubin_of_ptx_files_tells_its_own_size_and_gives_them_back() {
    let cubin = fatbin::cubin_of(&["first\n", "second"]);
    // SAFETY: it is a whole cubin.
    assert_eq!(unsafe { fatbin::image_at(cubin.as_ptr()) }.unwrap(), cubin);
    assert_eq!(best(&cubin).unwrap(), [&b"first\n"[..], b"second"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_never_panics(edits in prop::collection::vec((4..260_usize, any::<u8>()), 1..6), cut in 4..400_usize) {
        let mut bytes = fatbin(&[PLAIN, LZ4, ZSTD].map(|flags| entry(1, 80, flags, &[b'a'; 50])));
        for (at, value) in edits {
            bytes[at] = value;
        }
        bytes.truncate(cut);
        for choice in modules(&bytes).iter().flatten().flat_map(|module| module.choices(86)) {
            drop(choice.unpack());
        }
    }
}
