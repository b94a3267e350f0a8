//! Moves whose register is chosen at run time by M0.

use crate::fault::{self, Fault};
use crate::isa::syntax::{Instruction, Kind, Value, arguments};
use crate::isa::wave::{M0, Row, WIDTH};
use crate::isa::{Class, Lowered, Op, infallible};

/// Which of a move's operands are indexed.
#[derive(Clone, Copy)]
struct Indexed {
    source: bool,
    destination: bool,
}

/// CDNA turns indexing on and off around ordinary moves. LLVM keeps such a run inside one block,
/// so this is followed while decoding, and any other use is refused.
#[derive(Default)]
pub struct Indexing(Option<Indexed>);

impl Indexing {
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// The outer `None` is for an instruction that has nothing to do with indexing.
    pub fn lower(&mut self, instruction: &Instruction) -> Option<Option<Lowered>> {
        let always =
            |source, destination| relative_move(instruction, Indexed { source, destination }, !0);
        Some(match (instruction.name, self.0) {
            ("v_movrels_b32", _) => always(true, false),
            ("v_movreld_b32", _) => always(false, true),
            ("v_movrelsd_b32", _) => always(true, true),
            ("s_set_gpr_idx_on", _) => self.turn_on(instruction),
            ("s_set_gpr_idx_off", _) => self.0.take().map(|_| Lowered::nothing(Class::Scalar)),
            ("v_mov_b32", Some(indexed)) => relative_move(instruction, indexed, 0xff),
            (name, Some(_)) if name.starts_with("v_") => None,
            _ => return None,
        })
    }

    fn turn_on(&mut self, instruction: &Instruction) -> Option<Lowered> {
        let operands = arguments(instruction.operands.get(1)?, "gpr_idx")?;
        let (source, destination) = (operands.contains(&"SRC0"), operands.contains(&"DST"));
        self.0 = Some(Indexed { source, destination });
        let index = instruction.scalar(0, Kind::B32)?;
        let enables = u32::from(source) << 12 | u32::from(destination) << 15;
        let op = infallible(move |wave| {
            wave.set_sgpr(M0, wave.sgpr(M0) & !0xf0ff | enables | index.read(wave) as u32 & 0xff);
        });
        Some(Lowered::new(Class::Scalar, op))
    }
}

fn relative_move(instruction: &Instruction, indexed: Indexed, index_bits: u32) -> Option<Lowered> {
    let (to, from) = (instruction.vgpr(0)?, instruction.value(1)?);
    let scalar = from.scalar(Kind::B32);
    let op: Op = Box::new(move |wave, _| {
        let (index, count) = (wave.sgpr(M0) & index_bits, u32::from(wave.allotment.vgprs));
        let moved = |register: u16, is_indexed: bool| {
            let register = u32::from(register).wrapping_add(if is_indexed { index } else { 0 });
            (register < count).then_some(register as u16)
        };
        // LLVM reads ahead of the test that guards an index, so only a write can be at fault.
        let to = moved(to, indexed.destination).ok_or_else(|| {
            let message = format!("index {index} leads past the kernel's {count} VGPRs");
            Fault::new(fault::Kind::Address, message)
        })?;
        for half in 0..wave.halves {
            let values = match from {
                Value::Vgpr(from, _) => *wave.row(moved(from, indexed.source).unwrap_or(0), half),
                _ => Row([scalar.map_or(0, |scalar| scalar.read(wave) as u32); WIDTH]),
            };
            wave.merge(to, half, (wave.exec() >> (half * WIDTH)) as u32, &values);
        }
        Ok(())
    });
    Some(Lowered::new(Class::Vector, op))
}
