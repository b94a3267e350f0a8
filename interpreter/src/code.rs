//! Decoded functions. An instruction becomes a few operations on the slots of a register file, most
//! of them closures, so that its modifiers are read once and not by every thread.

use std::ops::{Index, IndexMut};

use ptx_parser::isa::{Modifiers, Opcode, Special};
use ptx_parser::tree::Prototype;
use ptx_parser::{Span, Type};

use crate::finding::Stop;
use crate::float::Skew;
use crate::run::{Context, SystemCall};

/// The threads of a warp.
pub const LANES: usize = 32;

/// A place in a register file: a register, a constant, or a temporary. Its unused high bits are 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(pub u32);

impl Slot {
    pub const ZERO: Slot = Slot(0);
    /// Takes what is written to `_`.
    pub const SINK: Slot = Slot(1);
    /// `CC.CF`.
    pub const CARRY: Slot = Slot(2);
    /// The launch's [`Skew`].
    pub const SKEW: Slot = Slot(3);
    pub const RESERVED: usize = 4;
}

#[derive(Clone, Default, Hash)]
pub struct Registers(pub Vec<u64>);

impl Registers {
    #[inline]
    pub fn skew(&self) -> Skew {
        Skew(self[Slot::SKEW])
    }
}

impl Index<Slot> for Registers {
    type Output = u64;

    #[inline]
    fn index(&self, slot: Slot) -> &u64 {
        &self.0[slot.0 as usize]
    }
}

impl IndexMut<Slot> for Registers {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.0[slot.0 as usize]
    }
}

type Effect = dyn Fn(&mut Context) -> Result<(), Stop> + Send + Sync;

pub enum Op {
    /// Touches only registers.
    Compute(Box<dyn Fn(&mut Registers) + Send + Sync>),
    /// Touches memory or other state, without waiting.
    Effect(Box<Effect>),
    /// Goes to `target` if `predicate` is `when`.
    Branch {
        predicate: Slot,
        when: bool,
        target: u32,
    },
    Switch {
        index: Slot,
        targets: Box<[u32]>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Collective(Box<Collective>),
    Barrier(Box<Barrier>),
}

/// What an instruction does with values that nothing wrote.
pub enum Flow {
    None,
    /// Its results depend on what it reads, unless one that was written has the `decisive` value.
    Mix {
        reads: Box<[Slot]>,
        writes: Box<[Slot]>,
        decisive: Option<u64>,
    },
    /// It copies one of `choices`: the first if `predicate` is false.
    Select {
        result: Slot,
        predicate: Slot,
        choices: [Slot; 2],
    },
    /// It acts on what it reads, and its results owe nothing to that.
    Use {
        reads: Box<[Slot]>,
        writes: Box<[Slot]>,
    },
}

/// Where an argument or result lies.
pub enum Passed {
    /// In a slot, with its size in bytes.
    Slot(Slot, usize),
    /// In the frame's memory.
    Frame { offset: usize, size: usize },
    /// Bytes that round the one before up to a whole word.
    Padding(usize),
}

pub enum Callee {
    /// By its place in the kernel's list.
    Direct(usize),
    Indirect(Slot, Prototype),
    System(SystemCall),
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

/// The threads of a warp that take part in an operation.
#[derive(Clone, Copy, PartialEq)]
pub enum Members {
    Mask(Slot),
    /// `.aligned`: all of them.
    Warp,
    /// Those that happen to be converged.
    Active,
}

/// One operand, in each lane.
pub type Column = [u64; LANES];

/// The operands of a [`Collective`].
#[derive(Clone, Default)]
pub struct Exchange {
    /// The lanes that take part.
    pub lanes: u32,
    pub skew: u64,
    pub inputs: Vec<Column>,
    pub outputs: Vec<Column>,
}

/// An operation at which the threads of a warp meet.
pub struct Collective {
    /// Threads at different instructions meet if these are the same.
    pub qualifiers: (Opcode, Modifiers, [Type; 4], usize),
    pub members: Members,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub compute: Box<dyn Fn(&mut Exchange) + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Count,
    All,
    Any,
}

/// `bar` or `barrier`.
pub struct Barrier {
    pub id: Slot,
    pub threads: Option<Slot>,
    /// False for `.arrive`.
    pub waits: bool,
    pub is_aligned: bool,
    /// With its predicate and its result.
    pub reduction: Option<(Reduction, Slot, Slot)>,
}

/// A variable in a frame that has an address.
pub struct FrameVariable {
    pub name: String,
    pub offset: usize,
    pub size: u64,
    pub align: u64,
    /// Gets the address.
    pub slot: Slot,
}

#[derive(Default)]
pub struct Function {
    pub ops: Vec<Op>,
    /// The instruction that each operation comes from.
    pub spans: Vec<Span>,
    /// For each operation: the flow of its instruction, if it is the first.
    pub flows: Vec<Flow>,
    /// The register file on entry, with the constants in it.
    pub registers: Registers,
    /// The slots that get a special register on entry.
    pub specials: Vec<(Slot, Special)>,
    pub variables: Vec<FrameVariable>,
    /// The size of all `.local` and `.param` variables.
    pub frame_bytes: usize,
    /// The size of the `.local` ones.
    pub local_bytes: u64,
    pub parameters: Vec<Passed>,
    pub results: Vec<Passed>,
}
