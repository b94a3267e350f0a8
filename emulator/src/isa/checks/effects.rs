//! What the rules need to know of an instruction: its unit, and the registers it reads and writes.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::Wait;
use super::matrix::Mfma;
use crate::isa::caches::Reach;
use crate::isa::memory::returns;
use crate::isa::syntax::{Instruction, Value};
use crate::isa::wave::{EXEC, FIRST_AGPR, M0, VCC};

/// Vector registers are numbered after the scalar ones.
const FIRST_VECTOR: u16 = 256;

/// Consecutive registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Registers {
    pub first: u16,
    pub count: u16,
}

impl Registers {
    pub const NONE: Registers = Registers { first: 0, count: 0 };
    pub const VCC: Registers = Registers { first: VCC as u16, count: 2 };
    pub const EXEC: Registers = Registers { first: EXEC as u16, count: 2 };
    pub const M0: Registers = Registers { first: M0 as u16, count: 1 };

    fn of(value: Value) -> Registers {
        match value {
            Value::Vgpr(first, count) => Registers { first: FIRST_VECTOR + first, count },
            Value::Sgpr(first, count) => Registers { first: first.into(), count: count.into() },
            _ => Registers::NONE,
        }
    }

    pub fn overlaps(self, other: Registers) -> bool {
        self.first.max(other.first) < (self.first + self.count).min(other.first + other.count)
    }

