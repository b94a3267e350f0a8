//! `carmine check`: will these kernels, or this program, run?

mod host;
mod text;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use jit::{Emit, KernelReport, Linkage, Pool};
use ptx_parser::Program;
use serde::Serialize;
use targets::TargetId;

use crate::input::{self, Input, Module};
use crate::search::{self, Found};
use crate::{Reported, gpu, report};

#[derive(clap::Args)]
pub struct Args {
    /// PTX, NVVM IR, fatbins, cubins, programs, libraries, or folders of them; `-` is standard input.
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,
    /// The target; by default the detected GPU.
    #[arg(long, value_name = "GFX")]
    arch: Option<TargetId>,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
    /// Check in N processes; by default one for each core.
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    input: input::Options,
}

/// The whole answer. Its fields are the JSON format, so they are only ever added to.
#[derive(Serialize)]
struct Report {
    format_version: u32,
    target: TargetId,
    ok: bool,
    supported: usize,
    total: usize,
    files: Vec<File>,
    kernels: Vec<Kernel>,
    /// Input that could not be read at all.
    errors: Vec<String>,
}

#[derive(Serialize)]
struct File {
    name: String,
    modules_with_ptx: usize,
    modules_without_ptx: usize,
    /// For a host program or library.
    host: Option<host::Needs>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    module: String,
    supported: bool,
    /// Why it is not supported, and where.
    cause: Option<String>,
    place: Option<String>,
    /// The cause and place with the source line.
    #[serde(skip)]
    error: Option<jit::Error>,
    resumable: bool,
    undefined: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let target = gpu::chosen_or_detected(args.arch)?;
    let mut checker = Checker {
        pool: Pool::new(args.jobs)?,
        options: jit::Options {
            target,
            linkage: Linkage::SelfContained,
            emit: Emit::Check,
            max_registers: None,
        },
        files: Vec::new(),
        kernels: Vec::new(),
        errors: Vec::new(),
    };
    for found in search::files(&args.inputs)? {
        if let Err(error) = checker.check_file(&found, &args.input) {
            checker.note(error)?;
        }
    }
    let report = checker.finish();
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        report.errors.iter().for_each(report::tell);
        text::print(&report, &mut out)?;
    }
    if report.ok { Ok(()) } else { Err(Reported.into()) }
}

struct Checker {
    pool: Pool,
    options: jit::Options,
    files: Vec<File>,
    kernels: Vec<Kernel>,
    errors: Vec<String>,
}

impl Checker {
    /// Keeps an error about one input, and goes on with the others unless nothing can work.
    fn note(&mut self, error: anyhow::Error) -> Result<()> {
        if let Some(jit::Error::Setup(_)) = error.downcast_ref() {
            return Err(error);
        }
        self.errors.push(report::render(&error));
        Ok(())
    }

    fn check_file(&mut self, found: &Found, options: &input::Options) -> Result<()> {
        let input = Input::device_code(&found.path, options)?;
        let (with_ptx, without): (Vec<_>, Vec<_>) =
            input.modules()?.into_iter().partition(|module| module.packed.has_ptx());
        let host = host::Needs::of(&input.bytes)?;
        let uses_cuda = host.as_ref().is_some_and(host::Needs::uses_cuda);
        if with_ptx.is_empty() && without.is_empty() && !uses_cuda {
            anyhow::ensure!(
                !found.named,
                "{} holds no CUDA device code and calls no CUDA library",
                input.name
            );
            return Ok(());
        }
        self.files.push(File {
            name: input.name.clone(),
            modules_with_ptx: with_ptx.len(),
            modules_without_ptx: without.len(),
            host,
        });
        for module in &with_ptx {
            if let Err(error) = self.check_module(module) {
                self.note(error)?;
            }
        }
        Ok(())
    }

    fn check_module(&mut self, module: &Module) -> Result<()> {
        let program = Program::new(module.sources()?)?;
        let names: Vec<_> = program.kernels().collect();
        let bar = report::progress_bar(names.len());
        let outputs =
            self.pool.compile(&program, &names, self.options, |done| bar.inc(done.len() as u64))?;
        bar.finish_and_clear();
        let first = self.kernels.len();
        let reports = outputs.into_iter().flat_map(|output| output.kernels);
        self.kernels.extend(reports.map(|report| Kernel::new(report, &module.name)));
        // What no kernel reaches must be valid too. An error that a kernel has is not told twice.
        let Err(invalid) = program.validate().and_then(|()| program.variables()) else {
            return Ok(());
        };
        let invalid = jit::Error::Ptx(invalid);
        let told =
            self.kernels[first..].iter().any(|kernel| kernel.place == report::place(&invalid));
        if told && report::place(&invalid).is_some() { Ok(()) } else { Err(invalid.into()) }
    }

    fn finish(self) -> Report {
        let Checker { options, files, kernels, mut errors, .. } = self;
        if files.is_empty() && errors.is_empty() {
            errors.push("error: found no CUDA device code and no program that calls CUDA".into());
        }
        let supported = kernels.iter().filter(|kernel| kernel.supported).count();
        let runs = |file: &File| {
            file.modules_without_ptx == 0 && file.host.as_ref().is_none_or(host::Needs::are_met)
        };
        let ok = supported == kernels.len() && errors.is_empty() && files.iter().all(runs);
        Report {
            format_version: 1,
            target: options.target,
            ok,
            supported,
            total: kernels.len(),
            files,
            kernels,
            errors,
        }
    }
}

impl Kernel {
    fn new(KernelReport { name, outcome }: KernelReport, module: &str) -> Kernel {
        let (facts, error) = (outcome.clone().ok(), outcome.err());
        Kernel {
            name,
            module: module.into(),
            supported: error.is_none(),
            cause: error.as_ref().map(report::cause),
            place: error.as_ref().and_then(report::place),
            error,
            resumable: facts.as_ref().is_some_and(|facts| facts.resumable),
            undefined: facts.map(|facts| facts.undefined).unwrap_or_default(),
        }
    }
}
