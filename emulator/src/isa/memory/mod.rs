//! Memory instructions. Each is a way to form addresses (`address`), which are checked and turned
//! into host pointers, and something to do there (`transfer`, `atomic`).

mod address;
mod atomic;
mod link;
mod permute;
mod staging;
mod transfer;
mod unit;
mod unsettled;

pub use address::{PRIVATE_APERTURE, Places, SCRATCH_RESOURCE, SHARED_APERTURE};
pub use unit::Unit;
pub use unsettled::{Passed, Unsettled};

use address::{Access, Address, Buffer, Space};
use atomic::Atomic;
use transfer::{Shape, Transfer};

use super::caches::Reach;
use super::syntax::{Instruction, Kind, Scalar, Value};
use super::{Class, Lowered, Op};

pub fn lower(instruction: &Instruction) -> Option<Lowered> {
    let (unit, name) = instruction.name.split_once('_')?;
    let (class, op) = match unit {
        "s" => (Class::ScalarMemory, scalar_load(name.strip_prefix("load_")?, instruction)?),
        "global" => (Class::Global, flat(Space::Global, name, instruction)?),
        "flat" => (Class::Flat, flat(Space::Flat, name, instruction)?),
        "scratch" => (Class::Scratch, flat(Space::Scratch, name, instruction)?),
        "buffer" => (buffer_class(instruction), buffer(name, instruction)?),
        "ds" => (Class::Lds, permute::lower(name, instruction).or_else(|| lds(name, instruction))?),
        _ => return None,
    };
    Some(Lowered::new(class, op))
}

fn offset(instruction: &Instruction, name: &str) -> i64 {
    instruction.number(name).unwrap_or(0)
}

fn scalar_load(shape: &str, instruction: &Instruction) -> Option<Op> {
    let Shape { bytes, signed, .. } = Shape::parse(shape)?;
    let (to, base) = (instruction.destination(0)?, instruction.scalar(1, Kind::B64)?);
    let index = match instruction.immediate(2) {
        Some(constant) => Scalar::Constant(constant as u64),
        None => instruction.scalar(2, Kind::B32)?,
    };
    let (offset, alignment) = (offset(instruction, "offset"), bytes.min(4));
    let reach = Reach::of_load(instruction);
    Some(Box::new(move |wave, context| {
        let address = base.read(wave).wrapping_add(index.read(wave)).wrapping_add_signed(offset);
        // The hardware drops the low bits.
        let address = address & !u64::from(alignment - 1);
        address::check_global(context, None, address, Access::scalar_load(bytes))?;
        let address = match &mut context.caches {
            Some(caches) => caches.scalar_load(wave, reach, address, bytes as usize),
            None => address,
        };
        for word in 0..bytes.div_ceil(4) {
            // SAFETY: the whole range was just checked, or is the caches' copy of it.
            let value =
                unsafe { unit::read_small(address + u64::from(word) * 4, alignment, signed) };
            wave.set_sgpr(to.wrapping_add(word as u8), value);
        }
        Ok(())
    }))
}

/// Whether an atomic gives back the old value.
pub fn returns(instruction: &Instruction) -> bool {
    let hint = instruction.modifier("th").is_some_and(|hint| hint.contains("RETURN"));
    hint || instruction.flag("glc") || instruction.flag("sc0")
}

/// `global_`, `flat_` and `scratch_` instructions: `[result,] address, [data,] [base]`.
fn flat(space: Space, name: &str, instruction: &Instruction) -> Option<Op> {
    let (action, rest) = name.split_once('_')?;
    if let Some(shape) = name.strip_prefix("load_lds_") {
        let address = Address::new(
            space,
            instruction.value(0)?,
            instruction.value(1)?,
            offset(instruction, "offset"),
        )?;
        return Some(staging::into_lds(address, Shape::parse(shape)?, instruction));
    }
    let has_result = action == "load" || (action == "atomic" && returns(instruction));
    let at = usize::from(has_result);
    let base = match space {
        Space::Flat => Value::Null,
        _ => instruction.value(instruction.operands.len() - 1)?,
    };
    let address = Address::new(space, instruction.value(at)?, base, offset(instruction, "offset"))?;
    match action {
        "load" => Some(
            Transfer::new(address, Shape::parse(rest)?, instruction.vgpr(0)?).load(instruction),
        ),
        "store" => Some(
            Transfer::new(address, Shape::parse(rest)?, instruction.vgpr(1)?).store(instruction),
        ),
        "atomic" => {
            let result = instruction.vgpr(0).filter(|_| has_result);
            Some(
                Atomic::global(rest, instruction.vgpr(at + 1)?, instruction)?
                    .into_op(address, result),
            )
        }
        _ => None,
    }
}

