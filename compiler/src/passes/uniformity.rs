//! How widely the value of each register is shared among the lanes of a wave.

use ptx_parser::Space;
use ptx_parser::isa::{Mod, Opcode, Special};
use ptx_parser::tree::{Base, Instruction, LocalId, Operand, Reg, Symbol, Value};

use crate::flow::{Kernel, Routine, effects, known_value};

/// The groups of lanes within which a value is the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Wave,
    Warp,
    /// The same within a warp if the block's rows are whole warps.
    Row,
    Lane,
}

/// What is known of a value's low five bits. It tells that `tid.x / 32` is the same in a warp.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum LowBits {
    #[default]
    Unset,
    Zero,
    LaneId,
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Fact {
    /// Of the value, or if its low bits are the lane id, of the rest.
    level: Level,
    low_bits: LowBits,
    /// The least level of anything that is concluded from `low_bits`.
    relies_on: Level,
}

impl Fact {
    fn plain(level: Level) -> Fact {
        Fact { level, low_bits: LowBits::Unknown, relies_on: Level::Wave }
    }

    fn whole(self) -> Level {
        if self.low_bits == LowBits::LaneId { Level::Lane } else { self.level }
    }

    fn combine(self, other: Fact, low_bits: LowBits) -> Fact {
        match low_bits {
            LowBits::Unknown => Fact::plain(self.whole().max(other.whole())),
            _ => Fact {
                level: self.level.max(other.level),
                low_bits,
                relies_on: self.relies_on.max(other.relies_on),
            },
        }
    }

    fn join(self, other: Fact) -> Fact {
        let low_bits = match (self.low_bits, other.low_bits) {
            (LowBits::Unset, known) | (known, LowBits::Unset) => known,
            (a, b) if a == b => a,
            _ => LowBits::Unknown,
        };
        self.combine(other, low_bits)
    }

    fn sum(self, other: Fact) -> Fact {
        let low_bits = match (self.low_bits, other.low_bits) {
            (LowBits::Zero | LowBits::Unset, known) | (known, LowBits::Zero | LowBits::Unset) => {
                known
            }
            _ => LowBits::Unknown,
        };
        self.combine(other, low_bits)
    }

    fn product(self, other: Fact) -> Fact {
        let level = self.whole().max(other.whole());
        match [self, other]
            .into_iter()
            .find(|factor| matches!(factor.low_bits, LowBits::Zero | LowBits::Unset))
        {
            Some(factor) => Fact { level, ..factor },
            None => Fact::plain(level),
        }
    }

    /// The level of a result that the low five bits do not affect.
    fn without_lane(self) -> Fact {
        Fact::plain(self.level.max(self.relies_on).max(Level::Warp))
    }
}

pub struct Uniformity<'r> {
    routine: &'r Routine,
    definitions: Vec<Option<&'r Instruction>>,
    /// Registers, then `.param` variables.
    facts: Vec<Fact>,
    /// The level of what follows from warps lying within rows of the block.
    rows: Level,
    /// The same for a row's length being a multiple of 32.
    row_length: Level,
}

impl<'r> Uniformity<'r> {
    pub fn new(kernel: &Kernel, routine: &'r Routine) -> Self {
        let facts = vec![Fact::default(); routine.registers.len() + routine.variables.len()];
        let (rows, row_length) = match kernel.bounds.required_block {
            Some([x, _, _]) if x % 32 == 0 => (Level::Warp, Level::Wave),
            Some([_, 1, 1]) => (Level::Warp, Level::Lane),
            Some(_) => (Level::Lane, Level::Lane),
            None if kernel.assumes_whole_rows => (Level::Warp, Level::Wave),
            None => (Level::Row, Level::Row),
        };
        let definitions = routine.sole_definitions();
        let mut uniformity = Uniformity { routine, definitions, facts, rows, row_length };
        let level = if std::ptr::eq(routine, &kernel.entry) { Level::Wave } else { Level::Lane };
        for parameter in &routine.parameters {
            uniformity.write(&parameter.value, Fact::plain(level));
        }
        uniformity
    }

