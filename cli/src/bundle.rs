//! Clang's offload bundle: code objects for several targets in one file, from which HIP picks.

use anyhow::{Context, Result};
use targets::TargetId;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Every bundle has a host entry, even if empty.
const HOST: &str = "host-x86_64-unknown-linux-gnu-";
const ALIGNMENT: usize = 4096;

/// The magic, the count, then each entry's offset, size, id length and id, then the contents.
pub fn pack(objects: &[(TargetId, Vec<u8>)]) -> Vec<u8> {
    let devices =
        objects.iter().map(|(target, code)| (format!("hipv4-{}", target.isa_name()), &code[..]));
    let entries: Vec<(String, &[u8])> =
        [(HOST.into(), &[][..])].into_iter().chain(devices).collect();
    let mut header = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut file =
        vec![0; header.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>()];
    for (id, code) in entries {
        file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
        header.extend(
            [file.len(), code.len(), id.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()),
        );
        header.extend(id.bytes());
        file.extend(code);
    }
    file[..header.len()].copy_from_slice(&header);
    file
}

/// The code objects in a bundle; anything else is taken to be one code object.
pub fn unpack(file: &[u8]) -> Result<Vec<&[u8]>> {
    let Some(header) = file.strip_prefix(MAGIC) else { return Ok(vec![file]) };
    entries(file, header).context("damaged offload bundle")
}

fn entries<'a>(file: &'a [u8], mut header: &[u8]) -> Option<Vec<&'a [u8]>> {
    let number = |header: &mut &[u8]| {
        usize::try_from(u64::from_le_bytes(header.split_off(..8)?.try_into().ok()?)).ok()
    };
    let mut objects = Vec::new();
    for _ in 0..number(&mut header)? {
        let (offset, size, id_size) =
            (number(&mut header)?, number(&mut header)?, number(&mut header)?);
        if !header.split_off(..id_size)?.starts_with(b"host-") {
            objects.push(file.get(offset..)?.get(..size)?);
        }
    }
    Some(objects)
}
