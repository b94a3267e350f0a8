//! `carmine launch`: runs one kernel, and prints or saves its buffers.

mod argument;
mod element;

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ptx_parser::Program;
use targets::TargetId;

use crate::disasm::Image;
use crate::gpu::{self, Hip, Shape};
use crate::input::{self, Input};
use crate::{Usage, bundle, output, report};
use argument::{Argument, Array};

#[derive(clap::Args)]
pub struct Args {
    /// Anything that `compile` takes or makes; `-` is standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// One for each parameter: a value (`f32:2.5`), a buffer (`f32[]:1,2,3`), a zeroed buffer
    /// (`f32[100]`), or a buffer from a NumPy file (`x.npy`).
    #[arg(value_name = "ARGUMENT")]
    arguments: Vec<Argument>,
    /// The kernel; needed if there are several.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Blocks in the grid.
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = dimensions)]
    grid: [u32; 3],
    /// Threads in a block.
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = dimensions)]
    block: [u32; 3],
    /// Dynamic shared memory.
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Write the buffer that is argument N, from 0, to a NumPy file, and print none; may be repeated.
    #[arg(long, value_name = "N=FILE", value_parser = numbered_file)]
    save: Vec<(usize, PathBuf)>,
    /// Run on a software GPU of this model.
    #[arg(long, value_name = "GFX")]
    emulate: Option<TargetId>,
    #[command(flatten)]
    options: input::Options,
}

fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    let mut sizes = [1; 3];
    for (index, size) in text.split(',').enumerate() {
        let size =
            size.trim().parse().ok().filter(|&size| size > 0).ok_or("expected positive numbers")?;
        *sizes.get_mut(index).ok_or("there are three dimensions at most")? = size;
    }
    Ok(sizes)
}

fn numbered_file(text: &str) -> Result<(usize, PathBuf), &'static str> {
    let parsed =
        text.split_once('=').and_then(|(number, file)| Some((number.parse().ok()?, file.into())));
    parsed.ok_or("expected N=FILE, as in 2=result.npy")
}

pub fn run(args: Args) -> Result<()> {
    let is_buffer = |index: usize| {
        args.arguments.get(index).is_some_and(|argument| !matches!(argument, Argument::Value(_)))
    };
    if let Some((index, _)) = args.save.iter().find(|(index, _)| !is_buffer(*index)) {
        bail!(Usage(format!(
            "argument {index} is not a buffer, so it cannot be saved; they count from 0"
        )));
    }
    let input = Input::device_code(&args.input, &args.options)?;
    let mut buffers = args.arguments.iter().map(Argument::buffer).collect::<Result<Vec<_>>>()?;
    let hip = open_gpu(args.emulate, &input)?;
    let (code, kernel) = code_for(&input, args.kernel.as_deref(), hip.target()?)?;
    check_arguments(&code, &kernel, &args.arguments)?;

    let upload =
        |buffer: &Option<Array>| buffer.as_ref().map_or(Ok(0), |array| hip.upload(&array.bytes));
    let addresses = buffers.iter().map(upload).collect::<Result<Vec<_>>>()?;
    let value = |(argument, address): (&Argument, &u64)| match argument {
        Argument::Value(bytes) => bytes.clone(),
        _ => address.to_le_bytes().into(),
    };
    let values: Vec<_> = args.arguments.iter().zip(&addresses).map(value).collect();
    report_aborts();
    hip.run(
        &code,
        &kernel,
        &Shape { grid: args.grid, block: args.block, shared_bytes: args.shared },
        &values,
    )?;

    for (index, (buffer, address)) in buffers.iter_mut().zip(addresses).enumerate() {
        let Some(array) = buffer else { continue };
        hip.download(address, &mut array.bytes)?;
        if args.save.is_empty() {
            writeln!(io::stdout(), "{index}: {array}")?;
        }
        for (_, path) in args.save.iter().filter(|(saved, _)| *saved == index) {
            output::write(path, &array.to_npy()?)?;
        }
    }
    Ok(())
}