    pub fn level(&self, register: Reg) -> Level {
        self.facts[register.index()].whole()
    }

    /// Notes that lanes which differ at `level` may have run different writes of `register`.
    pub fn raise(&mut self, register: Reg, level: Level) -> bool {
        self.join(register.index(), Fact { level, ..Fact::default() })
    }

    /// The same for the `.param` variable that `instruction` writes, if it writes one.
    pub fn raise_variable(&mut self, instruction: &Instruction, level: Level) -> bool {
        let is_write = matches!(instruction.opcode, Opcode::St | Opcode::Mov);
        let place = instruction
            .operands
            .first()
            .filter(|_| is_write)
            .and_then(|operand| self.variable(&operand.value));
        place.is_some_and(|place| self.join(place, Fact { level, ..Fact::default() }))
    }

    fn join(&mut self, place: usize, fact: Fact) -> bool {
        let joined = self.facts[place].join(fact);
        std::mem::replace(&mut self.facts[place], joined) != joined
    }

    fn variable(&self, value: &Value) -> Option<usize> {
        let id: LocalId = match value {
            Value::Aggregate(id) => *id,
            Value::Memory(address) => match address.base {
                Base::Variable(Symbol::Local(id)) => id,
                _ => return None,
            },
            _ => return None,
        };
        (self.routine.variables[id.index()].space == Space::Param)
            .then_some(self.routine.registers.len() + id.index())
    }

    fn write(&mut self, value: &Value, fact: Fact) -> bool {
        let mut changed = false;
        match self.variable(value) {
            Some(place) => changed = self.join(place, Fact::plain(fact.whole())),
            None if matches!(value, Value::Memory(_)) => {}
            None => {
                value.each_register(&mut |register| changed |= self.join(register.index(), fact))
            }
        }
        changed
    }

    fn special(&self, special: Special) -> Fact {
        use Special::*;
        match special {
            Tid(0) => Fact { level: Level::Warp, low_bits: LowBits::LaneId, relies_on: self.rows },
            LaneId => {
                Fact { level: Level::Wave, low_bits: LowBits::LaneId, relies_on: Level::Wave }
            }
            Ntid(0) => {
                Fact { level: Level::Wave, low_bits: LowBits::Zero, relies_on: self.row_length }
            }
            Tid(_) => Fact::plain(self.rows),
            WarpId => Fact::plain(Level::Warp),
            LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt => {
                Fact::plain(Level::Lane)
            }
            _ => Fact::plain(Level::Wave),
        }
    }

    fn read(&self, value: &Value) -> Fact {
        let mut level = self.variable(value).map_or(Level::Wave, |place| self.facts[place].level);
        match value {
            Value::Register(register) => return self.facts[register.index()],
            Value::Immediate(bits) if bits % 32 == 0 => {
                return Fact { low_bits: LowBits::Zero, ..Fact::default() };
            }
            Value::Special(special) => return self.special(*special),
            Value::Vector(elements) => {
                elements.iter().for_each(|element| level = level.max(self.read(element).whole()))
            }
            // Each lane has its own memory behind the same address.
            Value::AddressOf(address) | Value::Memory(address) => {
                if let Base::Variable(Symbol::Local(id)) = address.base {
                    let is_argument =
                        self.routine.parameters.iter().any(|it| it.value == Value::Aggregate(id));
                    let is_tracked =
                        matches!(value, Value::Memory(_)) && self.variable(value).is_some();
                    let formal = self.facts[self.routine.registers.len() + id.index()].level;
                    level = if is_argument || is_tracked { formal } else { Level::Lane };
                }
            }
            _ => {}
        }
        value.each_register(&mut |register| level = level.max(self.level(register)));
        Fact::plain(level)
    }

