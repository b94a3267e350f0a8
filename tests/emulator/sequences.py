"""Instructions that need something between them, by the manuals and LLVM's hazard recogniser.

Each is a rule, what comes first, what must come between, and what comes second. A number stands
for that many wait states. With no rule, nothing need come between.
"""

# v10 is zero, v[12:13] is the buffer's address, and nothing is outstanding.
PROLOGUE = "v_mov_b32 v10, 0; v_mov_b32 v12, s8; v_mov_b32 v13, s9; s_nop 7"
LOAD = "global_load_dword v1, v10, s[8:9]"
OTHER_LOAD = "global_load_dword v2, v10, s[8:9]"
FLAT_LOAD = "flat_load_dword v1, v[12:13]"
STORE = "global_store_dword v10, v10, s[8:9]"
ATOMIC = "global_atomic_add v10, v10, s[8:9]"
READ = "v_mov_b32 v3, v1"


def counters(generation):
    def wait(old, new, count):
        return f"s_wait_{new} {count}" if generation == 12 else f"s_waitcnt {old}({count})"

    def vm(count):
        return wait("vmcnt", "loadcnt", count)

    def lds(count):
        return wait("lgkmcnt", "dscnt", count)

    def scalar(count):
        return wait("lgkmcnt", "kmcnt", count)

    def needed_if(condition):
        return "load-wait" if condition else None

    scalar_loads = "s_load_dword s20, s[8:9], 0; s_load_dword s21, s[8:9], 0"
    yield "load-wait", f"{LOAD}; {OTHER_LOAD}; {vm(2)}", vm(1), READ
    yield "load-wait", LOAD, vm(0), "v_mov_b32 v1, 0"
    yield "load-wait", f"{LOAD}; s_branch 0; s_branch 0", vm(0), READ
    yield "load-wait", "ds_read_b32 v1, v10; ds_read_b32 v2, v10", lds(1), READ
    yield "load-wait", f"{scalar_loads}; {scalar(1)}", scalar(0), "s_mov_b32 s22, s20"
    yield "load-wait", f"ds_read_b32 v1, v10; {scalar_loads}; {lds(1)}", lds(0), READ
    yield "load-wait", f"{FLAT_LOAD}; {vm(0)}", lds(0), READ
    yield "load-wait", f"{FLAT_LOAD}; {lds(0)}", vm(0), READ
    yield "load-wait", FLAT_LOAD, f"{vm(0)}; {lds(0)}", FLAT_LOAD
    yield "load-wait", "ds_read_b32 v1, v10", lds(0), LOAD
    yield needed_if(generation == 9), f"{FLAT_LOAD}; {OTHER_LOAD}; {lds(0)}; {vm(1)}", vm(0), READ
    yield needed_if(generation > 9), f"{LOAD}; {STORE}; {vm(1)}", vm(0), READ
    yield needed_if(generation == 12), LOAD, vm(0), LOAD

    barrier = "s_barrier_signal -1; s_barrier_wait -1" if generation == 12 else "s_barrier"
    stores = {9: vm(0), 12: "s_wait_storecnt 0"}.get(generation, "s_waitcnt_vscnt null, 0")
    places = "v_lshlrev_b32 v4, 2, v0; v_xor_b32 v5, 256, v4"
    in_lds, in_memory = (
        f"{places}; ds_write_b32 v4, v0",
        f"{places}; global_store_dword v4, v0, s[8:9]",
    )
    yield "barrier-wait", in_lds, lds(0), f"{barrier}; ds_read_b32 v1, v5"
    yield None, in_lds, "", f"{barrier}; ds_read_b32 v1, v4; ds_read_b32 v2, v5 offset:512"
    # CDNA's waves share a compute unit, which keeps their accesses in order.
    rule = "barrier-wait" if generation > 9 else None
    yield rule, in_memory, stores, f"{barrier}; global_load_dword v1, v5, s[8:9]"


