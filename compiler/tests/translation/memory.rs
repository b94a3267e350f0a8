//! That addresses get their state spaces back.

use crate::{assembly, kernel};

#[test]
fn a_local_array_behind_generic_addresses_becomes_registers() {
    let body = ".local .align 8 .b8 depot[16]; mov.u64 d0, depot; cvta.local.u64 d1, d0; or.b64 d2, d1, 4; st.u32 [d2], t;
        add.u64 d3, d0, 2; ld.local.u32 r0, [d3 + 2]; st.u32 [a], r0;";
    let code = assembly(&kernel(body), "gfx1100");
    assert!(
        code.contains("global_store")
            && !code.contains("scratch_store")
            && !code.contains("flat_store"),
        "{code}"
    );
}

#[test]
fn a_generic_address_of_shared_memory_is_used_as_one() {
    let code = assembly(
        &kernel(
            "cvta.shared.u64 d0, tile; mad.wide.u32 d1, t, 4, d0; ld.u32 r0, [d1 + 64]; st.u32 [d0], r0;",
        ),
        "gfx1100",
    );
    assert!(
        code.contains("ds_load_b32") && code.contains("offset:64") && !code.contains("flat_load"),
        "{code}"
    );
}

#[test]
fn an_address_that_may_be_either_stays_flat() {
    let code = assembly(
        &kernel(
            "cvta.shared.u64 d0, tile; setp.eq.u32 p0, t, 0; selp.u64 d1, d0, a, p0; st.u32 [d1], t;",
        ),
        "gfx1100",
    );
    assert!(code.contains("flat_store"), "{code}");
}

#[test]
fn a_uniform_read_only_load_is_scalar() {
    let code = assembly(
        &kernel("st.global.u32 [a], t; ld.global.nc.u32 r0, [a + 4]; st.global.u32 [a + 8], r0;"),
        "gfx1100",
    );
    assert!(!code.contains("global_load"), "{code}");
}

#[test]
fn a_small_local_array_with_a_varying_index_needs_no_scratch() {
    let body = ".local .align 4 .b8 depot[28]; mov.u64 d0, depot; mad.wide.u32 d1, t, 4, d0; st.local.u32 [d1], t;
        mad.wide.u32 d2, n, 4, d0; ld.local.u32 r0, [d2 + 4]; st.u32 [a], r0;";
    assert!(!assembly(&kernel(body), "gfx1100").contains("scratch_store"));
    assert!(
        assembly(&kernel(&format!("{body} st.u64 [a + 8], d0;")), "gfx1100")
            .contains("scratch_store")
    );
}

#[test]
fn a_load_stays_before_a_barrier_though_its_use_lies_in_a_later_block() {
    let body = "mov.u32 r1, tile; add.u32 r1, r1, t; ld.shared.u32 r0, [r1]; bar.sync 0;
        setp.eq.u32 p0, n, 0; @p0 ret; st.global.u32 [a], r0;";
    let code = assembly(&kernel(&format!("st.shared.u32 [tile], t; {body}")), "gfx1100");
    assert!(code.find("ds_load").unwrap() < code.find("s_barrier").unwrap(), "{code}");
}
