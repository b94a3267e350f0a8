//! `carmine asm`: AMD assembly to a code object.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use comgr::Comgr;
use fatbin::Format;
use targets::TargetId;

use crate::input::Input;
use crate::{gpu, output};

#[derive(clap::Args)]
pub struct Args {
    /// Assembly in LLVM's syntax, as `carmine disasm` prints it; `-` is standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The target; by default the one that `.amdgcn_target` names, else the detected GPU.
    #[arg(long, value_name = "GFX")]
    arch: Option<TargetId>,
    /// The file to write; `-` is standard output. By default IN.hsaco.
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let destination = output::destination(args.output, [&args.input], Some("hsaco"))?;
    let input = Input::read(&args.input)?;
    let text = input.text()?;
    ensure!(
        Format::of(text) == Format::Text,
        "{} is a binary, not assembly; `carmine disasm` lists a code object",
        input.name
    );
    let declared =
        declared_target(&String::from_utf8_lossy(text)).with_context(|| input.name.clone())?;
    let target = gpu::chosen_or_detected(args.arch.or(declared))?;
    let comgr = Comgr::open()?;
    let object = match comgr.assemble(text, target) {
        Err(comgr::Error::Failed { log, .. }) => {
            bail!("cannot assemble for {target}\n{}", rename(&log, &input.name))
        }
        other => other?,
    };
    output::write(&destination, &comgr.link(&[object], target)?)
}

fn declared_target(text: &str) -> Result<Option<TargetId>> {
    let operands = text.lines().filter_map(|line| line.trim_start().strip_prefix(".amdgcn_target"));
    let mut ids =
        operands.filter_map(|operand| Some(operand.split('"').nth(1)?.split_once("--")?.1));
    let Some(first) = ids.next() else { return Ok(None) };
    if let Some(other) = ids.find(|&id| id != first) {
        bail!("it has listings for both {first} and {other}; assemble one at a time");
    }
    Ok(Some(first.parse()?))
}

/// Puts the user's file name where the assembler has its temporary one.
fn rename(log: &str, name: &str) -> String {
    let line = |line: &str| match line.split_once(comgr::ASSEMBLY_NAME) {
        Some((_, rest)) => format!("{name}{rest}"),
        None => line.into(),
    };
    log.lines().map(line).collect::<Vec<_>>().join("\n")
}
