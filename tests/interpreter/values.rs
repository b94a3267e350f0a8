//! Values that compilers have got wrong.

use interpreter::Launch;

use crate::{load, ptx_of, run_body, words};

/// `body` works on `a` to `d`.
fn compute(body: &str, threads: u32, operands: [u32; 4]) -> Vec<u32> {
    let body = format!(
        "ld.v4.u32 {{a, b, c, d}}, [data]; bar.sync 0; {body} st.v4.u32 [data], {{a, b, c, d}};"
    );
    let (results, outcome) = run_body(&body, &operands, |launch| launch.block[0] = threads);
    assert!(outcome.fault.is_none(), "{outcome:?}");
    results
}

#[test]
fn only_cc_instructions_set_the_carry() {
    let body = "add.u32 a, a, b; add.cc.u32 c, c, d; addc.cc.u32 a, a, 0; addc.u32 b, 0, 0;";
    assert_eq!(compute(body, 1, [u32::MAX, 1, 0, 0]), [0; 4]);
}

#[test]
fn after_a_subtraction_the_carry_means_no_borrow() {
    let body = "sub.cc.u32 c, a, b; addc.u32 d, 0, 0;";
    assert_eq!(compute(body, 1, [5, 3, 0, 0])[2..], [2, 1]);
    assert_eq!(compute(body, 1, [3, 5, 0, 0])[2..], [-2i32 as u32, 0]);
    assert_eq!(compute("add.cc.u32 c, a, b; subc.u32 d, 9, 4;", 1, [1, 2, 0, 0])[2..], [3, 4]);
}

#[test]
fn a_wide_product_keeps_the_masks_of_its_factors() {
    let body = "and.b32 a, a, 0xffffff; and.b32 b, b, 0xffffff; mov.b64 w, {c, d};
        mad.wide.u32 w, a, b, w; mov.b64 {c, d}, w;";
    assert_eq!(compute(body, 1, [0x100_0002, 3, 0, 0])[2..], [6, 0]);
}

#[test]
fn a_negative_zero_survives_narrowing() {
    let body = "mul.rn.f32 f, a, b; cvt.rn.f16.f32 h, f; cvt.u32.u16 a, h;";
    assert_eq!(compute(body, 1, [(-1f32).to_bits(), 0, 0, 0])[0], 0x8000);
}

#[test]
fn each_lanes_atomic_is_rounded_by_itself() {
    let body =
        ".shared .f32 s; st.shared.f32 [s], a; bar.sync 0; red.shared.add.f32 [s], 0f3f800000;
        bar.sync 0; ld.shared.b32 a, [s];";
    let large = 16_777_216f32.to_bits();
    assert_eq!(compute(body, 32, [large, 0, 0, 0])[0], large);
}

#[test]
fn nvccs_own_128_bit_division_is_right() {
    let mut host = load(&ptx_of("inputs/wide_division.cu", &["-G"]));
    let (dividend, output) = (192u128 << 64 | 5, host.allocate(32));
    let launch = Launch::new([1; 3], [1; 3], [192, 5, 7, output].map(u64::to_le_bytes).concat());
    host.run(&host.kernel("divide").unwrap(), &launch);
    assert_eq!(
        words(&host.download(output)),
        words(&[dividend / 7, dividend % 7].map(u128::to_le_bytes).concat())
    );
}
