//! The report of `carmine check`, for people.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{File, Kernel, Report};
use crate::report::{counted, render};

pub fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    for file in &report.files {
        print_file(file, out)?;
    }
    let mut by_cause = BTreeMap::<_, Vec<&Kernel>>::new();
    for kernel in report.kernels.iter().filter(|kernel| !kernel.supported) {
        by_cause.entry(&kernel.cause).or_default().push(kernel);
    }
    let mut groups: Vec<_> = by_cause.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    for group in groups {
        if let Some(error) = &group[0].error {
            writeln!(out, "{}", render(&error.clone().into()))?;
        }
        writeln!(out, "this stops {}:", counted(group.len(), "kernel"))?;
        for kernel in group {
            writeln!(
                out,
                "  {} ({})",
                kernel.name,
                kernel.place.as_ref().unwrap_or(&kernel.module)
            )?;
        }
        writeln!(out)?;
    }
    for Kernel { name, module, resumable, undefined, .. } in &report.kernels {
        if *resumable {
            writeln!(
                out,
                "note: {name} ({module}) gets the slower, resumable lowering: its threads wait on each other across branches"
            )?;
        }
        if !undefined.is_empty() {
            writeln!(
                out,
                "note: {name} ({module}) must be linked with PTX that defines {}",
                undefined.join(", ")
            )?;
        }
    }
    writeln!(out, "{} of {} kernels supported", report.supported, report.total)
}

fn print_file(file: &File, out: &mut impl Write) -> io::Result<()> {
    let File { name, modules_with_ptx, modules_without_ptx, host } = file;
    if *modules_without_ptx > 0 {
        let modules = counted(*modules_without_ptx, "module");
        writeln!(out, "{name}: no PTX in {modules}: {}", fatbin::REBUILD_ADVICE)?;
    }
    let Some(host) = host else { return Ok(()) };
    match (modules_with_ptx, modules_without_ptx) {
        (0, 0) => writeln!(out, "{name}: calls CUDA, and has no device code of its own")?,
        (0, _) => {}
        (&count, _) => writeln!(out, "{name}: PTX found in {}", counted(count, "module"))?,
    }
    if host.static_runtime_is_replaced {
        writeln!(
            out,
            "{name}: `carmine run` replaces its static CUDA runtime; which functions it calls cannot be seen"
        )?;
    } else if host.static_runtime {
        writeln!(out, "{name}: {}. {}", cuda_static::IRREPLACEABLE, cuda_static::ADVICE)?;
    }
    for (what, names) in
        [("libraries", &host.missing_libraries), ("functions", &host.missing_functions)]
    {
        if !names.is_empty() {
            writeln!(out, "{name}: needs {what} that Carmine lacks: {}", names.join(", "))?;
        }
    }
    Ok(())
}
