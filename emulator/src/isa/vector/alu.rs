//! Runs a vector operation on its sources, applies the output modifiers, and writes the active lanes.
//!
//! As with sources, all but the plainest case is kept out of line.

use std::arch::x86_64::{_mm_castsi128_ps, _mm_loadu_si128, _mm_movemask_ps};
use std::sync::Arc;

use super::cross_lane::Dpp;
use super::lanes::{Inputs, Lane, Operation, Outputs};
use super::source::{Field, Source, flush, keep_bit, update};
use crate::isa::float::{Half, Real};
use crate::isa::syntax::Kind;
use crate::isa::wave::{EXEC, Row, WIDTH};
use crate::isa::{Mode, Op, Wave, wide_op};

/// Room for operands and results that are not simply a register.
#[derive(Default)]
pub struct Workspace {
    operands: [[Row; 2]; 4],
    /// The first operand after it has crossed lanes, by half.
    staged: [[Row; 2]; 2],
    outputs: [Outputs; 2],
}

/// The output modifiers of a float result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub scale: Option<f64>,
    pub clamp: bool,
    /// Before RDNA 4, scaling is off in IEEE mode and where subnormal results are kept.
    pub always_scales: bool,
}

impl Finish {
    fn apply<T: Real + Lane>(self, mode: Mode, [low, high]: &mut [Row; 2]) {
        let scales =
            self.always_scales || !(mode.is_ieee() || mode.0 & keep_bit(T::KIND) << 1 != 0);
        update(low, high, |mut value: T| {
            if let Some(scale) = self.scale.filter(|_| scales) {
                let scaled = T::product(mode, value.flushed(), T::nearest(scale)).flushed();
                value = if scaled.magnitude() == 0 { T::from_code(0) } else { scaled };
            }
            match value.wide() {
                _ if !self.clamp => value,
                wide if wide.is_nan() && !mode.clamps_nan_to_zero() => value,
                wide if wide > 0.0 => T::nearest(wide.min(1.0)),
                _ => T::from_code(0),
            }
        });
    }
}

/// What becomes of the bits of a register outside the field that is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Kept,
    Zeroed,
    SignExtended,
}

#[derive(Clone, Copy)]
pub enum Destination {
    None,
    /// The first register, and whether there are two.
    Vgpr(u16, bool),
    Field(u16, Field, Rest),
}

/// An operation with its operands.
pub struct Alu {
    operation: Operation,
    sources: Vec<Source>,
    finish: Option<Finish>,
    destination: Destination,
    /// The bit of the mode without which the result is flushed, if any.
    keeps: u32,
}

impl Alu {
    pub fn new(
        operation: Operation,
        sources: Vec<Source>,
        finish: Option<Finish>,
        destination: Destination,
    ) -> Alu {
        let keeps = operation.result.filter(|_| operation.flushes.1).map_or(0, keep_bit) << 1;
        Alu { operation, sources, finish, destination, keeps }
    }

