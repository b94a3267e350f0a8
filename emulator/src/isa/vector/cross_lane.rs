//! Moving values between lanes: DPP, the permlane family, and single lanes.

use crate::isa::syntax::{Instruction, Kind, Value};
use crate::isa::wave::{Row, WIDTH, lanes_of};
use crate::isa::{Op, Wave, infallible};

/// Stands for a source lane that does not exist.
const OUTSIDE: u8 = u8::MAX;

/// A fixed pattern by which an instruction's first operand comes from other lanes.
pub struct Dpp {
    register: u16,
    words: u16,
    sources: [u8; 64],
    /// The lanes that the row and bank masks let be written.
    enabled: u64,
    /// Whether a lane with no source reads zero, rather than being left out.
    zero_fill: bool,
    fetch_inactive: bool,
}

impl Dpp {
    pub fn parse(instruction: &Instruction, operand: usize) -> Option<Dpp> {
        let source = pattern(instruction)?;
        let Value::Vgpr(register, words) = instruction.operand(operand)?.value else { return None };
        let lanes = 0..instruction.machine.lanes as i64;
        let [rows, banks] =
            ["row_mask", "bank_mask"].map(|name| instruction.number(name).unwrap_or(15));
        let enabled = (0..64).filter(|lane| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1);
        Some(Dpp {
            register,
            words: words.min(2),
            sources: std::array::from_fn(|lane| {
                source(lane as i64)
                    .filter(|from| lanes.contains(from))
                    .map_or(OUTSIDE, |from| from as u8)
            }),
            enabled: enabled.fold(0, |mask, lane| mask | 1 << lane),
            zero_fill: instruction.flag("bound_ctrl") || instruction.flag("dpp8"),
            fetch_inactive: instruction.flag("fi"),
        })
    }

    /// Gathers the operand, and returns the lanes that are to be written.
    #[inline(never)]
    pub fn stage(&self, wave: &Wave, staged: &mut [[Row; 2]; 2]) -> u64 {
        let readable = if self.fetch_inactive { u64::MAX } else { wave.exec() };
        let mut written = wave.exec() & self.enabled;
        for lane in lanes_of(written) {
            let from = self.sources[lane];
            let exists = from != OUTSIDE && readable >> from & 1 == 1;
            written &= !(u64::from(!exists && !self.zero_fill) << lane);
            for word in 0..self.words {
                staged[lane / WIDTH][usize::from(word)][lane % WIDTH] =
                    if exists { wave.lane(self.register + word, from.into()) } else { 0 };
            }
        }
        written
    }
}

/// The lane that each lane reads, if the instruction has a DPP modifier.
fn pattern(instruction: &Instruction) -> Option<Box<dyn Fn(i64) -> Option<i64>>> {
    if let Some(group) = instruction.list("quad_perm").or_else(|| instruction.list("dpp8")) {
        let size = group.len() as i64;
        return Some(Box::new(move |lane| {
            Some(lane / size * size + i64::from(group[(lane % size) as usize]))
        }));
    }
    fn in_row(lane: i64, place: i64) -> Option<i64> {
        (0..16).contains(&place).then_some(lane & !15 | place)
    }
    type Rule = fn(i64, i64) -> Option<i64>;
    const RULES: [(&str, Rule); 13] = [
        ("row_shl", |lane, n| in_row(lane, lane % 16 + n)),
        ("row_shr", |lane, n| in_row(lane, lane % 16 - n)),
        ("row_ror", |lane, n| in_row(lane, (lane - n) & 15)),
        ("row_mirror", |lane, _| Some(lane ^ 15)),
        ("row_half_mirror", |lane, _| Some(lane ^ 7)),
        ("row_share", in_row),
        ("row_newbcast", in_row),
        ("row_xmask", |lane, n| Some(lane ^ n)),
        ("row_bcast", |lane, n| Some((lane & !n) - 1)),
        ("wave_shl", |lane, _| Some(lane + 1)),
        ("wave_shr", |lane, _| Some(lane - 1)),
        ("wave_rol", |lane, _| Some((lane + 1) & 63)),
        ("wave_ror", |lane, _| Some((lane - 1) & 63)),
    ];
    let (name, rule) = RULES.into_iter().find(|(name, _)| instruction.flag(name))?;
    let amount = instruction.number(name).unwrap_or(0);
    Some(Box::new(move |lane| rule(lane, amount)))
}