/// Only a launch knows what a resource describes, but LLVM uses buffers for scratch just where
/// the target has no flat scratch, and then passes the resource in the first four registers.
fn buffer_class(instruction: &Instruction) -> Class {
    let machine = instruction.machine;
    let first = instruction.value(2) == Some(Value::Sgpr(0, 4));
    if first && machine.generation <= 10 && !machine.cdna3 { Class::Scratch } else { Class::Global }
}

/// `buffer_` instructions: `data, offset, resource, scalar offset`. A load into LDS has no data.
fn buffer(name: &str, instruction: &Instruction) -> Option<Op> {
    let at = usize::from(!instruction.flag("lds"));
    let resource = Buffer {
        resource: instruction.destination(at + 1)?,
        scalar_offset: instruction.scalar(at + 2, Kind::B32)?,
        generation: instruction.machine.generation,
    };
    let lanes = if instruction.flag("offen") { instruction.value(at)? } else { Value::Null };
    let address =
        Address::new(Space::Buffer(resource), lanes, Value::Null, offset(instruction, "offset"))?;
    if at == 0 {
        return Some(staging::into_lds(
            address,
            Shape::parse(name.strip_prefix("load_")?)?,
            instruction,
        ));
    }
    let data = instruction.vgpr(0)?;
    match name.split_once('_')? {
        ("load", shape) => {
            Some(Transfer::new(address, Shape::parse(shape)?, data).load(instruction))
        }
        ("store", shape) => {
            Some(Transfer::new(address, Shape::parse(shape)?, data).store(instruction))
        }
        ("atomic", name) => {
            let result = returns(instruction).then_some(data);
            Some(Atomic::global(name, data, instruction)?.into_op(address, result))
        }
        _ => None,
    }
}

/// `ds_` instructions: `[result,] address, [data, [data]]`.
fn lds(name: &str, instruction: &Instruction) -> Option<Op> {
    if let Some(element) = name.strip_prefix("read_b64_tr_") {
        return staging::transposed(element, instruction);
    }
    let name = name
        .replace("st64", "_stride64")
        .replace("read2", "read_2addr")
        .replace("write2", "write_2addr");
    let (action, rest) = name.split_once('_')?;
    let loads = matches!(action, "load" | "read");
    let at = usize::from(loads || name.contains("_rtn_"));
    let address = |offset| Address::new(Space::Lds, instruction.value(at)?, Value::Null, offset);
    if !loads && !matches!(action, "store" | "write") {
        let result = instruction.vgpr(0).filter(|_| at == 1);
        let atomic = Atomic::lds(&name.replace("_rtn_", "_"), at + 1, instruction)?;
        return Some(atomic.into_op(address(offset(instruction, "offset"))?, result));
    }
    let Some(rest) = rest.strip_prefix("2addr_") else {
        let address = address(offset(instruction, "offset"))?;
        let transfer = Transfer::new(address, Shape::parse(rest)?, instruction.vgpr(1 - at)?);
        return Some(if loads { transfer.load(instruction) } else { transfer.store(instruction) });
    };
    let (stride, rest) = rest.strip_prefix("stride64_").map_or((1, rest), |rest| (64, rest));
    let shape = Shape::parse(rest)?;
    let part = |index: u16, name| {
        let register = match loads {
            true => instruction.vgpr(0)? + index * shape.bytes as u16 / 4,
            false => instruction.vgpr(1 + usize::from(index))?,
        };
        let address = address(offset(instruction, name) * stride * i64::from(shape.bytes))?;
        Some(Transfer::new(address, shape, register))
    };
    let (mut first, mut second) = (part(0, "offset0")?, part(1, "offset1")?);
    if loads && first.overwrites(instruction.vgpr(1)?) {
        std::mem::swap(&mut first, &mut second);
    }
    let lower = if loads { Transfer::load } else { Transfer::store };
    let [first, second] = [first, second].map(|part| lower(part, instruction));
    Some(Box::new(move |wave, context| first(wave, context).and_then(|()| second(wave, context))))
}
