//! `carmine run`: starts a program so that it finds Carmine's libraries in place of NVIDIA's.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::Context;
use install::{DROP_IN_LIBRARIES, EMULATOR, Install, REDIRECTOR};
use targets::TargetId;

use crate::{gpu, inspect};

const LIBSTDCXX: &str = "libstdc++.so.6";
/// Makes a cubin hold its PTX.
const KEEP_PTX: &str = "-Xptxas=-lineinfo";

/// With nvJitLink, Numba and cuda.core compile to LTO IR. Without it, to PTX.
const HIDDEN: [&str; 3] = ["libnvJitLink.so", "libnvJitLink.so.12", "libnvJitLink.so.13"];

/// The program, and the GPU to run it on.
#[derive(clap::Args)]
pub struct Args {
    /// Run on a software GPU of this model; for several GPUs, give several, with commas between.
    #[arg(long, value_name = "GFX", value_delimiter = ',', value_parser = TargetId::parse_emulated)]
    emulate: Vec<TargetId>,
    #[command(flatten)]
    inspect: inspect::Args,
    /// The program and its arguments.
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Becomes the program, so its exit status and signals are its own, unless it is to be inspected. Returns only on failure.
pub fn run(args: Args) -> anyhow::Result<()> {
    let (program, arguments) = args.command.split_first().context("no program to run")?;
    let install = Install::locate()?;
    let libraries = install.library_dir()?;
    let mut command = Command::new(program);

    let names = DROP_IN_LIBRARIES.iter().flat_map(|library| {
        iter::once(&library.soname)
            .chain(library.aliases)
            .map(|&name| (name, libraries.join(library.soname)))
    });
    let mut redirects: Vec<_> = names.chain(HIDDEN.map(|name| (name, PathBuf::new()))).collect();
    let emulated = gpu::to_emulate(&args.emulate, None);
    if let Some(targets) = &emulated {
        command.env("CARMINE_EMULATE", targets);
        redirects.push((EMULATOR.soname, install.emulator()?));
    }
    if emulated.is_some() || install::system_hip().is_none() {
        comgr::check_temporary_folder()?;
        redirects.push((LIBSTDCXX, newer_libstdcxx(&install)?));
    }
    let rule = |(name, path): (&str, PathBuf)| {
        OsString::from_iter([name.as_ref(), "=".as_ref(), path.as_os_str()])
    };
    let rules = env::join_paths(redirects.into_iter().map(rule));
    command.env(
        "CARMINE_REDIRECT",
        rules.context("Carmine cannot run from a folder with `:` in its name")?,
    );
    prepend(&mut command, "LD_AUDIT", &libraries.join(REDIRECTOR.soname))?;
    // Under an audit library, glibc sets aside static thread-local storage before it has seen the
    // program's libraries, and by default too little for the likes of jemalloc.
    prepend(&mut command, "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=32768".as_ref())?;
    // For programs that search for the driver themselves, or link against it as they run.
    prepend(&mut command, "LD_LIBRARY_PATH", &libraries)?;
    // Streams that share a hardware queue wait for each other. HIP has 4 by default, and CUDA has 8
    // besides what the legacy stream takes here.
    if env::var_os("GPU_MAX_HW_QUEUES").is_none() {
        let asked =
            jit::settings::number::<u32>("CUDA_DEVICE_MAX_CONNECTIONS", "a number from 1 to 32")?;
        command.env("GPU_MAX_HW_QUEUES", (asked.unwrap_or(8).clamp(1, 32) + 1).to_string());
    }
    // For an nvcc that the program starts.
    let flags = env::var("NVCC_APPEND_FLAGS").unwrap_or_default();
    if !flags.contains(KEEP_PTX) {
        command.env("NVCC_APPEND_FLAGS", format!("{flags} {KEEP_PTX}").trim_start());
    }
    // Triton's cubins hold their PTX only along with line information.
    command.env("TRITON_LIBCUDA_PATH", &libraries).env("TRITON_DISABLE_LINE_INFO", "0");

    if args.inspect.is_wanted() {
        return args.inspect.run(command.args(arguments));
    }
    let cause = command.args(arguments).exec();
    Err(cause).with_context(|| format!("cannot run {}", program.display()))
}

/// The pinned C++ library, which the pinned HIP needs, or the system's if that is newer.
fn newer_libstdcxx(install: &Install) -> anyhow::Result<PathBuf> {
    let revision =
        |path: &Path| path.canonicalize().ok()?.extension()?.to_str()?.parse::<u32>().ok();
    let system = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"]
        .map(|dir| Path::new(dir).join(LIBSTDCXX));
    let pinned = install.pinned(LIBSTDCXX)?;
    let is_newer =
        |path: &PathBuf| revision(&pinned).is_some_and(|ours| revision(path) > Some(ours));
    Ok(system.into_iter().find(is_newer).unwrap_or(pinned))
}

/// Puts `first` at the front of a list with colons between its items.
fn prepend(command: &mut Command, variable: &str, first: &Path) -> anyhow::Result<()> {
    let old = env::var_os(variable).unwrap_or_default();
    let others = env::split_paths(&old).filter(|path| path != first && !old.is_empty());
    command.env(variable, env::join_paths(iter::once(first.into()).chain(others))?);
    Ok(())
}
