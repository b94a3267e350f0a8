//! `carmine disasm`: a code object as assembly that `carmine asm` takes back.

mod code;
mod data;
mod image;
mod metadata;

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use comgr::Comgr;

use crate::input::Input;
use crate::{bundle, output, report};
pub use image::Image;
use image::Piece;
pub use metadata::Kernel;

#[derive(clap::Args)]
pub struct Args {
    /// A code object or an offload bundle; `-` is standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Show only this kernel's code; may be repeated.
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// The file to write; by default the listing is printed.
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let destination = output::destination(args.output, [&args.input], None)?;
    let input = Input::read(&args.input)?;
    let text = listing(&input.bytes, &args.kernel).context(input.name)?;
    output::write(&destination, text.as_bytes())
}

/// The listing of a code object or of each in a bundle: of all of it, or only of some kernels.
pub fn listing(file: &[u8], only: &[String]) -> Result<String> {
    let comgr = Comgr::open()?;
    let mut text = String::new();
    for object in bundle::unpack(file)? {
        list(&comgr, &Image::parse(object)?, only, &mut text)?;
    }
    Ok(text)
}

fn list(comgr: &Comgr, image: &Image, only: &[String], out: &mut String) -> Result<()> {
    if let Some(name) = only.iter().find(|name| image.metadata.kernel(name).is_none()) {
        bail!(report::no_such_kernel(name, &image.metadata.kernel_names().collect::<Vec<_>>()));
    }
    writeln!(out, "\t.amdgcn_target \"{}\"", image.target.isa_name())?;
    let mut disassembler = comgr.disassembler(image.target)?;
    let wanted = |piece: &&Piece| {
        only.is_empty()
            || piece.symbol.as_ref().is_some_and(|s| only.iter().any(|name| name == s.name))
    };
    for section in &image.sections {
        let mut pieces = section.pieces.iter().filter(wanted).peekable();
        if pieces.peek().is_some() {
            writeln!(
                out,
                "\n\t.section {}\n\t.p2align {}",
                section.declaration,
                section.align.ilog2()
            )?;
        }
        for piece in pieces {
            open(image, piece, section.is_code, out)?;
            match section.is_code {
                true => code::list(image, piece, &mut disassembler, out)?,
                false => data::list(image, piece, out)?,
            }
            if piece.symbol.is_some() {
                writeln!(out, "\t.size {}, .-{0}", piece.label)?;
            }
        }
    }
    if only.is_empty() {
        image.metadata.list(out)?;
    }
    Ok(())
}

/// A piece's header, symbol directives and label.
fn open(image: &Image, piece: &Piece, is_code: bool, out: &mut String) -> Result<()> {
    let label = &piece.label;
    writeln!(out)?;
    if let Some(symbol) = &piece.symbol {
        if let Some(kernel) = image.metadata.kernel(symbol.name) {
            writeln!(out, "// kernel {label}\n{}\n\t.p2align 8", kernel.summary(image.target))?;
        }
        if symbol.global {
            writeln!(out, "\t.globl {label}\n\t.protected {label}")?;
        }
        writeln!(out, "\t.type {label},@{}", if is_code { "function" } else { "object" })?;
    }
    Ok(writeln!(out, "{label}:")?)
}