    fn result(&self, instruction: &Instruction) -> Fact {
        use Opcode::*;
        let operands = &instruction.operands;
        let read = |at: usize| self.read(&operands[at].value);
        let known = |at: usize| known_value(&operands[at].value, &self.definitions);
        let of = |operands: &[Operand]| {
            operands
                .iter()
                .filter(|it| !it.is_written)
                .map(|it| self.read(&it.value).whole())
                .max()
                .unwrap_or_default()
        };
        let is_integer = !instruction.ty().is_float()
            && instruction.ty().bits() >= 16
            && !instruction.has(Mod::Sat);
        let has_lane = |at| read(at).low_bits == LowBits::LaneId;
        let is_low_product = is_integer && !instruction.has(Mod::Hi) && !instruction.has(Mod::Cc);
        match instruction.opcode {
            Mov if operands[0].value.register().is_some() => read(1),
            Cvt if is_integer && instruction.types[1].is_integer() => read(1),
            Add | Or if is_integer && operands.len() == 3 => read(1).sum(read(2)),
            Mul if is_low_product => read(1).product(read(2)),
            Mad if is_low_product => read(1).product(read(2)).sum(read(3)),
            Shl if known(2) >= Some(5) => {
                read(1).product(Fact { low_bits: LowBits::Zero, ..Fact::default() })
            }
            Shl => read(1).product(Fact::plain(read(2).whole())),
            Shr if has_lane(1) && known(2) >= Some(5) => read(1).without_lane(),
            Bfe if has_lane(1) && known(2) >= Some(5) && known(3).is_some() => {
                read(1).without_lane()
            }
            // A negative quotient is rounded up, and so changes within a warp.
            And | Div
                if is_integer
                    && !instruction.ty().is_signed()
                    && has_lane(1)
                    && known(2).is_some_and(|bits| bits % 32 == 0) =>
            {
                read(1).without_lane()
            }
            Setp if is_integer && has_lane(2) && operands[4].value == Value::Absent => {
                let is_strict = instruction.choice(&[Mod::Lt, Mod::Ge, Mod::Lo, Mod::Hs]).is_some();
                let is_inclusive =
                    instruction.choice(&[Mod::Le, Mod::Gt, Mod::Ls, Mod::Hi]).is_some();
                match read(3) {
                    bound if is_strict && bound.low_bits == LowBits::Zero => {
                        read(2).sum(bound).without_lane()
                    }
                    _ if is_inclusive && known(3).is_some_and(|bound| bound % 32 == 31) => {
                        read(2).without_lane()
                    }
                    _ => Fact::plain(Level::Lane),
                }
            }
            Shfl if instruction.has(Mod::Idx)
                && known(4) == Some(31)
                && operands[1].value == Value::Absent =>
            {
                Fact::plain(read(3).whole().max(Level::Warp))
            }
            Vote | Redux if instruction.has(Mod::Sync) => {
                Fact::plain(read(operands.len() - 1).whole().max(Level::Warp))
            }
            Vote | Activemask => Fact::plain(Level::Warp),
            Bar | Barrier => Fact::plain(if effects::is_counted_barrier(instruction) {
                Level::Warp
            } else {
                Level::Wave
            }),
            Ld | Ldu | St | MbarrierTestWait | MbarrierTryWait | CreatePolicy => {
                Fact::plain(of(operands))
            }
            _ if effects::is_pure(instruction) => Fact::plain(of(operands)),
            _ => Fact::plain(Level::Lane),
        }
    }

    /// Updates what `instruction` writes, and says whether anything changed.
    pub fn visit(&mut self, instruction: &Instruction) -> bool {
        let mut fact = self.result(instruction);
        if let Some(guard) = instruction.guard {
            fact.level = fact.level.max(self.level(guard.predicate));
        }
        let stored = usize::from(instruction.opcode == Opcode::St);
        let written = instruction
            .operands
            .iter()
            .enumerate()
            .filter(|(at, operand)| operand.is_written || *at < stored);
        written.fold(false, |changed, (_, operand)| self.write(&operand.value, fact) | changed)
    }
}
