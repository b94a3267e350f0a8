//! Loads that stage matrices: from memory straight into LDS, and from LDS transposed.

use super::address::{Access, Address, Places, Space, for_each_half, in_lds};
use super::transfer::{Shape, Transfer};
use super::unit::{Unit, read_small};
use crate::fault::{Fault, Kind};
use crate::isa::Op;
use crate::isa::caches::Reach;
use crate::isa::syntax::{Instruction, Value};
use crate::isa::wave::{M0, WIDTH, lanes_of};

/// Each lane's data goes to LDS at M0 and the instruction's offset, one lane after another, in
/// slots of one word or four.
pub fn into_lds(address: Address, shape: Shape, instruction: &Instruction) -> Op {
    let Shape { bytes, signed, .. } = shape;
    let (offset, reach) = (super::offset(instruction, "offset"), Reach::of_load(instruction));
    let (words, stride) = (bytes.div_ceil(4), if bytes > 4 { 16 } else { 4 });
    // Only on CDNA does the wait that covers stores cover these too.
    let noted = instruction.machine.generation == 9;
    Box::new(move |wave, context| {
        let start = (wave.sgpr(M0) & 0x3_ffff).wrapping_add(offset as u32);
        for_each_half!(address, Access::load(bytes), wave, context, |half, places| {
            if let Some(caches) = &mut context.caches {
                caches.load(wave, reach, &mut places, bytes as usize);
            }
            for index in lanes_of((places.active | places.outside).into()) {
                let lane = half * WIDTH + index;
                let slot = start.wrapping_add(lane as u32 * stride);
                let to = in_lds(context, lane, slot, Access::store(4 * words))?;
                for at in (0..4 * u64::from(words)).step_by(4) {
                    // SAFETY: both addresses were checked.
                    unsafe {
                        let value = match places.active >> index & 1 {
                            1 => read_small(places.addresses[index] + at, bytes.min(4), signed),
                            _ => 0,
                        };
                        value.write(to + at);
                    }
                }
                places.addresses[index] = to;
            }
            let lanes = places.active | places.outside;
            wave.unsettled.note(
                &Places { active: lanes, global: lanes, ..places },
                4 * words,
                noted,
            );
        });
        Ok(())
    })
}

/// `ds_read_b64_tr_b16` and `_b8`. Each lane reads 64 bits. In each row of 16 lanes those are the
/// rows of a matrix that is 16 elements wide, and each lane is given one column of it.
pub fn transposed(element: &str, instruction: &Instruction) -> Option<Op> {
    let bits = match element {
        "b16" => 16,
        "b8" => 8,
        _ => return None,
    };
    let (to, offset) = (instruction.vgpr(0)?, super::offset(instruction, "offset"));
    let address = Address::new(Space::Lds, instruction.value(1)?, Value::Null, offset)?;
    let load = Transfer::new(address, Shape::parse("b64")?, to).load(instruction);
    let each = 64 / bits;
    Some(Box::new(move |wave, context| {
        if !wave.is_full() {
            return Err(
                Fault::new(Kind::Instruction, "a transposing load needs all lanes active").into()
            );
        }
        load(wave, context)?;
        let read: [u64; 64] = std::array::from_fn(|lane| {
            u64::from(wave.lane(to, lane)) | u64::from(wave.lane(to + 1, lane)) << 32
        });
        for lane in 0..64 {
            let column = (0..each).fold(0, |column, row| {
                let at = 16 * row + lane % 16;
                let element = read[lane & !15 | (at / each)] >> (at % each * bits);
                column | (element & ((1 << bits) - 1)) << (row * bits)
            });
            wave.set_lane(to, lane, column as u32);
            wave.set_lane(to + 1, lane, (column >> 32) as u32);
        }
        Ok(())
    }))
}
