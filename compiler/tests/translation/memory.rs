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
