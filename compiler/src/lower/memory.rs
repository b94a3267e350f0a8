//! Moves, loads and stores. Cache operators and eviction policies are hints, and are
//! left to the hardware, except `.cv` and `.wt`, which must reach memory, and `.cg`.

use ptx_parser::isa::{Mod, Opcode};
use ptx_parser::tree::{Address, Base, Problem, Symbol, Value};
use ptx_parser::{Space, Type};
use quirks::Quirk;

use super::atomic::{ordering, scope};
use crate::emit::Site;
use crate::flow::effects;
use crate::ir::{Memory, Ty, Val};

pub fn copy(op: Site) {
    let [to, from] = [&op.operands[0], &op.operands[1]];
    match (&to.value, &from.value) {
        (Value::Aggregate(_), _) | (_, Value::Aggregate(_)) => op.emitter.copy_words(to, from),
        (Value::Vector(to), Value::Vector(from)) if to.len() == from.len() => {
            op.set_vector(0, op.vector(1))
        }
        (_, Value::Vector(_)) => {
            op.set_vector(0, op.ir.pack(&op.vector(1)).split(to.value.elements().len()))
        }
        (Value::Vector(elements), _) => op.set_vector(0, op.raw(1).split(elements.len())),
        _ if op.has(Mod::Volatile) => op.set(0, op.raw(1).zext(32).pinned().ne(0)),
        _ => op.set(0, op.raw(1)),
    }
}

/// The type in which a whole access travels.
fn access_type<'a>(op: Site<'a, '_>, count: usize) -> Ty<'a> {
    let (ir, ty) = (op.ir, op.ty());
    let element =
        if matches!(ty, Type::F32 | Type::F64) { ir.float(ty.bits()) } else { ir.int(ty.bits()) };
    match (count, ty.bits() * count as u32) {
        (_, bits) if ty.bits() == 128 || ty.bits() == 8 && bits > 32 => {
            ir.vector(ir.int(32), bits as usize / 32)
        }
        (_, bits) if ty.bits() == 8 => ir.int(bits),
        (1, _) => element,
        _ => ir.vector(element, count),
    }
}

/// PTX demands natural alignment, except that a parameter has only the one it declares.
fn alignment(op: Site, bytes: u32) -> u32 {
    if op.space() == Some(Space::Param) { bytes.min(4) } else { bytes }
}

/// `.cg` bypasses the caches that are not coherent. Before sm_70 that is how a relaxed atomic is
/// written, and CUB's scans rely on it.
fn is_strong(op: Site, pointer: Val) -> bool {
    let bypasses = effects::bypasses_cache(&op)
        && (pointer.points_to(Memory::Global) || pointer.points_to(Memory::Flat));
    op.choice(&[Mod::Relaxed, Mod::Acquire, Mod::Release]).is_some()
        || bypasses && op.ir.backend.answers(Quirk::CachedPoll)
}

fn is_volatile(op: Site, pointer: Val) -> bool {
    (is_strong(op, pointer) || op.choice(&[Mod::Volatile, Mod::Cv, Mod::Wt]).is_some())
        && !pointer.points_to(Memory::Scratch)
}

/// An access with a sink in it is one access for each other element.
fn has_sink(op: Site, at: usize) -> bool {
    op.operands[at].value.elements().contains(&Value::Absent)
}

fn read<'a>(op: Site<'a, '_>, pointer: Val<'a>, count: usize) -> Vec<Val<'a>> {
    let (ir, bits) = (op.ir, op.ty().bits() * count as u32);
    if is_strong(op, pointer) && bits <= 64 && !op.has(Mod::Mmio) {
        return ir
            .instruction(
                &format!(
                    "load atomic i{bits}, $0 {}, align {}",
                    scope(op).with(ordering(op)),
                    bits / 8
                ),
                &[pointer],
            )
            .split(count);
    }
    let value = pointer.load(access_type(op, count), alignment(op, bits / 8));
    if is_volatile(op, pointer) {
        ir.make_last_volatile();
    } else if op.has(Mod::Nc) || op.opcode == Opcode::Ldu || pointer.points_to(Memory::Constant) {
        value.invariant();
    }
    if op.has(Mod::Acquire) {
        ir.fence(scope(op), "acquire");
    }
    if value.element_bits() == op.ty().bits() { value.elements() } else { value.split(count) }
}

