//! Barriers, and what the threads of a warp compute together (9.7.9.6, 9.7.13).

use std::cmp::Ordering;

use ptx_parser::Type;
use ptx_parser::isa::{Mod, Opcode};

use super::Decoder;
use super::atomic::combine;
use crate::code::{Barrier, Collective, Column, Exchange, LANES, Members, Op, Reduction, Slot};
use crate::float::{Format, Skew, arithmetic};
use crate::word::{Integer, each_bit, mask};

/// The lanes among `lanes` whose value is `wanted`.
fn lanes_with(lanes: u32, column: &Column, wanted: u64) -> u32 {
    each_bit(lanes).filter(|&lane| column[lane] == wanted).fold(0, |all, lane| all | 1 << lane)
}

/// The lane that `shfl` reads, if that is in range.
fn source_lane(mode: Mod, lane: i64, b: i64, c: i64) -> Option<usize> {
    let (b, clamp, segment) = (b & 31, c & 31, c >> 8 & 31);
    let (first, last) = (lane & segment, lane & segment | clamp & !segment);
    let source = match mode {
        Mod::Up => lane - b,
        Mod::Down => lane + b,
        Mod::Bfly => lane ^ b,
        _ => first | b & !segment,
    };
    (if mode == Mod::Up { source >= last } else { source <= last }).then_some(source as usize)
}

impl Decoder<'_, '_> {
    pub fn collective(
        &mut self,
        members: Members,
        (inputs, outputs): (Vec<Slot>, Vec<Slot>),
        compute: impl Fn(&mut Exchange) + Send + Sync + 'static,
    ) {
        let steps = &self.out.function.ops[self.first_op..];
        let step = steps.iter().filter(|op| matches!(op, Op::Collective(_))).count();
        let qualifiers =
            (self.instruction.opcode, self.instruction.modifiers, self.instruction.types, step);
        let compute = Box::new(compute);
        self.out.push(Op::Collective(Box::new(Collective {
            qualifiers,
            members,
            inputs,
            outputs,
            compute,
        })));
    }

    /// For an instruction whose operands are `results`, values, and a member mask if it is `.sync`.
    fn exchange(
        &mut self,
        results: usize,
        compute: impl Fn(&mut Exchange) + Send + Sync + 'static,
    ) {
        let count = self.instruction.operands.len();
        let mut inputs: Vec<_> = (results..count).map(|operand| self.source(operand)).collect();
        let members = inputs.pop_if(|_| self.has(Mod::Sync)).map_or(Members::Active, Members::Mask);
        let outputs = (0..results).map(|operand| self.destination(operand)).collect();
        self.collective(members, (inputs, outputs), compute);
    }

    pub fn warp(&mut self) {
        let mode = self
            .instruction
            .modifiers
            .iter()
            .copied()
            .find(|&it| !matches!(it, Mod::Sync | Mod::Abs | Mod::KeepNan));
        let mode = mode.unwrap_or(Mod::Sync);
        match self.instruction.opcode {
            Opcode::Bar | Opcode::Barrier => self.barrier(),
            Opcode::BarWarp => self.exchange(0, |_| {}),
            Opcode::Activemask => {
                self.out.layout.latitude.machine =
                    Some("`activemask`, whose value depends on the GPU");
                self.exchange(1, |warp| warp.outputs[0] = [warp.lanes.into(); LANES]);
            }
            Opcode::Shfl => self.exchange(2, move |Exchange { lanes, skew, inputs, outputs }| {
                for lane in each_bit(*lanes) {
                    let source = source_lane(
                        mode,
                        lane as i64,
                        inputs[1][lane] as i64,
                        inputs[2][lane] as i64,
                    );
                    outputs[0][lane] = match source.unwrap_or(lane) {
                        source if *lanes >> source & 1 == 1 => inputs[0][source],
                        _ => Skew(*skew).anything(0) & mask(32),
                    };
                    outputs[1][lane] = source.is_some().into();
                }
            }),
            Opcode::Vote => self.exchange(1, move |warp| {
                let ayes = lanes_with(warp.lanes, &warp.inputs[0], 1);
                warp.outputs[0].fill(match mode {
                    Mod::All => (ayes == warp.lanes).into(),
                    Mod::Any => (ayes != 0).into(),
                    Mod::Uni => (ayes == 0 || ayes == warp.lanes).into(),
                    _ => ayes.into(),
                });
            }),
            Opcode::Match => {
                self.exchange(2, move |Exchange { lanes, inputs, outputs, .. }| {
                    for lane in each_bit(*lanes) {
                        let alike = lanes_with(*lanes, &inputs[0], inputs[0][lane]);
                        outputs[0][lane] =
                            if mode == Mod::Any || alike == *lanes { alike.into() } else { 0 };
                        outputs[1][lane] = (alike == *lanes).into();
                    }
                })
            }
            Opcode::Elect => self.exchange(2, |warp| {
                let leader = warp.lanes.trailing_zeros();
                warp.outputs[0].fill(leader.into());
                warp.outputs[1] = std::array::from_fn(|lane| (lane as u32 == leader).into());
            }),
            Opcode::Redux => self.reduce(mode),
            _ => self.unknown(),
        }
    }

    fn reduce(&mut self, operation: Mod) {
        let (ty, keeps_nan) = (self.instruction.ty(), self.has(Mod::KeepNan));
        let kept = mask(if self.has(Mod::Abs) { 31 } else { 32 });
        let wanted = if operation == Mod::Min { Ordering::Less } else { Ordering::Greater };
        self.exchange(1, move |warp| {
            let values = each_bit(warp.lanes).map(|lane| warp.inputs[0][lane] & kept);
            let extreme = |a, b| arithmetic::extreme(Format::F32, a, b, wanted, keeps_nan);
            let result = match ty {
                Type::F32 => values.reduce(extreme).map(|result| extreme(result, result)),
                _ => values.reduce(|a, b| combine(operation, Integer::of(ty), a, [b, 0])),
            };
            warp.outputs[0].fill(result.unwrap_or_default() & mask(32));
        });
    }

    fn barrier(&mut self) {
        let reduction = self.instruction.choice(&[Mod::Popc, Mod::And, Mod::Or]).map(|operation| {
            let reduction = match operation {
                Mod::Popc => Reduction::Count,
                Mod::And => Reduction::All,
                _ => Reduction::Any,
            };
            (reduction, self.source(3), self.destination(0))
        });
        let first = usize::from(reduction.is_some());
        let barrier = Barrier {
            id: self.source(first),
            threads: self.is_given(first + 1).then(|| self.source(first + 1)),
            waits: !self.has(Mod::Arrive),
            is_aligned: self.instruction.opcode == Opcode::Bar || self.has(Mod::Aligned),
            reduction,
        };
        self.out.push(Op::Barrier(Box::new(barrier)));
    }
}
