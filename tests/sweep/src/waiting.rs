//! Random kernels in which threads wait for each other from different places.
//!
//! All threads do the same sequence of steps, so the result follows from that alone. The text puts
//! runs of steps under random branches that send threads through different copies of them.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use conformance::{Gpu, Launch, Reply, assert_valid, sanitize};
use fastrand::Rng;
use selftest::Expected;

const THREADS: usize = 128;
/// The most rounds of flags, each of which has a word for every thread.
const ROUNDS: usize = 32;
const KERNELS_PER_MODULE: usize = 8;
/// Threads beyond [`THREADS`] exit at once.
const BLOCKS: [[u32; 3]; 6] =
    [[128, 1, 1], [32, 4, 1], [32, 2, 2], [135, 1, 1], [8, 4, 4], [45, 3, 1]];

/// A loop that takes the lock at `[lock]`, and the statement that gives it back.
#[derive(Clone, Copy)]
struct Lock(&'static str, &'static str);

const UNLOCK: &str = "st.release.cta.shared.u32 [lock], 0;";
const LOCKS: [Lock; 6] = [
    Lock("again: atom.acquire.cta.shared.cas.b32 a, [lock], 0, 1; setp.ne.u32 p, a, 0; @p bra again;", UNLOCK),
    // Test, then test and set.
    Lock(
        "again: ld.relaxed.cta.shared.u32 a, [lock]; setp.ne.u32 p, a, 0; @p bra again;
        atom.acquire.cta.shared.exch.b32 a, [lock], 1; setp.ne.u32 p, a, 0; @p bra again;",
        UNLOCK,
    ),
    // Sleeps for longer each time.
    Lock(
        "mov.u32 c, 8; again: atom.acquire.cta.shared.exch.b32 a, [lock], 1; setp.eq.u32 p, a, 0; @p bra taken;
        nanosleep.u32 c; shl.b32 c, c, 1; min.u32 c, c, 256; bra again; taken:",
        UNLOCK,
    ),
    // Tickets: the next in the high half, and whose turn it is in the low.
    Lock(
        "atom.relaxed.cta.shared.add.u32 c, [lock], 0x10000; shr.u32 c, c, 16;
        again: ld.acquire.cta.shared.u32 a, [lock]; and.b32 a, a, 0xffff; setp.ne.u32 p, a, c; @p bra again;",
        "red.release.cta.shared.add.u32 [lock], 1;",
    ),
    // One bit of a word.
    Lock(
        "again: ld.volatile.shared.u32 b, [lock]; and.b32 b, b, -2; or.b32 c, b, 1;
        atom.acquire.cta.shared.cas.b32 a, [lock], b, c; setp.ne.u32 p, a, b; @p bra again;",
        "red.release.cta.shared.and.b32 [lock], -2;",
    ),
    // Counts the times that it has seen the lock free, and tries at every second.
    Lock(
        "mov.u32 c, 0; again: ld.volatile.shared.u32 a, [lock]; setp.eq.u32 p, a, 0; @p add.u32 c, c, 1;
        setp.lt.u32 p, c, 2; @p bra again; mov.u32 c, 0;
        atom.acquire.cta.shared.cas.b32 a, [lock], 0, 1; setp.ne.u32 p, a, 0; @p bra again;",
        UNLOCK,
    ),
];

/// What each thread does to its value. A number is the distance to a partner, by exclusive or.
#[derive(Clone, Copy)]
enum Step {
    Alone,
    Shuffle(usize),
    Ballot,
    WarpSum,
    ThroughWarpSync(usize),
    ThroughBarrier(usize),
    ThroughCountedBarrier(usize),
    CountAtBarrier,
    AddUnderLock(Lock),
    ThroughFlag(usize),
    /// Takes the sum of the lanes below, each of which waits for those below it.
    InLaneOrder,
}