/// For an access to an array that is kept as a vector: its slot, its type, and the first word.
fn vector_array<'a>(op: Site<'a, '_>, at: usize) -> Option<(Val<'a>, Ty<'a>, Val<'a>)> {
    let Value::Memory(Address { base: Base::Variable(symbol @ Symbol::Local(id)), index, offset }) =
        op.operands[at].value
    else {
        return None;
    };
    let routine = op.emitter.routine;
    let words = routine
        .vector_arrays
        .contains(&id)
        .then(|| routine.variables[id.index()].size.div_ceil(4))?;
    let bytes = index
        .map_or(op.ir.u32(0), |(index, _)| op.emitter.register(index).as_int().zext(32))
        + offset;
    Some((op.emitter.variable(symbol), op.ir.vector(op.ir.int(32), words as usize), bytes >> 2))
}

pub fn load(op: Site) {
    if let Some((slot, ty, first)) = vector_array(op, 1) {
        let (array, count) = (slot.load(ty, 4), op.operands[0].value.elements().len());
        let words: Vec<_> =
            (0..count as u32 * op.ty().bits() / 32).map(|at| array.element(first + at)).collect();
        return op.set_vector(0, op.ir.pack(&words).split(count));
    }
    let (pointer, count) = (op.pointer(1), op.operands[0].value.elements().len());
    if !has_sink(op, 0) || count == 1 {
        return op.set_vector(0, read(op, pointer, count));
    }
    let wanted = op.operands[0]
        .value
        .elements()
        .iter()
        .zip(0..)
        .filter(|(element, _)| **element != Value::Absent);
    for (register, at) in
        wanted.filter_map(|(element, at): (_, u32)| Some((element.register()?, at)))
    {
        op.emitter.set_register(
            register,
            read(op, pointer.offset(at * op.ty().bytes()), 1)[0],
            op.is_signed(),
        );
    }
}

fn write<'a>(op: Site<'a, '_>, pointer: Val<'a>, values: &[Val<'a>]) {
    let ir = op.ir;
    let value = if let [single] = values { *single } else { ir.pack(values) };
    let bytes = value.bits() / 8;
    if is_strong(op, pointer) && bytes <= 8 && !op.has(Mod::Mmio) {
        ir.instruction(
            &format!("store atomic $0, $1 {}, align {bytes}", scope(op).with(ordering(op))),
            &[value.as_int(), pointer],
        );
        return;
    }
    if op.has(Mod::Release) {
        ir.fence(scope(op), "release");
    }
    pointer.store(value.cast(access_type(op, values.len())), alignment(op, bytes));
    if is_volatile(op, pointer) {
        ir.make_last_volatile();
    }
}

pub fn store(op: Site) -> Result<(), Problem> {
    if let Some((slot, ty, first)) = vector_array(op, 0).filter(|_| !has_sink(op, 1)) {
        let value = op.ir.pack(&op.vector(1));
        let words = value.split(value.bits() as usize / 32).into_iter().zip(0u32..);
        slot.store(
            words.fold(slot.load(ty, 4), |array, (word, at)| array.with_element(first + at, word)),
            4,
        );
        return Ok(());
    }
    let (pointer, elements) = (op.destination(0)?, op.operands[1].value.elements());
    let is_real = matches!(op.ty(), Type::F32 | Type::F64);
    let value = |element| {
        let bits = op.emitter.read(element, op.ty().bits());
        if is_real { bits.cast(op.ir.float(op.ty().bits())) } else { bits.as_int() }
    };
    if !has_sink(op, 1) {
        write(op, pointer, &elements.iter().map(value).collect::<Vec<_>>());
        return Ok(());
    }
    for (element, at) in
        elements.iter().zip(0u32..).filter(|(element, _)| **element != Value::Absent)
    {
        write(op, pointer.offset(at * op.ty().bytes()), &[value(element)]);
    }
    Ok(())
}
