//! Bit fields, logic, shifts and byte permutation.

use ptx_parser::isa::{Mod, Opcode};

use super::Decoder;
use crate::word::{Integer, each_bit, mask};

impl Decoder<'_, '_> {
    pub fn bits(&mut self) {
        let ty = Integer::of(self.instruction.ty());
        let (width, clamps) = (ty.bits, self.has(Mod::Clamp));
        let amount =
            move |count: u64| if clamps { count.min(32) as u32 } else { count as u32 & 31 };
        match self.instruction.opcode {
            Opcode::And => self.compute(|[a, b]| a & b),
            Opcode::Or => self.compute(|[a, b]| a | b),
            Opcode::Xor => self.compute(|[a, b]| a ^ b),
            Opcode::Not => self.compute(|[a]| !a),
            Opcode::Cnot => self.compute(|[a]| (a == 0).into()),
            Opcode::Shl => self.compute(|[a, b]| a.unbounded_shl(b as u32)),
            Opcode::Shr if ty.is_signed => {
                self.compute(move |[a, b]| (ty.extend(a) as i64 >> b.min(63)) as u64)
            }
            Opcode::Shr => self.compute(|[a, b]| a.unbounded_shr(b as u32)),
            Opcode::Shf if self.has(Mod::Left) => {
                self.compute(move |[a, b, c]| (b << 32 | a) << amount(c) >> 32)
            }
            Opcode::Shf => self.compute(move |[a, b, c]| (b << 32 | a) >> amount(c)),
            Opcode::Popc => self.compute(|[a]| a.count_ones().into()),
            Opcode::Clz => self.compute(move |[a]| (a.leading_zeros() - (64 - width)).into()),
            Opcode::Brev => self.compute(move |[a]| a.reverse_bits() >> (64 - width)),
            Opcode::Bfind => {
                let gives_shift = self.has(Mod::Shiftamt);
                self.compute(move |[a]| {
                    let found = if ty.value(a) < 0 { !ty.extend(a) } else { a }.checked_ilog2();
                    found
                        .map_or(u32::MAX, |bit| if gives_shift { width - 1 - bit } else { bit })
                        .into()
                });
            }
            Opcode::Fns => self.compute(|[bits, base, offset]| {
                nth_set_bit(bits as u32, base, offset as i32).map_or(u64::MAX, |bit| bit as u64)
            }),
            Opcode::Bfe => self.compute(move |[a, position, length]| {
                // Beyond its highest bit, the operand goes on with its sign.
                let shifted = (ty.value(a) >> (position & 0xff).min(64)) as u64;
                match length as u32 & 0xff {
                    0 => 0,
                    length => ty.with_bits(length.min(64)).extend(shifted),
                }
            }),
            Opcode::Bfi => self.compute(|[a, b, position, length]| {
                let position = position as u32 & 0xff;
                let field = mask(length as u32 & 0xff).unbounded_shl(position);
                b & !field | a.unbounded_shl(position) & field
            }),
            Opcode::Szext => self.compute(move |[a, b]| match amount(b) {
                0 => 0,
                bits => ty.with_bits(bits).extend(a),
            }),
            Opcode::Bmsk => self.compute(move |[a, b]| mask(amount(b)) << amount(a)),
            Opcode::Lop3 => self.lookup_table(),
            Opcode::Prmt => self.permute(),
            _ => self.unknown(),
        }
    }

    fn lookup_table(&mut self) {
        let (result, predicate) = (self.destination(0), self.destination(1));
        let [a, b, c, table, other] = [2, 3, 4, 5, 6].map(|operand| self.source(operand));
        let is_and = self.has(Mod::And);
        self.out.emit(move |registers| {
            let literal =
                |slot, is_plain: bool| if is_plain { registers[slot] } else { !registers[slot] };
            let term = |row: usize| {
                literal(a, row & 4 != 0) & literal(b, row & 2 != 0) & literal(c, row & 1 != 0)
            };
            let value = each_bit(registers[table] as u32 & 0xff)
                .fold(0, |all, row| all | term(row))
                & mask(32);
            let (is_set, other) = (u64::from(value != 0), registers[other]);
            registers[result] = value;
            registers[predicate] = if is_and { is_set & other } else { is_set | other };
        });
    }

    fn permute(&mut self) {
        // The manual's table: the generic selector that each value of `c[1:0]` stands for.
        let selectors: Option<[u64; 4]> =
            self.instruction.modifiers.first().map(|mode| match mode {
                Mod::F4e => [0x3210, 0x4321, 0x5432, 0x6543],
                Mod::B4e => [0x5670, 0x6701, 0x7012, 0x0123],
                Mod::Rc8 => [0x0000, 0x1111, 0x2222, 0x3333],
                Mod::Ecl => [0x3210, 0x3211, 0x3222, 0x3333],
                Mod::Ecr => [0x0000, 0x1110, 0x2210, 0x3210],
                _ => [0x1010, 0x3232, 0x1010, 0x3232],
            });
        self.compute(move |[a, b, c]| {
            let selector = selectors.map_or(c, |table| table[c as usize & 3]);
            let bytes = (b << 32 | a).to_le_bytes();
            let pick = |place: u32| {
                let choice = (selector >> (4 * place)) as usize;
                if choice & 8 == 0 {
                    bytes[choice & 7]
                } else {
                    (bytes[choice & 7] as i8 >> 7) as u8
                }
            };
            u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
        });
    }
}

fn nth_set_bit(bits: u32, base: u64, offset: i32) -> Option<usize> {
    let base = usize::try_from(base).ok().filter(|&base| base < 32)?;
    let is_set = |bit: &usize| bits >> bit & 1 == 1;
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    }
}
