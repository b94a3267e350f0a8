//! Exchanges within a warp. By the time that one runs, its member lanes are active together.

use ptx_parser::Type;
use ptx_parser::isa::Mod;

use super::float;
use crate::emit::Site;
use crate::ir::{Scope, Val};

/// The lanes that the instruction names; the forms without `.sync` name all.
fn members<'a>(op: Site<'a, '_>) -> Val<'a> {
    if op.has(Mod::Sync) { op.int(op.operands.len() - 1) } else { op.ir.u32(u32::MAX) }
}

/// The lane to read from, and whether it is in range, by the manual's formula.
fn source_lane<'a>(op: Site<'a, '_>, lane: Val<'a>) -> (Val<'a>, Val<'a>) {
    let (amount, segment) = (op.int(3) & 31, op.int(4) >> 8 & 31);
    let bound = lane & segment | op.int(4) & 31 & !segment;
    let source = match op.choice(&[Mod::Up, Mod::Down, Mod::Bfly]) {
        Some(Mod::Up) => lane - amount,
        Some(Mod::Down) => lane + amount,
        Some(_) => lane ^ amount,
        None => lane & segment | amount & !segment,
    };
    let is_in_range = if op.has(Mod::Up) { source.sge(bound) } else { source.ule(bound) };
    (is_in_range.select(source, lane), is_in_range)
}

/// A shuffle with constant operands, if each lane's source is some of its own bits and some
/// constant ones. The hardware has quicker ways to do those.
fn as_swizzle(op: Site) -> Option<[u32; 3]> {
    op.int(3).known().and(op.int(4).known())?;
    let sources = (0..32)
        .map(|lane| source_lane(op, op.ir.u32(lane)).0.known().map(|source| source as u32))
        .collect::<Option<Vec<_>>>()?;
    let keep = sources[0] ^ sources[31];
    let (set, flip) = (sources[0] & !keep, sources[0] & keep);
    sources
        .iter()
        .zip(0..)
        .all(|(source, lane)| *source == (lane & keep | set) ^ flip)
        .then_some([keep, set, flip])
}

pub fn shuffle<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (ir, value) = (op.ir, op.int(2));
    let (source, is_in_range) = source_lane(op, ir.lane());
    let result = match as_swizzle(op) {
        Some([0, lane, _]) => ir.read_from(value, ir.u32(lane)),
        Some([keep, set, flip]) => ir.swizzle(value, keep, set, flip),
        None => ir.read_from(value, source),
    };
    op.set(1, is_in_range);
    result
}

pub fn vote<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (predicate, among_members) = (op.int(1), |predicate| op.ir.ballot(predicate) & members(op));
    match op.choice(&[Mod::All, Mod::Any, Mod::Uni]) {
        Some(Mod::All) => among_members(!predicate).eq(0),
        Some(Mod::Any) => among_members(predicate).ne(0),
        Some(_) => among_members(predicate).eq(0) | among_members(!predicate).eq(0),
        None => among_members(predicate),
    }
}

pub fn match_values<'a>(op: Site<'a, '_>) -> Val<'a> {
    let alike = op.ir.lanes_alike(op.int(2)) & members(op);
    let all_match = alike.eq(op.ir.active_lanes() & members(op));
    op.set(1, all_match);
    if op.has(Mod::All) { all_match.select(alike, 0) } else { alike }
}

pub fn elect<'a>(op: Site<'a, '_>) -> Val<'a> {
    let leader = (op.ir.active_lanes() & members(op)).trailing_zeros();
    op.set(1, leader.eq(op.ir.lane()));
    leader
}

/// Floats are reduced as integers in the same order, with NaN at the end that wins or loses.
fn float_key<'a>(op: Site<'a, '_>) -> Val<'a> {
    let value = if op.has(Mod::Abs) { op.float(1).abs() } else { op.float(1) };
    let nan_key = if op.has(Mod::KeepNan) == op.has(Mod::Min) { i32::MIN } else { i32::MAX };
    reorder(value.to_bits()).unless(value.is_nan(), nan_key)
}

/// Makes the bits of floats sort as signed integers do. It is its own inverse.
fn reorder(bits: Val) -> Val {
    bits ^ bits.sar(31) >> 1
}

pub fn reduce<'a>(op: Site<'a, '_>) -> Val<'a> {
    let (ir, is_float) = (op.ir, op.ty() == Type::F32);
    let (own, signed) = if is_float { (float_key(op), true) } else { (op.int(1), op.is_signed()) };
    let combine = |a: Val<'a>, b: Val<'a>| match op.choice(&[
        Mod::Min,
        Mod::Max,
        Mod::And,
        Mod::Or,
        Mod::Xor,
    ]) {
        Some(Mod::Min) => a.min(b, signed),
        Some(Mod::Max) => a.max(b, signed),
        Some(Mod::And) => a & b,
        Some(Mod::Or) => a | b,
        Some(_) => a ^ b,
        None => a + b,
    };
    let (active, group) = (ir.wave_ballot(ir.bool(true)), ir.active_lanes() & members(op));
    let butterfly = || {
        [1, 2, 4, 8, 16]
            .into_iter()
            .fold(own, |total, flip| combine(total, ir.swizzle(total, 31, 0, flip)))
    };
    let one_by_one = || {
        ir.repeat([active, own], |[left, total]| {
            let lane = left.trailing_zeros().zext(32);
            let is_in_warp = (lane ^ ir.wave_lane()).ult(32);
            let counts = is_in_warp & (group >> (lane & 31)).zext(1) & lane.ne(ir.wave_lane());
            let left = left & (left - 1);
            ([left, counts.select(combine(total, ir.read_wave_lane(own, lane)), total)], left.ne(0))
        })[1]
    };
    let total = ir.choose(ir.wave_ballot(group.ne(-1)).eq(0), butterfly, one_by_one);
    if !is_float {
        return total;
    }
    let result = reorder(total).as_float();
    result.unless(result.is_nan(), float::canonical_nan(result))
}

pub fn synchronise(op: Site) {
    op.ir.fence(Scope::Wave, "release");
    op.ir.gcn_effect("wave.barrier", &[]);
    op.ir.fence(Scope::Wave, "acquire");
}