impl Step {
    fn random(rng: &mut Rng, lock: Lock) -> Step {
        let steps = [
            Step::Alone,
            Step::Shuffle(rng.usize(1..32)),
            Step::Ballot,
            Step::WarpSum,
            Step::ThroughWarpSync(rng.usize(1..32)),
            Step::ThroughBarrier(rng.usize(1..THREADS)),
            Step::ThroughCountedBarrier(rng.usize(1..64)),
            Step::CountAtBarrier,
            Step::AddUnderLock(lock),
            Step::ThroughFlag(rng.usize(1..THREADS)),
            Step::InLaneOrder,
        ];
        steps[rng.usize(..steps.len())]
    }

    fn apply(self, values: &[u32], total: &mut u32) -> Vec<u32> {
        let sum = |values: &[u32]| values.iter().fold(0u32, |sum, value| sum.wrapping_add(*value));
        if let Step::AddUnderLock(_) = self {
            *total = total.wrapping_add(sum(values));
        }
        let taken = |t: usize| {
            let warp = &values[t & !31..][..32];
            match self {
                Step::Alone => (0..=values[t] >> 8 & 3).sum(),
                Step::Shuffle(apart)
                | Step::ThroughWarpSync(apart)
                | Step::ThroughBarrier(apart)
                | Step::ThroughCountedBarrier(apart) => values[t ^ apart],
                Step::Ballot => warp.iter().rev().fold(0, |mask, value| mask << 1 | value >> 31),
                Step::WarpSum => sum(warp),
                Step::CountAtBarrier => values.iter().map(|value| value >> 31).sum(),
                Step::AddUnderLock(_) => *total,
                Step::InLaneOrder => {
                    (0..t % 32).fold(0, |sum: u32, lane| sum.wrapping_add(warp[lane] | 1))
                }
                Step::ThroughFlag(apart) => values[t ^ apart] | 1,
            }
        };
        (0..THREADS).map(|t| values[t].wrapping_mul(0x9e37_79b1).wrapping_add(taken(t))).collect()
    }

    /// Leaves what the thread takes in `y`. `barrier` is the mnemonic that may be used here.
    fn text(self, barrier: &str) -> String {
        let through = |apart: usize, wait: &str| {
            format!(
                "mov.u32 b, words; mad.lo.u32 a, t, 4, b; st.shared.u32 [a], x; {wait}
                xor.b32 a, t, {apart}; mad.lo.u32 a, a, 4, b; ld.shared.u32 y, [a]; {wait}"
            )
        };
        let whole_block = format!("{barrier}.sync 0;");
        match self {
            Step::Alone => "bfe.u32 a, x, 8, 2; mov.u32 y, 0; again: add.u32 y, y, a; sub.u32 a, a, 1; setp.ge.s32 p, a, 0; @p bra again;".into(),
            Step::Shuffle(apart) => format!("shfl.sync.bfly.b32 y, x, {apart}, 31, -1;"),
            Step::Ballot => "setp.lt.s32 p, x, 0; vote.sync.ballot.b32 y, p, -1;".into(),
            Step::WarpSum => "redux.sync.add.u32 y, x, -1;".into(),
            Step::ThroughWarpSync(apart) => through(apart, "bar.warp.sync -1;"),
            // Another warp may still be reading its words for an earlier step.
            Step::ThroughBarrier(apart) => whole_block.clone() + &through(apart, &whole_block),
            Step::ThroughCountedBarrier(apart) => through(apart, &format!("shr.u32 c, t, 6; add.u32 c, c, 1; {barrier}.sync c, 64;")),
            Step::CountAtBarrier => format!("setp.lt.s32 p, x, 0; {barrier}.red.popc.u32 y, 0, p;"),
            Step::AddUnderLock(Lock(take, give_back)) => format!(
                "{take} ld.shared.u32 a, [lock + 4]; add.u32 a, a, x; st.shared.u32 [lock + 4], a;
                {give_back} {whole_block} ld.shared.u32 y, [lock + 4]; {whole_block}"
            ),
            Step::InLaneOrder => format!(
                "and.b32 c, t, -32; mov.u32 y, 0; bra test;
                again: mad.lo.u32 a, c, 4, round; ld.volatile.shared.u32 b, [a]; add.u32 y, y, b; setp.ne.u32 p, b, 0; @p add.u32 c, c, 1;
                test: setp.lt.u32 p, c, t; @p bra again;
                mad.lo.u32 a, t, 4, round; or.b32 b, x, 1; st.volatile.shared.u32 [a], b; add.u32 round, round, {};",
                4 * THREADS
            ),
            Step::ThroughFlag(apart) => format!(
                "mad.lo.u32 a, t, 4, round; or.b32 b, x, 1; st.relaxed.cta.shared.u32 [a], b;
                xor.b32 a, t, {apart}; mad.lo.u32 a, a, 4, round; add.u32 round, round, {};
                again: ld.relaxed.cta.shared.u32 y, [a]; setp.eq.u32 p, y, 0; @p bra again;",
                4 * THREADS
            ),
        }
    }
}

