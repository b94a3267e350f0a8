//! Random kernels with branches, loops, mixed types and memory, compared with a direct evaluation.

mod evaluate;
mod generate;
mod print;
mod reduce;

use std::fs;
use std::ops::Range;

use conformance::{Gpu, Launch, assert_valid};
use test_support::scratch;

use crate::form::Form;
pub use reduce::reduce;

/// One and a half waves of 64, so that a wave is partly empty on every target.
const THREADS: usize = 96;
/// Registers of each width.
const REGISTERS: usize = 4;
const WIDTHS: [u32; 4] = [1, 16, 32, 64];
/// Bytes that each thread owns in each state space.
const MEMORY_BYTES: usize = 32;
/// A thread's input and output: a 64-bit slot for each register, then its memory in each space.
const STATE_BYTES: usize = REGISTERS * WIDTHS.len() * 8 + SPACES.len() * MEMORY_BYTES;
const SPACES: [&str; 3] = ["global", "shared", "local"];
const KERNELS_PER_MODULE: u64 = 20;

/// An index into a thread's registers, which are in the order of [`WIDTHS`].
#[derive(Clone, Copy, PartialEq)]
struct Register(usize);

impl Register {
    fn bits(self) -> u32 {
        WIDTHS[self.0 / REGISTERS]
    }
}

/// A predicate register, and the value that it must have.
#[derive(Clone, Copy)]
struct Condition(Register, bool);

struct Access {
    space: usize,
    /// Through a generic address.
    generic: bool,
    bytes: usize,
    /// Its low bits choose the place.
    index: Register,
    value: Register,
}

enum Statement {
    /// An instruction, with an id by which it is dropped if the manual leaves a result open.
    Compute {
        id: usize,
        form: Form,
        result: Register,
        operands: Vec<Register>,
    },
    Load {
        access: Access,
        signed: bool,
    },
    Store(Access),
    /// One of the above under a guard.
    Guarded(Condition, Box<Statement>),
    If {
        label: usize,
        condition: Condition,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Runs one to four times, by the low bits of `count`.
    Loop {
        label: usize,
        count: Register,
        body: Vec<Statement>,
    },
    /// Jumps to the end of an enclosing `If` or `Loop`, or to that loop's next round.
    Leave {
        condition: Condition,
        label: usize,
        next_round: bool,
    },
    /// All threads meet, and each takes a 32-bit register from thread `own ^ distance`.
    Exchange {
        register: Register,
        distance: usize,
        shuffle: bool,
    },
}

struct Program {
    input: Vec<u8>,
    body: Vec<Statement>,
    style: Style,
}

/// Ways to write one program, which take it down different paths of the compiler.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Plain,
    /// It ends with code that no thread runs, and that needs ROCm's device libraries.
    DeviceLibraries,
    /// Each `If` is a `brx.idx`.
    JumpTables,
    /// Each nested block starts by taking and releasing one lock, so that lanes are parked there.
    Locks,
}

/// Runs the kernels of these seeds, each module on the next of the test GPUs in turn.
pub fn check(seeds: Range<u64>) {
    let forms = generate::usable_forms();
    let folder = scratch("random-kernels");
    let starts: Vec<_> = seeds.clone().step_by(KERNELS_PER_MODULE as usize).collect();
    let failures = jit::parallel_map(2, &starts, |&start| {
        let seeds = start..seeds.end.min(start + KERNELS_PER_MODULE);
        let gpu = &Gpu::all()[(start / KERNELS_PER_MODULE) as usize % Gpu::all().len()];
        let programs = seeds.map(|seed| (seed, generate::program(seed, &forms))).collect();
        let (ptx, failures) = check_module(programs, gpu);
        if !failures.is_empty() {
            fs::write(folder.join(format!("{start}.ptx")), ptx).unwrap();
        }
        failures
    });
    let failures = failures.concat();
    assert!(failures.is_empty(), "{}\nthe PTX is in {}", failures.join("\n"), folder.display());
}

/// Runs the kernels of these seeds on every test GPU, with the device libraries and without.
pub fn check_everywhere(seeds: &[u64]) {
    let forms = generate::usable_forms();
    let styles = [Style::Plain, Style::DeviceLibraries];
    for (gpu, style) in Gpu::all().iter().flat_map(|gpu| styles.map(|style| (gpu, style))) {
        let program = |seed| Program { style, ..generate::program(seed, &forms) };
        let programs = seeds.iter().map(|&seed| (seed, program(seed))).collect();
        let (_, failures) = check_module(programs, gpu);
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}

fn check_module(programs: Vec<(u64, Program)>, gpu: &Gpu) -> (String, Vec<String>) {
    let seeds: Vec<_> = programs.iter().map(|(seed, _)| *seed).collect();
    let (mut ptx, mut launches, mut expected) = (crate::header(89), Vec::new(), Vec::new());
    for (seed, mut program) in programs {
        expected.push(evaluate::settle(&mut program));
        let kernel = format!("seed{seed}");
        ptx += &print::kernel(&kernel, &program);
        let (input, block) = (program.input.into(), [THREADS as u32, 1, 1]);
        launches.push(Launch {
            kernel,
            grid: [1; 3],
            block,
            input,
            output_size: THREADS * STATE_BYTES,
        });
    }
    assert_valid(&ptx);
    let failures = match gpu.through_hip("random", &ptx, &launches) {
        Err(error) => vec![format!("seeds {seeds:?} on {}: {error}", gpu.target)],
        Ok(reply) => (seeds.iter().zip(reply.outputs.iter().zip(&expected)))
            .filter_map(|(seed, (actual, expected))| {
                let (actual, expected) = (actual.as_chunks::<8>().0, expected.as_chunks().0);
                let at = actual.iter().zip(expected).position(|(actual, expected)| actual != expected)?;
                let (thread, slot) = (at / (STATE_BYTES / 8), at % (STATE_BYTES / 8));
                let [actual, expected] = [actual[at], expected[at]].map(u64::from_le_bytes);
                Some(format!("seed {seed} on {}: slot {slot} of thread {thread} is {actual:#x}, not {expected:#x}", gpu.target))
            })
            .collect(),
    };
    (ptx, failures)
}
