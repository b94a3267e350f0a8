//! Machine code to text, through comgr.
//!
//! comgr's LLVM 19 predates two things that newer compilers emit for RDNA, and those are mended
//! here from the bits. One is naming the high half of a register in any 16-bit operand, which it
//! rejects or, worse, leaves out. The other is a constant in unused source fields.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{LazyLock, Mutex};

use comgr::{Comgr, Disassembler, Instruction};
use targets::{Family, TargetId};

use crate::lock;

const VOP3: u64 = 0b11_0101;
const VOP3_PACKED: u64 = 0b11_0011;

/// An instruction that comgr does not know at all, and one that is laid out the same.
struct StandIn {
    mask: u32,
    opcodes: [u32; 2],
    names: [&'static str; 2],
}

const UNKNOWN: [StandIn; 2] = [
    StandIn { mask: 0xffff_0000, opcodes: [0xd59c_0000, 0xd581_0000], names: ["b16", "b32"] },
    StandIn {
        mask: 0xfe01_fe00,
        opcodes: [0x7e00_cc00, 0x7e00_3800],
        names: ["v_swap_b16", "v_mov_b16"],
    },
];

/// The instruction at the start of `code`.
pub fn disassemble(target: TargetId, code: &[u8]) -> Result<Instruction, String> {
    static COMGR: LazyLock<Result<Comgr, String>> =
        LazyLock::new(|| Comgr::open().map_err(|error| error.to_string()));
    static DISASSEMBLERS: Mutex<BTreeMap<&str, Disassembler>> = Mutex::new(BTreeMap::new());
    // RDNA 3.5 is one instruction set, so all its members get what is mended here.
    let target = match target.family {
        Family::Rdna35 => target.ancestor().parse().unwrap_or(target),
        _ => target,
    };
    let word = code.first_chunk().ok_or("the wave ran past the end of the code")?;
    let mut disassemblers = lock(&DISASSEMBLERS);
    let disassembler = match disassemblers.entry(target.name) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            entry.insert(COMGR.as_ref()?.disassembler(target).map_err(|error| error.to_string())?)
        }
    };
    let mut bytes = [0; 16];
    let length = code.len().min(bytes.len());
    bytes[..length].copy_from_slice(&code[..length]);
    let mut bits = u128::from_le_bytes(bytes);
    let mut unknown = UNKNOWN.iter().filter(|_| target.generation() >= 11);
    let stand_in = unknown.find(|it| bits as u32 & it.mask == it.opcodes[0]);
    if let Some(StandIn { opcodes: [own, known], .. }) = stand_in {
        bits ^= u128::from(own ^ known);
    }
    let without = |cleared: u64| {
        let mut decoded =
            disassembler.decode(&(bits & !u128::from(cleared)).to_le_bytes()[..length])?;
        if let Some(StandIn { names: [own, known], .. }) = stand_in {
            decoded.text = decoded.text.replace(known, own);
        }
        (!decoded.text.contains("/*")).then_some(decoded)
    };
    mend(bits as u64, target.generation(), without)
        .ok_or_else(|| format!("{:#010x} is not an instruction", u32::from_le_bytes(*word)))
}

/// `without` decodes the instruction with some of its bits cleared.
fn mend(
    bits: u64,
    generation: u32,
    mut without: impl FnMut(u64) -> Option<Instruction>,
) -> Option<Instruction> {
    let encoding = bits >> 26 & 63;
    let is_long = generation >= 10 && [VOP3, VOP3_PACKED].contains(&encoding);
    let inline_zero =
        |field: u32| if is_long && bits >> field & 0x1ff == 0x80 { 0x80 << field } else { 0 };
    let unused = [0, inline_zero(50), inline_zero(50) | inline_zero(41)];
    // The bit that chooses the high half, for three sources and the destination.
    let choosers = match encoding {
        VOP3 if generation >= 11 => [1 << 11, 1 << 12, 1 << 13, 1 << 14],
        ..32 if generation >= 11 => short_choosers(bits),
        _ => [0; 4],
    };
    let set = choosers.iter().fold(0, |all, bit| all | bit & bits);
    // From none upwards, so that only bits which stand in the way are cleared.
    let subsets = std::iter::successors(Some(0), |&subset: &u64| {
        (subset != set).then(|| subset.wrapping_sub(set) & set)
    });
    let mut attempts = subsets.flat_map(|subset| unused.map(|fields| (subset, fields)));
    let (cleared, mut instruction) =
        attempts.find_map(|(subset, fields)| Some((subset, without(subset | fields)?)))?;

    let name = instruction.text.split_whitespace().next()?;
    let shown = ["op_sel", ".h"].iter().any(|mark| instruction.text.contains(mark));
    let dropped = encoding == VOP3 && name.contains("16") && !shown;
    let high = if dropped { set } else { cleared };
    if high != 0 {
        let [a, b, c, d] = choosers.map(|bit| u8::from(high & bit != 0));
        let selection = match name {
            _ if name.starts_with("v_fmamk") => [a, 0, b, d],
            _ if name.starts_with("v_fmac") => [a, b, d, d],
            _ => [a, b, c, d],
        };
        instruction.text += &format!(" op_sel:{selection:?}").replace(", ", ",");
    }
    Some(instruction)
}

/// In the one-word encodings it is the top bit of a register's number.
fn short_choosers(bits: u64) -> [u64; 4] {
    const ONE_SOURCE: u64 = 0x3f;
    const COMPARISON: u64 = 0x3e;
    let first = match bits & 0x1ff {
        // With DPP, the register is named in the next word.
        0xe9 | 0xea | 0xfa => 1 << 39,
        0x100.. => 1 << 7,
        _ => 0,
    };
    let format = bits >> 25 & 0x3f;
    [first, u64::from(format != ONE_SOURCE) << 16, 0, u64::from(format != COMPARISON) << 24]
}

#[cfg(test)]
mod tests {
    /// Encodings are clang 22's, for the instruction in each comment.
    #[test]
    fn high_halves_are_never_lost() {
        let cases: [(u64, &str); 7] = [
            // v_mov_b16_e64 v1.h, v2.h
            (0x0000_0102_d59c_4801, "v_mov_b16_e64 v1, v2 op_sel:[1,0,0,1]"),
            // v_add_f16_e32 v1.h, v2.h, v3.h
            (0x6503_0782, "v_add_f16_e32 v1, v2, v3 op_sel:[1,1,0,1]"),
            // v_add_f16_e64 v1.h, v2.h, v3.l
            (0x0002_0702_d532_4801, "v_add_f16_e64 v1, v2, v3 op_sel:[1,0,0,1]"),
            // v_cvt_f32_f16_e32 v1, v2.h
            (0x7e02_1782, "v_cvt_f32_f16_e32 v1, v2 op_sel:[1,0,0,0]"),
            // v_cmp_lt_f16_e32 vcc_lo, v1.h, v2.h
            (0x7c03_0581, "v_cmp_lt_f16_e32 vcc_lo, v1, v2 op_sel:[1,1,0,0]"),
            // v_fmac_f16_e32 v1.h, v2.h, v3.l
            (0x6d02_0782, "v_fmac_f16_e32 v1, v2, v3 op_sel:[1,0,1,1]"),
            // v_mov_b16_e32 v1.h, v2.h
            (0x7f02_3982, "v_mov_b16_e32 v1.h, v2.h"),
        ];
        for (bits, text) in cases {
            let decoded = super::disassemble("gfx1100".parse().unwrap(), &bits.to_le_bytes());
            assert_eq!(decoded.unwrap().text.trim(), text);
        }
    }
}
