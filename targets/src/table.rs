//! The table. Names, features and ELF numbers are those of LLVM's AMDGPU usage guide.

use crate::Family::{self, *};
use crate::{MatrixUnit, Processor};

/// Every processor and generic target.
pub static PROCESSORS: &[Processor] = &[
    row("gfx900", Gcn5, 0x2c),
    row("gfx902", Gcn5, 0x2d),
    row("gfx904", Gcn5, 0x2e),
    Processor { has_sramecc: true, ..with_dot_products(row("gfx906", Gcn5, 0x2f)) },
    row("gfx908", Cdna1, 0x30),
    row("gfx909", Gcn5, 0x31),
    row("gfx90a", Cdna2, 0x3f),
    row("gfx90c", Gcn5, 0x32),
    Processor { max_llvm: 20, ..row("gfx940", Cdna3, 0x40) },
    Processor { max_llvm: 20, ..row("gfx941", Cdna3, 0x4b) },
    row("gfx942", Cdna3, 0x4c),
    Processor { min_llvm: 20, lds_bytes: 160 << 10, ..row("gfx950", Cdna4, 0x4f) },
    row("gfx1010", Rdna1, 0x33),
    with_dot_products(row("gfx1011", Rdna1, 0x34)),
    with_dot_products(row("gfx1012", Rdna1, 0x35)),
    row("gfx1013", Rdna1, 0x42),
    row("gfx1030", Rdna2, 0x36),
    row("gfx1031", Rdna2, 0x37),
    row("gfx1032", Rdna2, 0x38),
    row("gfx1033", Rdna2, 0x39),
    row("gfx1034", Rdna2, 0x3e),
    row("gfx1035", Rdna2, 0x3d),
    row("gfx1036", Rdna2, 0x45),
    row("gfx1100", Rdna3, 0x41),
    row("gfx1101", Rdna3, 0x46),
    row("gfx1102", Rdna3, 0x47),
    row("gfx1103", Rdna3, 0x44),
    row("gfx1150", Rdna35, 0x43),
    row("gfx1151", Rdna35, 0x4a),
    row("gfx1152", Rdna35, 0x55),
    Processor { min_llvm: 20, ..row("gfx1153", Rdna35, 0x58) },
    row("gfx1200", Rdna4, 0x48),
    row("gfx1201", Rdna4, 0x4e),
    Processor { min_llvm: 22, lds_bytes: 320 << 10, ..row("gfx1250", Cdna5, 0x49) },
    Processor { min_llvm: 22, lds_bytes: 320 << 10, ..row("gfx1251", Cdna5, 0x5a) },
    row("gfx9-generic", Gcn5, 0x51),
    Processor { min_llvm: 20, matrix_wait_states: 19, ..row("gfx9-4-generic", Cdna3, 0x5f) },
    row("gfx10-1-generic", Rdna1, 0x52),
    row("gfx10-3-generic", Rdna2, 0x53),
    row("gfx11-generic", Rdna3, 0x54),
    row("gfx12-generic", Rdna4, 0x59),
];

/// A processor with what its whole family has.
const fn row(name: &'static str, family: Family, elf_machine: u8) -> Processor {
    let (generic, matrix) = match family {
        Gcn5 => (Some("gfx9-generic"), None),
        Cdna1 => (None, Some(MatrixUnit::MfmaCdna1)),
        Cdna2 => (None, Some(MatrixUnit::MfmaCdna2)),
        Cdna3 | Cdna4 => (Some("gfx9-4-generic"), Some(MatrixUnit::MfmaCdna3)),
        Rdna1 => (Some("gfx10-1-generic"), None),
        Rdna2 => (Some("gfx10-3-generic"), None),
        Rdna3 | Rdna35 => (Some("gfx11-generic"), Some(MatrixUnit::WmmaRdna3)),
        Rdna4 => (Some("gfx12-generic"), Some(MatrixUnit::WmmaRdna4)),
        // Its WMMA has shapes of its own, which are not used.
        Cdna5 => (None, None),
    };
    let coherent = matches!(family, Cdna2 | Cdna3 | Cdna4 | Cdna5);
    Processor {
        name,
        family,
        generic,
        elf_machine,
        matrix,
        lds_bytes: 64 << 10,
        has_xnack: matches!(family, Gcn5 | Cdna1 | Cdna2 | Cdna3 | Cdna4 | Cdna5 | Rdna1),
        has_sramecc: matches!(family, Cdna1 | Cdna2 | Cdna3 | Cdna4 | Cdna5),
        fine_grained_memory: coherent,
        hmm: coherent,
        textures: !coherent,
        min_llvm: 19,
        max_llvm: u32::MAX,
        has_byte_dot: !matches!(family, Gcn5 | Rdna1),
        has_half_dot: !matches!(family, Gcn5 | Rdna1 | Cdna5),
        has_bitop3: matches!(family, Cdna4 | Cdna5),
        has_remote_atomics: matches!(family, Cdna3 | Cdna4 | Cdna5 | Rdna4),
        steady_counter_khz: if matches!(family, Gcn5 | Cdna1 | Cdna2) { 25_000 } else { 100_000 },
        // gfx908 keeps its sums in registers that vector instructions cannot name.
        matrix_wait_states: match family {
            Cdna2 | Cdna3 => 11,
            Cdna4 => 19,
            _ => 0,
        },
    }
}

const fn with_dot_products(row: Processor) -> Processor {
    Processor { has_byte_dot: true, has_half_dot: true, ..row }
}