/// Conditions that set `go`, and whether each is the same throughout a warp.
const CONDITIONS: [(&str, bool); 5] = [
    ("setp.lt.u32 go, t, 32;", true),
    ("and.b32 a, t, 32; setp.eq.u32 go, a, 0;", true),
    ("setp.lt.u32 go, t, 45;", false),
    ("and.b32 a, t, 1; setp.eq.u32 go, a, 0;", false),
    ("and.b32 a, x, 4096; setp.eq.u32 go, a, 0;", false),
];

/// The text of `steps`, under at most `depth` levels of branches.
fn lay_out(rng: &mut Rng, steps: &[Step], depth: u32, is_warp_whole: bool) -> String {
    let mut text = String::new();
    let mut rest = steps;
    while !rest.is_empty() {
        let (condition, keeps_warps) = CONDITIONS[rng.usize(..CONDITIONS.len())];
        if depth == 0 || rng.u8(..3) > 0 {
            let step =
                rest.split_off_first().unwrap().text(if is_warp_whole { "bar" } else { "barrier" });
            writeln!(text, "{{ {step} mad.lo.u32 x, x, 0x9e3779b1, y; }}").unwrap();
            continue;
        }
        let (run, shape) =
            (rest.split_off(..rng.usize(1..=rest.len().min(3))).unwrap(), rng.u8(..3));
        let [first, second] =
            [(); 2].map(|()| lay_out(rng, run, depth - 1, is_warp_whole && keeps_warps));
        let branches = match shape {
            0 => format!("@go bra other;\n{first} bra done; other:\n{second} done:"),
            1 => format!("@go bra middle;\n{first} middle: @!go bra done;\n{second} done:"),
            _ => format!(
                "mov.u32 lap, 0; top: setp.eq.xor.u32 p, lap, 0, go; @p bra skip;\n{first}
                skip: add.u32 lap, lap, 1; setp.lt.u32 p, lap, 2; @p bra top;"
            ),
        };
        writeln!(text, "{{ .reg .pred go; .reg .u32 lap; {condition} {branches} }}").unwrap();
    }
    text
}