/// With no GPU, the emulator stands in for the one that a code object is for.
fn open_gpu(asked: Option<TargetId>, input: &Input) -> Result<Hip> {
    let mut emulate = asked.map(|target| target.to_string());
    if emulate.is_none() && gpu::emulated().is_none() && !install::has_amd_gpu() {
        let own = bundle::unpack(&input.bytes)?.first().and_then(|object| Image::target_of(object));
        let target = own.map_or("gfx1100".into(), |target| target.to_string());
        eprintln!("carmine: no AMD GPU found, so running on the emulator as {target}");
        emulate = Some(target);
    }
    if let Some(target) = emulate {
        // SAFETY: no other thread has been started yet.
        unsafe { env::set_var("CARMINE_EMULATE", target) };
    }
    Hip::open()?.context("no AMD GPU was found")
}

/// A code object for the GPU, and the name of the kernel to run from it.
fn code_for(input: &Input, kernel: Option<&str>, target: TargetId) -> Result<(Vec<u8>, String)> {
    let objects = bundle::unpack(&input.bytes)?;
    let targets: Vec<_> = objects.iter().filter_map(|object| Image::target_of(object)).collect();
    if targets.is_empty() {
        let programs =
            input.ptx_modules()?.into_iter().map(|module| Ok(Program::new(module.sources()?)?));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let kernel = choose(kernel, programs.iter().flat_map(Program::kernels).collect())?;
        let program = programs.iter().find(|program| program.kernels().any(|name| name == kernel));
        let program = program.context("the kernel is in no module")?;
        return Ok((jit::Pool::new(None)?.code_object(program, &[&kernel], target)?, kernel));
    }
    let fits = |object: &&[u8]| Image::target_of(object).is_some_and(|own| own.name == target.name);
    let names: Vec<_> = targets.iter().map(TargetId::to_string).collect();
    let code = objects.into_iter().find(fits);
    let code = code.with_context(|| {
        format!("{} is for {}, and the GPU is {target}", input.name, names.join(", "))
    })?;
    let image = Image::parse(code).with_context(|| input.name.clone())?;
    Ok((code.into(), choose(kernel, image.metadata.kernel_names().collect())?))
}

fn choose(asked: Option<&str>, names: Vec<&str>) -> Result<String> {
    match (asked, &names[..]) {
        (Some(name), _) if names.contains(&name) => Ok(name.into()),
        (Some(name), _) => {
            bail!("there is no kernel named `{name}`; {}", report::kernel_list(&names))
        }
        (None, [only]) => Ok((*only).into()),
        (None, _) => {
            bail!(Usage(format!("choose one with `--kernel`: {}", report::kernel_list(&names))))
        }
    }
}

fn check_arguments(code: &[u8], kernel: &str, arguments: &[Argument]) -> Result<()> {
    let image = Image::parse(code)?;
    let sizes =
        image.metadata.kernel(kernel).context("the kernel has no metadata")?.parameter_sizes();
    let takes =
        format!("`{kernel}` takes {} of {sizes:?} bytes", report::counted(sizes.len(), "argument"));
    ensure!(sizes.len() == arguments.len(), Usage(format!("{takes}, not {}", arguments.len())));
    for (index, (argument, &size)) in arguments.iter().zip(&sizes).enumerate() {
        let given = if let Argument::Value(bytes) = argument { bytes.len() } else { 8 };
        ensure!(given == size, Usage(format!("argument {index} has {given} bytes, but {takes}")));
    }
    Ok(())
}

/// HIP aborts the process when a kernel faults or traps. That is bad input here, not a crash.
fn report_aborts() {
    extern "C" fn exit(_signal: libc::c_int) {
        let message = "error: the kernel faulted or trapped\n";
        // SAFETY: both calls are safe in a signal handler.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler has the type that `signal` expects.
    unsafe { libc::signal(libc::SIGABRT, exit as *const () as libc::sighandler_t) };
}