/// `name` is what follows `v_`.
pub fn lower(name: &str, instruction: &Instruction) -> Option<Op> {
    match name {
        "readlane_b32" | "readfirstlane_b32" => {
            let (to, from) = (instruction.destination(0)?, instruction.vgpr(1)?);
            let chosen = instruction.scalar(2, Kind::B32);
            Some(infallible(move |wave| {
                let lane =
                    chosen.map_or(wave.exec().trailing_zeros().into(), |lane| lane.read(wave));
                wave.set_sgpr(to, wave.lane(from, lane as usize & (wave.lanes() - 1)));
            }))
        }
        "writelane_b32" => {
            let to = instruction.vgpr(0)?;
            let (value, lane) =
                (instruction.scalar(1, Kind::B32)?, instruction.scalar(2, Kind::B32)?);
            Some(infallible(move |wave| {
                let lane = lane.read(wave) as usize & (wave.lanes() - 1);
                wave.set_lane(to, lane, value.read(wave) as u32);
            }))
        }
        // It swaps the halves of a wave64, and does nothing in a wave32.
        "permlane64_b32" => Some(infallible(|_| {})),
        "permlane16_b32" | "permlanex16_b32" => {
            let (low, high) =
                (instruction.scalar(2, Kind::B32)?, instruction.scalar(3, Kind::B32)?);
            permute_rows(instruction, move |wave, lane| {
                ((low.read(wave) | high.read(wave) << 32) >> (lane % 16 * 4)) as usize
            })
        }
        "permlane16_var_b32" | "permlanex16_var_b32" => {
            let selectors = instruction.vgpr(2)?;
            permute_rows(instruction, move |wave, lane| wave.lane(selectors, lane) as usize)
        }
        "permlane16_swap_b32" => swap_rows(instruction, 16),
        "permlane32_swap_b32" => swap_rows(instruction, 32),
        _ => None,
    }
}

/// Swaps the first operand's lanes whose number has the bit `step` with the second's that lack it.
fn swap_rows(instruction: &Instruction, step: usize) -> Option<Op> {
    let registers = [instruction.vgpr(0)?, instruction.vgpr(1)?];
    let (fetch_inactive, zero_fill) = (instruction.flag("fi"), instruction.flag("bound_ctrl"));
    Some(infallible(move |wave| {
        let exec = wave.exec();
        let register = |lane: usize| registers[usize::from(lane & step == 0)];
        let values: [u32; 64] = std::array::from_fn(|lane| wave.lane(register(lane), lane));
        for lane in lanes_of(exec) {
            if fetch_inactive || exec >> (lane ^ step) & 1 == 1 {
                wave.set_lane(register(lane), lane, values[lane ^ step]);
            } else if zero_fill {
                wave.set_lane(register(lane), lane, 0);
            }
        }
    }))
}

/// Each lane reads the place that `select` gives it, in its own row of 16 or in the other one.
fn permute_rows(
    instruction: &Instruction,
    select: impl Fn(&Wave, usize) -> usize + Send + Sync + 'static,
) -> Option<Op> {
    let (to, from) = (instruction.vgpr(0)?, instruction.vgpr(1)?);
    let across = if instruction.name.contains("x16") { 16 } else { 0 };
    let [fetch_inactive, zero_fill] =
        [0, 1].map(|bit| instruction.bit("op_sel", bit) == Some(true));
    Some(infallible(move |wave| {
        let (exec, values) = (wave.exec(), *wave.row(from, 0));
        for lane in lanes_of(exec) {
            let source = (lane & 16 ^ across) | select(wave, lane) & 15;
            if fetch_inactive || exec >> source & 1 == 1 {
                wave.set_lane(to, lane, values[source]);
            } else if zero_fill {
                wave.set_lane(to, lane, 0);
            }
        }
    }))
}
