//! Lists constants, variables and kernel descriptors.

use std::fmt::{self, Write};

use super::image::{Image, Piece};

const BYTES_PER_LINE: usize = 16;
/// Where a kernel descriptor holds the distance to its kernel's code.
const ENTRY_OFFSET: u64 = 16;

pub fn list(image: &Image, piece: &Piece, out: &mut String) -> fmt::Result {
    if piece.bytes.is_empty() {
        return writeln!(out, "\t.zero {}", piece.size);
    }
    let mut done = 0;
    for (offset, expression) in addresses(image, piece) {
        if let Some(before) = piece.bytes.get(done..offset) {
            plain(before, out)?;
            writeln!(out, "\t.quad {expression}")?;
            done = offset + 8;
        }
    }
    plain(piece.bytes.get(done..).unwrap_or_default(), out)
}

/// The 8-byte fields that depend on where things are: their offsets, and expressions for them.
fn addresses(image: &Image, piece: &Piece) -> Vec<(usize, String)> {
    let expression = |address| match image.locate(address)? {
        (label, 0) => Some(label.to_owned()),
        (label, offset) => Some(format!("{label}+{offset}")),
    };
    let entry = || {
        image.metadata.kernel(piece.symbol.as_ref()?.name.strip_suffix(".kd")?)?;
        let distance =
            i64::from_le_bytes(*piece.bytes.get(ENTRY_OFFSET as usize..)?.first_chunk()?);
        let code = expression(piece.address.wrapping_add_signed(distance))?;
        Some((ENTRY_OFFSET as usize, format!("{code}@rel64+{ENTRY_OFFSET}")))
    };
    let pointers = image.pointers.range(piece.address..piece.address + piece.size);
    let pointers = pointers
        .filter_map(|(place, &to)| Some(((place - piece.address) as usize, expression(to)?)));
    entry().into_iter().chain(pointers).collect()
}

fn plain(bytes: &[u8], out: &mut String) -> fmt::Result {
    let lines: Vec<_> = bytes.chunks(BYTES_PER_LINE).collect();
    let is_zero = |line: &[u8]| line.iter().all(|&byte| byte == 0);
    for run in lines.chunk_by(|a, b| is_zero(a) && is_zero(b)) {
        if is_zero(run[0]) {
            writeln!(out, "\t.zero {}", run.iter().map(|line| line.len()).sum::<usize>())?;
            continue;
        }
        let readable =
            |&byte: &u8| if byte.is_ascii_graphic() || byte == b' ' { byte as char } else { '.' };
        let text: String = run[0].iter().map(readable).collect();
        writeln!(out, "\t{:<86} // |{text}|", byte_directive(run[0]))?;
    }
    Ok(())
}

pub fn byte_directive(bytes: &[u8]) -> String {
    format!(
        ".byte {}",
        bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(",")
    )
}