def write_backs(target):
    if target.startswith("gfx9"):
        first = "buffer_wbl2" if target == "gfx90a" else "buffer_wbl2 sc1"
        flag = STORE if target == "gfx90a" else f"{STORE} sc1"
        for second in (ATOMIC, flag, "s_barrier"):
            yield "write-back-wait", first, "s_waitcnt vmcnt(0)", second
    if target.startswith("gfx12"):
        for second in (ATOMIC, f"{STORE} scope:SCOPE_SYS"):
            yield "write-back-wait", "global_wb scope:SCOPE_SYS", "s_wait_storecnt 0", second
        yield None, "global_wb scope:SCOPE_DEV", "", ATOMIC


def cdna(target):
    newer = target != "gfx90a"
    write, lane = "v_mov_b32 v1, 0", "v_readfirstlane_b32 s20, v10"
    dpp, cmpx = "v_mov_b32_dpp v3, v1 row_shr:1", "v_cmpx_eq_u32 vcc, v10, v10"
    mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0"
    yield "mode-hazard", mode, 2, mode
    yield "mode-hazard", mode, 2, "s_getreg_b32 s20, hwreg(HW_REG_MODE)"
    yield "lane-hazard", write, 2, dpp
    yield "lane-hazard", cmpx, 5, dpp
    yield "lane-hazard", lane, 4, "v_readlane_b32 s21, v10, s20"
    yield "forwarding-hazard", "v_readfirstlane_b32 s8, v12", 5, LOAD
    yield "forwarding-hazard", "v_cmp_eq_u32 vcc, v10, v10", 4, "v_div_fmas_f32 v3, v10, v10, v10"
    yield "forwarding-hazard", "s_mov_b32 m0, 0", 1, "s_movrels_b32 s20, s21"
    yield (
        "forwarding-hazard",
        "global_store_dwordx4 v10, v[4:7], s[8:9]",
        1 + newer,
        "v_mov_b32 v6, 0",
    )
    yield None, "v_add_co_u32 v3, vcc, v10, v10", "", "v_addc_co_u32 v4, vcc, v10, v10, vcc"
    yield None, "v_cmp_eq_u32 vcc, v10, v10", "", "v_cndmask_b32 v4, v10, v10, vcc"
    half = "v_mov_b32_sdwa v1, v10 dst_sel:WORD_1 dst_unused:UNUSED_PAD"
    for rule, first, states, second in [
        ("forwarding-hazard", lane, 2, "v_mov_b32 v3, s20"),
        ("lane-hazard", write, 1, "v_readfirstlane_b32 s20, v1"),
        ("lane-hazard", cmpx, 4, lane),
        ("forwarding-hazard", "v_rcp_f32 v1, v10", 1, READ),
        ("forwarding-hazard", half, 1, READ),
    ]:
        yield rule if newer else None, first, states, second
    if target == "gfx950":
        into_lds = (
            "v_lshlrev_b32 v4, 2, v0; s_nop 0; v_readfirstlane_b32 s20, v4; s_mov_b32 m0, s20"
        )
        into_lds += "; v_xor_b32 v5, 256, v4; global_load_lds_dword v10, s[8:9]"
        yield "barrier-wait", into_lds, "s_waitcnt vmcnt(0)", "s_barrier; ds_read_b32 v1, v5"
        yield "lane-hazard", write, 2, "v_permlane32_swap_b32 v1, v2"
        yield "lane-hazard", cmpx, 4, "v_permlane16_swap_b32 v1, v2"


