//! The JSON line that `CARMINE_EMULATOR_STATS` gets for each launch.

use std::fs::File;
use std::io::Write;

use serde_json::{Map, json};

use super::Launch;
use super::scheduler::Tally;
use crate::complain;
use crate::isa::Class;

pub fn append(mut file: &File, launch: &Launch, tally: &Tally) {
    let (kernel, packet, counts) = (&launch.kernel, launch.dispatch.packet, &tally.counts);
    let classes: Map<_, _> = Class::ALL
        .map(|(class, name)| (name.into(), counts.of(class).into()))
        .into_iter()
        .collect();
    let line = json!({
        "version": 1,
        "kernel": kernel.name,
        "target": kernel.program.target.name,
        "grid": launch.grid,
        "block": launch.block,
        "waves": tally.waves,
        "instructions": counts.total(),
        "classes": classes,
        "matrix_multiply_adds": counts.multiply_adds,
        "vgprs": kernel.descriptor.registers.vgprs,
        "agprs": kernel.descriptor.registers.agprs,
        "sgprs": counts.sgprs,
        "lds_bytes": packet.lds_bytes,
        "scratch_bytes": packet.scratch_bytes,
        "seconds": tally.elapsed.as_secs_f64(),
    });
    // One write, so that lines from several queues and processes do not mix.
    if let Err(error) = file.write_all(format!("{line}\n").as_bytes()) {
        complain(format_args!("cannot write to CARMINE_EMULATOR_STATS: {error}"));
    }
}