    pub fn is_vector(self) -> bool {
        self.first >= FIRST_VECTOR
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let named = [(Registers::VCC, "vcc"), (Registers::EXEC, "exec"), (Registers::M0, "m0")];
        if let Some((_, name)) = named.iter().find(|(known, _)| self.overlaps(*known)) {
            return out.write_str(name);
        }
        let (file, first) = match self.first.checked_sub(FIRST_VECTOR) {
            None => ('s', self.first),
            Some(first @ FIRST_AGPR..) => ('a', first - FIRST_AGPR),
            Some(first) => ('v', first),
        };
        match self.count {
            1 => write!(out, "{file}{first}"),
            count => write!(out, "{file}[{first}:{}]", first + count - 1),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// With branches, waits and messages.
    Scalar,
    Vector,
    ScalarMemory,
    /// Global, scratch and buffer instructions, and cache control.
    VectorMemory,
    Flat,
    Lds,
}

pub struct Effects {
    /// In its code object.
    pub offset: u32,
    pub name: Box<str>,
    pub unit: Unit,
    pub writes: Vec<Registers>,
    /// The operands that follow those that it writes, each in its place, then the implicit ones.
    pub reads: Vec<Registers>,
    /// The low half of its first word, which is the immediate of a wait or `s_setreg`.
    pub immediate: u16,
    pub wait: Option<Wait>,
    pub mfma: Option<Mfma>,
    pub is_dpp: bool,
    /// Whether its result goes to some other place in the register than the bottom.
    pub shifts_result: bool,
    /// Whether its scope is beyond the caches that a workgroup may have to itself.
    pub is_coherent: bool,
    pub is_system_wide: bool,
}

impl Effects {
    /// `parts` has two instructions where they are issued together.
    pub fn new(offset: u32, parts: &[Instruction]) -> Effects {
        let instruction = &parts[0];
        let unit = unit(instruction.name);
        let mut effects = Effects {
            offset,
            name: instruction.name.into(),
            unit,
            writes: Vec::new(),
            reads: Vec::new(),
            immediate: instruction.word as u16,
            wait: Wait::parse(instruction),
            mfma: Mfma::parse(instruction),
            is_dpp: instruction.flag("row_mask") || instruction.flag("dpp8"),
            shifts_result: unit == Unit::Vector && shifts_result(instruction),
            is_coherent: Reach::is_coherent(instruction),
            is_system_wide: instruction.modifier("scope") == Some("SCOPE_SYS"),
        };
        parts.iter().for_each(|part| effects.add_operands(part));
        effects
    }

    fn add_operands(&mut self, instruction: &Instruction) {
        let (name, results) = (instruction.name, results(instruction, self.unit));
        let operand = |index| {
            instruction.operand(index).map_or(Registers::NONE, |it| Registers::of(it.value))
        };
        self.writes.extend((0..results).map(operand));
        self.reads.extend((results..instruction.operands.len()).map(operand));
        if self.is_dpp || reads_results(instruction, self.shifts_result) {
            self.reads.extend((0..results).map(operand));
        }
        let any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if any(&["v_div_fmas", "v_dual_cndmask", "s_cbranch_vcc"]) {
            self.reads
                .push(Registers { count: instruction.machine.lanes as u16 / 32, ..Registers::VCC });
        }
        if any(&["s_movrel", "v_movrel", "s_sendmsg", "ds_gws"])
            || name.contains("_lds_")
            || instruction.flag("lds")
        {
            self.reads.push(Registers::M0);
        }
        if any(&["v_cmpx"]) || name.contains("exec_b") {
            self.writes.push(Registers::EXEC);
        }
    }

    pub fn starts_with(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn read(&self, index: usize) -> Registers {
        self.reads.get(index).copied().unwrap_or(Registers::NONE)
    }

    pub fn result(&self) -> Registers {
        self.writes.first().copied().unwrap_or(Registers::NONE)
    }

    pub fn writes_to(&self, registers: Registers) -> bool {
        self.writes.iter().any(|written| written.overlaps(registers))
    }

    pub fn is_vector_memory(&self) -> bool {
        matches!(self.unit, Unit::VectorMemory | Unit::Flat)
    }

    pub fn is_transcendental(&self) -> bool {
        self.starts_with(&["v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_"])
    }

    /// Whether it is a wait until the field of the dependency counters under `mask` is zero.
    pub fn waits_for_alu(&self, mask: u16) -> bool {
        matches!(&*self.name, "s_waitcnt_depctr" | "s_wait_alu") && self.immediate & mask == 0
    }
}

// Within one program, the offset stands for the instruction.
impl PartialEq for Effects {
    fn eq(&self, other: &Effects) -> bool {
        self.offset == other.offset
    }
}

impl Eq for Effects {}

impl Hash for Effects {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.offset.hash(hasher);
    }
}

fn unit(name: &str) -> Unit {
    let scalar_memory =
        ["s_load", "s_buffer", "s_memtime", "s_memrealtime", "s_dcache", "s_prefetch"];
    match name.split('_').next() {
        Some("v") => Unit::Vector,
        Some("ds") => Unit::Lds,
        Some("flat") => Unit::Flat,
        Some("global" | "scratch" | "buffer") => Unit::VectorMemory,
        _ if scalar_memory.iter().any(|prefix| name.starts_with(prefix)) => Unit::ScalarMemory,
        _ => Unit::Scalar,
    }
}

/// How many of its first operands it writes.
fn results(instruction: &Instruction, unit: Unit) -> usize {
    let name = instruction.name;
    let any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let count = match unit {
        Unit::Scalar => {
            usize::from(!any(&["s_cmp", "s_bitcmp", "s_set", "s_wait", "s_sleep", "s_barrier"]))
        }
        Unit::ScalarMemory => usize::from(any(&["_load", "time"])),
        Unit::Vector if any(&["_co_", "div_scale", "mad_u64", "mad_i64", "swap_b"]) => 2,
        Unit::Vector => usize::from(!(any(&["v_cmpx"]) && instruction.operands.len() == 2)),
        Unit::Lds => usize::from(any(&["_load", "_read", "_rtn", "permute", "swizzle"])),
        _ if any(&["_lds_"]) || instruction.flag("lds") => 0,
        _ => usize::from(any(&["_load"]) || (any(&["_atomic"]) && returns(instruction))),
    };
    count.min(instruction.operands.len())
}

/// Whether the old value of what it writes is an operand too.
fn reads_results(instruction: &Instruction, shifts_result: bool) -> bool {
    const ACCUMULATORS: [&str; 13] = [
        "mac_",
        "dot2c",
        "dot4c",
        "dot8c",
        "dot2acc",
        "writelane",
        "permlane",
        "v_swap",
        "s_cmov",
        "s_addk",
        "s_mulk",
        "s_bitset",
        "buffer_atomic",
    ];
    let name = instruction.name;
    ACCUMULATORS.iter().any(|part| name.contains(part))
        || name.starts_with("v_fma_mix") && name.ends_with("f16")
        || instruction
            .modifier("dst_unused")
            .map_or(shifts_result, |rest| rest == "UNUSED_PRESERVE")
}

fn shifts_result(instruction: &Instruction) -> bool {
    if let Some(field) = instruction.modifier("dst_sel") {
        return field != "DWORD";
    }
    // The destination's bit follows those of the sources.
    let selections = instruction.list("op_sel").unwrap_or_default();
    selections.iter().skip(instruction.operands.len().saturating_sub(1)).any(|&bit| bit != 0)
}