def mfma(target):
    def product(shape, result, addend, factor="v[4:5]"):
        return f"v_mfma_{shape} {result}, {factor}, {factor}, {addend}"

    def by_target(*states):
        return states[["gfx90a", "gfx942", "gfx950"].index(target)]

    small, large, double = "f32_16x16x16f16", "f32_32x32x8f16", "f64_16x16x4f64"
    first, wide = product(small, "v[16:19]", "v[32:35]"), product(double, "v[16:23]", "0")
    dot, read = "v_dot4_i32_i8 v1, v10, v10, v1", "v_mov_b32 v3, v16"
    for one, states, other in [
        ("v_mov_b32 v4, 0", 2, first),
        ("v_cmpx_eq_u32 vcc, v10, v10", 4, first),
        (first, by_target(11, 7, 8), read),
        (first, by_target(11, 7, 8), "v_mov_b32 v17, 0"),
        (first, by_target(11, 7, 8), "ds_write_b32 v10, v16"),
        (first, by_target(11, 7, 8), product(small, "v[24:27]", "0", "v[16:17]")),
        (first, by_target(8, 5, 6), product(small, "v[24:27]", "v[18:21]")),
        (first, by_target(7, 3, 3), "v_mov_b32 v32, 0"),
        (product(large, "v[16:31]", "0"), by_target(19, 11, 12), read),
        (product("f32_16x16x4f32", "v[16:19]", "0", "v4"), by_target(11, 10, 10), read),
        (wide, by_target(11, 11, 19), read),
        (wide, 18, "ds_write_b32 v10, v16"),
        (wide, 2, "v_fma_f64 v[2:3], v[4:5], v[4:5], v[4:5]"),
        (dot, 3, READ),
    ]:
        yield "matrix-hazard", one, states, other
    yield None, first, "", product(small, "v[16:19]", "v[16:19]")
    yield None, dot, "", dot
    rule = "matrix-hazard" if target == "gfx90a" else None
    yield rule, f"v_mov_b32 v1, 0; {wide}", 1, "ds_write_b32 v10, v1"


def rdna(target, generation):
    if generation == 10:
        yield "mode-hazard", "global_atomic_fmax v10, v10, s[8:9]", 3, "s_denorm_mode 15"
        return
    cmpx = "v_cmpx_eq_u32 v10, v10; v_nop"
    yield "lane-hazard", cmpx, "v_mov_b32 v1, v1", "v_permlane16_b32 v1, v1, s8, s8"
    last = 7 if generation == 11 else 3
    first = f"v_wmma_f32_16x16x16_f16 v[16:23], v[32:{32 + last}], v[32:{32 + last}], 0"
    second = f"v_wmma_f32_16x16x16_f16 v[24:31], v[16:{16 + last}], v[32:{32 + last}], 0"
    yield "matrix-hazard", first, "v_nop", second
    rule = "forwarding-hazard" if target == "gfx1100" else None
    reciprocal = "v_rcp_f32 v1, v10"
    yield rule, reciprocal, "s_waitcnt_depctr 0xfff", READ
    yield rule, reciprocal + "; v_mov_b32 v2, 0" * 5, "v_mov_b32 v2, 0", READ
    yield rule, f"{reciprocal}; v_rcp_f32 v2, v10", "v_rcp_f32 v2, v10", READ
    if generation == 11:
        yield rule, "v_mov_b32 v2, 0", "s_endpgm", "v_mad_u64_u32 v[2:3], null, v2, v10, 0"
    if generation == 12:
        seen, lane = "v_mov_b32 v3, s21", "v_readfirstlane_b32 s20, v10"
        select, compare = "v_cndmask_b32 v3, v1, v2, vcc_lo", "v_cmp_eq_u32 vcc_lo, v10, v10"
        yield "sgpr-hazard", f"{seen}; s_mov_b32 s20, 0", "s_wait_alu 0xfffe", "s_mov_b32 s22, s20"
        yield "sgpr-hazard", f"{seen}; s_mov_b32 s20, 0", "s_wait_alu 0xfffe", "v_mov_b32 v3, s20"
        yield "sgpr-hazard", f"{seen}; {lane}", "s_wait_alu 0xf1ff", "v_mov_b32 v3, s20"
        yield "sgpr-hazard", f"{select}; {compare}", "s_wait_alu 0xfffd", select
        yield None, "s_mov_b32 s20, 0", "", "v_mov_b32 v3, s20"
        yield None, f"{seen}; {lane}", "", "s_mov_b32 s22, s20"


def of(target):
    generation = int(target[3:-2])
    yield from counters(generation)
    yield from write_backs(target)
    yield from [*cdna(target), *mfma(target)] if generation == 9 else rdna(target, generation)
