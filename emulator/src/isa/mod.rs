//! The instruction sets of RDNA 2 to 4 and CDNA 2 to 4, as AMD's manuals define them.
//!
//! comgr disassembles an instruction the first time it is reached. The text is parsed (`syntax`)
//! and looked up by mnemonic in one set of tables for all generations, which gives an [`Op`]: a
//! closure that has its operands worked out. `program` keeps these as straight-line blocks,
//! and has `checks` hold each against the rules for waits and hazards before it runs.

mod caches;
mod checks;
mod control;
mod counts;
mod disassembly;
mod float;
mod hardware;
mod matrix;
mod memory;
mod ordering;
mod program;
mod scalar;
mod syntax;
mod vector;
mod wave;

use std::sync::Arc;

pub use caches::Caches;
pub use control::GlobalBarrier;
pub use counts::{Class, Counts};
pub use hardware::real_time_tick_ns;
pub use memory::{PRIVATE_APERTURE, Passed, SCRATCH_RESOURCE, SHARED_APERTURE};
pub use program::Program;
pub use syntax::Machine;
pub use wave::{Allotment, Mode, TTMP, Wave};

use crate::executable::Kernel;
use crate::fault::Fault;
use crate::memory::View;
use crate::rules::Allowed;

/// Why a wave gives up the thread.
pub enum Stop {
    /// Its slice is over.
    Yield,
    Sleep,
    /// The first half of a barrier.
    Arrive,
    /// The second half.
    Wait,
    /// Both halves.
    Barrier,
    End,
    Fault(Box<Fault>),
}

impl From<Box<Fault>> for Stop {
    fn from(fault: Box<Fault>) -> Stop {
        Stop::Fault(fault)
    }
}

type Step = Result<(), Stop>;

/// What an instruction can reach besides its wave. Each host thread of a launch has one.
pub struct Context {
    /// The LDS of the workgroup whose turn it is, padded to 16 bytes.
    pub lds: Vec<u8>,
    pub lds_bytes: u32,
    /// Set by whatever may have changed global memory.
    pub changed_memory: bool,
    pub counts: Counts,
    /// The stores that the workgroup's last barrier passed.
    pub passed: Vec<Passed>,
    pub caches: Option<Caches>,
    /// Whether a workgroup's waves are on two compute units.
    spread: bool,
    view: View,
    allowed: Allowed,
    barrier: Arc<GlobalBarrier>,
    workspace: vector::Workspace,
    /// The values of a matrix instruction's inputs.
    matrices: [Vec<f64>; 3],
}

impl Context {
    pub fn new(kernel: &Kernel, caches: bool, barrier: Arc<GlobalBarrier>) -> Context {
        let (program, spread) = (&kernel.program, kernel.descriptor.spread);
        Context {
            lds: Vec::new(),
            lds_bytes: 0,
            changed_memory: false,
            counts: Counts::default(),
            view: View::new(kernel.device),
            allowed: program.allowed,
            passed: Vec::new(),
            caches: caches.then(|| Caches::new(&program.target, kernel.device, spread)),
            spread,
            barrier,
            workspace: vector::Workspace::default(),
            matrices: Default::default(),
        }
    }
}

/// One instruction, ready to run.
type Op = Box<dyn Fn(&mut Wave, &mut Context) -> Step + Send + Sync>;

/// An instruction that touches only its wave, and cannot stop it.
fn infallible(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Op {
    Box::new(move |wave, _| {
        body(wave);
        Ok(())
    })
}

/// What decoding makes of an instruction.
struct Lowered {
    class: Class,
    /// None for one that only concerns timing.
    op: Option<Op>,
    /// Whether it reads or writes the program counter or stops the wave, and so ends a block.
    ends_block: bool,
    multiply_adds: u64,
}

impl Lowered {
    fn new(class: Class, op: Op) -> Lowered {
        Lowered { class, op: Some(op), ends_block: false, multiply_adds: 0 }
    }

    fn nothing(class: Class) -> Lowered {
        Lowered { class, op: None, ends_block: false, multiply_adds: 0 }
    }
}

/// The settings do not load, and so nothing runs, unless this holds.
pub fn host_is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
}

/// Boxes a closure, compiled for 256-bit vectors. Mark it `#[inline(always)]`, or it stays apart.
macro_rules! vectorised {
    ($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        $(#[$doc])*
        fn $name<F>(body: F) -> Box<dyn Fn($($type),*) $(-> $result)? + Send + Sync>
        where
            F: Fn($($type),*) $(-> $result)? + Send + Sync + 'static,
        {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            fn wrap<F>(body: F) -> Box<dyn Fn($($type),*) $(-> $result)? + Send + Sync>
            where
                F: Fn($($type),*) $(-> $result)? + Send + Sync + 'static,
            {
                Box::new(move |$($argument),*| body($($argument),*))
            }
            // SAFETY: `host_is_supported` holds, and CPUs with those features have the others.
            unsafe { wrap(body) }
        }
    };
}
use vectorised;

vectorised!(fn wide_op(wave: &mut Wave, context: &mut Context) -> Step);
