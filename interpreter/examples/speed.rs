//! The interpreter's speed, in instructions that threads execute: `cargo xtask bench interpreter`.
#![allow(clippy::print_stdout, reason = "a command-line program")]

use std::error::Error;
use std::time::Instant;

use interpreter::{Host, Launch};
use ptx_parser::{Program, Source};

const BLOCKS: u32 = 64;
const THREADS: u32 = 256;
const ROUNDS: u32 = 400;

/// Bodies of a loop. They have no branches, so each thread executes each instruction in each round.
const LOOPS: [(&str, &str); 4] = [
    (
        "arithmetic",
        "mad.lo.u32 x, x, 1664525, t; shr.u32 y, x, 9; xor.b32 x, x, y; cvt.rn.f32.u32 f, y;
         mul.f32 f, f, 0f34000000; fma.rn.f32 sum, f, f, sum; setp.gt.f32 p, f, 0f3f000000;
         selp.b32 y, x, y, p; add.u32 x, x, y;",
    ),
    (
        "global memory",
        "ld.global.f32 f, [own]; fma.rn.f32 f, f, 0f3f000000, sum; add.f32 sum, sum, 0f3f800000;
         st.global.f32 [own], f;",
    ),
    (
        "shared memory and barriers",
        "mov.u32 y, tile; mad.lo.u32 x, t, 4, y; st.shared.f32 [x], sum; bar.sync 0; xor.b32 x, t, 77;
         mad.lo.u32 x, x, 4, y; ld.shared.f32 f, [x]; add.f32 sum, f, 0f3f800000; bar.sync 0;",
    ),
    (
        "shuffles",
        "shfl.sync.bfly.b32 y, x, 1, 31, -1; add.u32 x, x, y; shfl.sync.bfly.b32 y, x, 2, 31, -1;
         add.u32 x, x, y;",
    ),
];
const NEXT_ROUND: &str = "add.u32 round, round, -1; setp.ne.u32 p, round, 0; @p bra again;";

/// Of this thread, which is the only worker when there is one. Other programs then matter little.
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "millions of thread-instructions a second: one core, all cores, one core with --sanitize"
    );
    for (name, body) in LOOPS {
        let ptx = format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 data) {{
            .reg .b32 t, x, y, round; .reg .f32 f, sum; .reg .b64 own; .reg .pred p; .shared .f32 tile[{THREADS}];
            mov.u32 t, %tid.x; mad.lo.u32 x, %ctaid.x, {THREADS}, t; mov.f32 sum, 0f00000000;
            ld.param.u64 own, [data]; mad.wide.u32 own, x, 4, own; mov.u32 round, {ROUNDS};
            again: {body} {NEXT_ROUND} }}"
        );
        let mut host = Host::load(Program::new(vec![Source::new(name, ptx.into())])?)?;
        let (kernel, data) =
            (host.kernel("k")?, host.upload(&vec![0; (4 * BLOCKS * THREADS) as usize]));
        let mut launch = Launch::new([BLOCKS, 1, 1], [THREADS, 1, 1], data.to_le_bytes().into());
        let per_round = [body, NEXT_ROUND].concat().matches(';').count() as f64;
        print!("{name:28}");
        for way in [(1, false), (launch.workers, false), (1, true)] {
            (launch.workers, launch.sanitizes) = way;
            let (start, used) = (Instant::now(), cpu_seconds());
            let outcome = host.run(&kernel, &launch);
            let seconds =
                if way.0 == 1 { cpu_seconds() - used } else { start.elapsed().as_secs_f64() };
            if let Some(bug) = outcome.fault.iter().chain(&outcome.findings).next() {
                return Err(kernel.report(&launch, bug).to_string().into());
            }
            print!("{:8.0}", per_round * f64::from(BLOCKS * THREADS * ROUNDS) / seconds / 1e6);
        }
        println!();
    }
    Ok(())
}