    #[inline(always)]
    fn compute(&self, wave: &Wave, half: usize, workspace: &mut Workspace, slot: usize) {
        static UNUSED: Row = Row([0; WIDTH]);
        let mut inputs = Inputs { operands: [[&UNUSED; 2]; 4], mode: wave.mode };
        let places = inputs.operands.iter_mut().zip(&mut workspace.operands);
        for (source, (operand, room)) in self.sources.iter().zip(places) {
            *operand = source.fetch(wave, half, &workspace.staged[half], room);
        }
        let outputs = &mut workspace.outputs[slot];
        (self.operation.kernel)(&inputs, outputs);
        if self.finish.is_some() || self.keeps & !wave.mode.0 != 0 {
            // SAFETY: `host_is_supported` holds.
            unsafe { self.adjust(wave, outputs) };
        }
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn adjust(&self, wave: &Wave, outputs: &mut Outputs) {
        if let Some(finish) = self.finish {
            match self.operation.result {
                Some(Kind::F16) => finish.apply::<Half>(wave.mode, &mut outputs.words),
                Some(Kind::F32) => finish.apply::<f32>(wave.mode, &mut outputs.words),
                _ => finish.apply::<f64>(wave.mode, &mut outputs.words),
            }
        }
        if self.keeps & !wave.mode.0 != 0
            && let (Some(kind), [low, high]) = (self.operation.result, &mut outputs.words)
        {
            flush(kind, low, high);
        }
    }

    #[inline(always)]
    fn commit(&self, wave: &mut Wave, half: usize, active: u32, words: &mut [Row; 2]) {
        match self.destination {
            Destination::Vgpr(register, false) if active == u32::MAX => {
                *wave.row_mut(register, half) = words[0]
            }
            // SAFETY: `host_is_supported` holds.
            _ => unsafe { self.merge(wave, half, active, words) },
        }
    }

    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn merge(&self, wave: &mut Wave, half: usize, active: u32, [low, high]: &mut [Row; 2]) {
        match self.destination {
            Destination::None => {}
            Destination::Vgpr(register, wide) => {
                wave.merge(register, half, active, low);
                if wide {
                    wave.merge(register + 1, half, active, high);
                }
            }
            Destination::Field(register, field, rest) => {
                let kept = if rest == Rest::Kept { !field.mask() } else { 0 };
                let (old, bits) = (wave.row(register, half), Field { shift: 0, ..field });
                for lane in 0..WIDTH {
                    let value = bits.extract(low[lane], rest == Rest::SignExtended) << field.shift;
                    low[lane] = old[lane] & kept | value;
                }
                wave.merge(register, half, active, low);
            }
        }
    }

    /// The instruction that runs it on the active lanes. Its flags go to `flags`, and also to
    /// EXEC if `masks` is set.
    pub fn into_op(self, dpp: Option<Dpp>, flags: Option<u8>, masks: bool) -> Op {
        let shortcut = self.plain_registers().filter(|_| flags.is_none());
        let alu = Arc::new(self);
        let general = alu.clone().general_op(dpp, flags, masks);
        let Some((sources, to)) = shortcut else { return general };
        let keeps = alu.sources.iter().fold(alu.keeps, |keeps, source| keeps | source.keeps);
        wide_op(
            #[inline(always)]
            move |wave, context| {
                if !wave.is_full() || keeps & !wave.mode.0 != 0 {
                    return general(wave, context);
                }
                let outputs = &mut context.workspace.outputs[0];
                for half in 0..wave.halves {
                    let [a, b, c] = [
                        [wave.row(sources[0], half); 2],
                        [wave.row(sources[1], half); 2],
                        [wave.row(sources[2], half); 2],
                    ];
                    (alu.operation.kernel)(
                        &Inputs { operands: [a, b, c, c], mode: wave.mode },
                        outputs,
                    );
                    *wave.row_mut(to, half) = outputs.words[0];
                }
                Ok(())
            },
        )
    }

    /// Its sources and its destination, if they are all single, unmodified vector registers.
    fn plain_registers(&self) -> Option<([u16; 3], u16)> {
        let (Destination::Vgpr(to, false), None) = (self.destination, self.finish) else {
            return None;
        };
        let mut registers = [to; 3];
        for (index, source) in self.sources.iter().enumerate() {
            *registers.get_mut(index)? = source.plain.filter(|_| !source.wide)?[0];
        }
        Some((registers, to))
    }

    fn general_op(self: Arc<Alu>, dpp: Option<Dpp>, flags: Option<u8>, masks: bool) -> Op {
        wide_op(
            #[inline(always)]
            move |wave, context| {
                let workspace = &mut context.workspace;
                let enabled = match &dpp {
                    Some(dpp) => dpp.stage(wave, &mut workspace.staged),
                    None => wave.exec(),
                };
                let mut set = 0;
                for half in 0..wave.halves.min(2) {
                    let active = (enabled >> (half * WIDTH)) as u32;
                    if active != 0 {
                        self.compute(wave, half, workspace, 0);
                        self.commit(wave, half, active, &mut workspace.outputs[0].words);
                        if flags.is_some() {
                            set |= u64::from(gather(&workspace.outputs[0].flags)) << (half * WIDTH);
                        }
                    }
                }
                if let Some(register) = flags {
                    wave.set_mask(register, set & enabled);
                    if masks {
                        wave.set_mask(EXEC, set & enabled);
                    }
                }
                Ok(())
            },
        )
    }

    /// The instruction that runs two, both reading before either writes.
    pub fn into_paired_op(pair: [Alu; 2]) -> Op {
        wide_op(
            #[inline(always)]
            move |wave, context| {
                let workspace = &mut context.workspace;
                for half in 0..wave.halves.min(2) {
                    let active = (wave.exec() >> (half * WIDTH)) as u32;
                    if active != 0 {
                        for (slot, alu) in pair.iter().enumerate() {
                            alu.compute(wave, half, workspace, slot);
                        }
                        for (alu, outputs) in pair.iter().zip(&mut workspace.outputs) {
                            alu.commit(wave, half, active, &mut outputs.words);
                        }
                    }
                }
                Ok(())
            },
        )
    }

    /// The instruction that runs it on scalars whatever EXEC is, with its result or flag in `to`.
    pub fn into_scalar_op(self, to: u8) -> Op {
        Box::new(move |wave, context| {
            self.compute(wave, 0, &mut context.workspace, 0);
            let Outputs { words, flags } = &context.workspace.outputs[0];
            wave.set_sgpr(to, if self.operation.sets_flags { flags[0] & 1 } else { words[0][0] });
            Ok(())
        })
    }
}

/// The top bit of each lane.
#[inline(always)]
fn gather(flags: &Row) -> u32 {
    let mut mask = 0;
    for (index, four) in flags.as_chunks::<4>().0.iter().enumerate() {
        // SAFETY: every x86-64 has SSE2, and the chunk is 16 bytes.
        let bits =
            unsafe { _mm_movemask_ps(_mm_castsi128_ps(_mm_loadu_si128(four.as_ptr().cast()))) };
        mask |= (bits as u32) << (4 * index);
    }
    mask
}
