//! Lists machine code: labels for branch targets, names for addresses, and each instruction's words.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use comgr::Disassembler;

use super::image::{Image, Piece};

/// A run of one instruction is folded from this length on.
const SHORTEST_FOLD: usize = 3;
/// How far after `s_getpc_b64` the two additions that complete an address may be.
const ADDRESS_WINDOW: usize = 6;

struct Line<'a> {
    address: u64,
    bytes: &'a [u8],
    text: String,
    decoded: bool,
}

impl Line<'_> {
    fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
    }

    fn replace_last_operand(&mut self, operand: &str) {
        self.text.replace_range(self.text.rfind(' ').map_or(0, |space| space + 1).., operand);
    }

    fn branch_target(&self) -> Option<u64> {
        let mnemonic = self.mnemonic();
        let direct = matches!(mnemonic, "s_branch" | "s_call_b64")
            || mnemonic.starts_with("s_cbranch_")
                && !matches!(mnemonic, "s_cbranch_join" | "s_cbranch_g_fork");
        let offset = i64::from(self.word(0)? as i16) * 4;
        direct.then(|| self.end().wrapping_add_signed(offset))
    }
}

pub fn list(
    image: &Image,
    piece: &Piece,
    disassembler: &mut Disassembler,
    out: &mut String,
) -> fmt::Result {
    let mut lines = decode(piece, disassembler);
    let starts: BTreeSet<_> = lines.iter().map(|line| line.address).collect();
    let mut targets = BTreeSet::new();
    for line in &mut lines {
        if let Some(target) = line.branch_target().filter(|target| starts.contains(target)) {
            line.replace_last_operand(&format!(".L{target:x}"));
            targets.insert(target);
        }
    }
    for index in 0..lines.len() {
        name_address(image, &mut lines[index..]);
    }
    let same = |a: &Line, b: &Line| {
        a.bytes == b.bytes && a.text == b.text && !targets.contains(&b.address)
    };
    for run in lines.chunk_by(same) {
        if targets.contains(&run[0].address) {
            writeln!(out, ".L{:x}:", run[0].address)?;
        }
        if run.len() < SHORTEST_FOLD {
            run.iter().try_for_each(|line| print(line, out))?;
        } else {
            writeln!(out, "\t.rept {}", run.len())?;
            print(&run[0], out)?;
            writeln!(out, "\t.endr")?;
        }
    }
    Ok(())
}

fn decode<'a>(piece: &Piece<'a>, disassembler: &mut Disassembler) -> Vec<Line<'a>> {
    let (mut lines, mut rest, mut address) = (Vec::new(), piece.bytes, piece.address);
    while !rest.is_empty() {
        // The linker pads between functions with zeros, which would read as an instruction on gfx9.
        let padding = piece.symbol.is_none() && rest.starts_with(&[0; 4]);
        // LLVM prints a comment for an operand that it cannot make sense of.
        let instruction =
            disassembler.decode(rest).filter(|found| !padding && !found.text.contains("/*"));
        let size =
            instruction.as_ref().map_or(4, |instruction| instruction.size).clamp(1, rest.len());
        let bytes;
        (bytes, rest) = rest.split_at(size);
        let raw = || match bytes.try_into() {
            Ok(word) => format!(".long {:#010x}", u32::from_le_bytes(word)),
            Err(_) => super::data::byte_directive(bytes),
        };
        let decoded = instruction.is_some() || padding;
        lines.push(Line {
            address,
            bytes,
            decoded,
            text: instruction.map_or_else(raw, |i| i.text),
        });
        address += size as u64;
    }
    lines
}

/// Compilers form an address as `s_getpc_b64` plus a literal in two halves. If `lines` starts with
/// that, the halves are replaced by the symbol that they lead to, so that the code may move.
fn name_address(image: &Image, lines: &mut [Line]) -> Option<()> {
    let registers =
        lines[0].text.strip_prefix("s_getpc_b64 s[")?.strip_suffix(']')?.split_once(':')?;
    let addition = |mnemonics: [&str; 2], register: &str| {
        let operands = format!(" s{register}, s{register}, ");
        let adds =
            |line: &Line| mnemonics.contains(&line.mnemonic()) && line.text.contains(&operands);
        let index = lines.iter().take(ADDRESS_WINDOW).position(adds)?;
        Some((index, u64::from(lines[index].word(1)?)))
    };
    let low = addition(["s_add_u32", "s_add_co_u32"], registers.0)?;
    let high = addition(["s_addc_u32", "s_add_co_ci_u32"], registers.1)?;
    let pc = lines[0].end();
    let (label, offset) = image.locate(pc.wrapping_add(high.1 << 32 | low.1))?;
    for (index, half) in [(low.0, "lo"), (high.0, "hi")] {
        // A relocation counts from the literal's own address.
        let addend = offset.wrapping_add(lines[index].address + 4 - pc);
        lines[index].replace_last_operand(&format!("{label}@rel32@{half}+{addend}"));
    }
    Some(())
}

fn print(line: &Line, out: &mut String) -> fmt::Result {
    write!(out, "\t{:<63} // {:06x}:", line.text, line.address)?;
    (0..).map_while(|index| line.word(index)).try_for_each(|word| write!(out, " {word:08X}"))?;
    writeln!(out, "{}", if line.decoded { "" } else { " undecodable" })
}