/// A kernel, and its launch with the value that each thread must end with.
fn kernel(seed: u64) -> (String, (Launch, Vec<u32>)) {
    let mut rng = Rng::with_seed(seed);
    let lock = LOCKS[rng.usize(..LOCKS.len())];
    let block = BLOCKS[rng.usize(..BLOCKS.len())];
    let thread = match block {
        [_, 1, 1] => "mov.u32 t, %tid.x;".into(),
        [x, y, _] => format!(
            "mov.u32 t, %tid.z; mov.u32 a, %tid.y; mad.lo.u32 t, t, {y}, a; mov.u32 a, %tid.x; mad.lo.u32 t, t, {x}, a;"
        ),
    };
    let exit = match block.iter().product::<u32>() as usize {
        THREADS => String::new(),
        _ => format!("setp.ge.u32 p, t, {THREADS}; @p exit;"),
    };
    // Few kinds of step in one kernel, or nearly every kernel would be resumable.
    let kinds: Vec<_> = (0..rng.usize(1..=3)).map(|_| Step::random(&mut rng, lock)).collect();
    let steps: Vec<_> = (0..rng.usize(1..=6)).map(|_| kinds[rng.usize(..kinds.len())]).collect();
    let laps = rng.usize(1..=3);

    let (mut values, mut total): (Vec<_>, _) =
        ((0..THREADS as u32).map(|t| t.wrapping_mul(0x85eb_ca6b)).collect(), 0);
    for step in steps.iter().cycle().take(laps * steps.len()) {
        values = step.apply(&values, &mut total);
    }
    let text = format!(
        ".visible .entry seed{seed}(.param .u64 input, .param .u64 output) {{
        .shared .u32 words[{THREADS}], lock[2], flags[{flags}];
        .reg .u32 t, x, y, a, b, c, round, laps; .reg .pred p; .reg .u64 place;
        {thread} {exit} mul.lo.u32 x, t, 0x85ebca6b; mov.u32 round, flags; mov.u32 laps, {laps};
        st.shared.u32 [lock], 0; st.shared.u32 [lock + 4], 0; mov.u32 b, t;
        clear: mad.lo.u32 a, b, 4, round; st.shared.u32 [a], 0; add.u32 b, b, {THREADS}; setp.lt.u32 p, b, {flags}; @p bra clear;
        bar.sync 0;
        body:\n{body} sub.u32 laps, laps, 1; setp.ne.u32 p, laps, 0; @p bra body;
        ld.param.u64 place, [output]; mad.wide.u32 place, t, 4, place; st.global.u32 [place], x;
        }}\n",
        flags = ROUNDS * THREADS,
        body = lay_out(&mut rng, &steps, 2, true),
    );
    let (kernel, input) = (format!("seed{seed}"), vec![0; 4].into());
    (text, (Launch { kernel, grid: [1; 3], block, input, output_size: 4 * THREADS }, values))
}

/// Saves the kernels of these seeds as checks of `carmine selftest`.
pub fn export(folder: &Path, seeds: Range<u64>) {
    for seed in seeds {
        let (text, (launch, values)) = kernel(seed);
        let output = Expected::exactly(values.into_iter().flat_map(u32::to_le_bytes).collect(), 4);
        let (names, ptx) =
            (("ordering and waiting", &*format!("seed{seed}")), crate::header(89) + &text);
        crate::export::save(folder, names, ptx, [(launch, output)].into_iter(), true);
    }
}

/// Runs the kernels of these seeds on the interpreter, whose sanitizer must find nothing. Each module
/// also runs on the next of the test GPUs in turn.
pub fn check(seeds: Range<u64>) {
    let gpus = Gpu::all().iter().cycle();
    for (seeds, gpu) in seeds.collect::<Vec<_>>().chunks(KERNELS_PER_MODULE).zip(gpus) {
        let (texts, (launches, expected)): (Vec<_>, (Vec<_>, Vec<_>)) =
            seeds.iter().map(|&seed| kernel(seed)).unzip();
        let ptx = crate::header(89) + &texts.concat();
        let judge = |place: &str, reply: Result<Reply, String>| {
            let reply = reply.unwrap_or_else(|error| panic!("seeds {seeds:?} on {place}: {error}"));
            for ((output, expected), text) in reply.outputs.iter().zip(&expected).zip(&texts) {
                let actual: Vec<_> =
                    output.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
                assert!(actual == *expected, "wrong values on {place} from\n{text}");
            }
        };
        judge("the interpreter", sanitize("waiting", &ptx, &launches, seeds[0]));
        assert_valid(&ptx);
        judge(&gpu.target, gpu.through_hip("waiting", &ptx, &launches));
    }
}
