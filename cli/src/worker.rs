//! `carmine worker`: the process in which LLVM and comgr run. A pool starts it, not a user.

use std::cell::OnceCell;

use anyhow::Context;
use comgr::Comgr;
use compiler::{Blocks, Goal};
use jit::{Emit, Error, Job, KernelFacts, KernelReport, Linkage, Options, Output};
use ptx_parser::Unit;
use quirks::Backend;

/// A worker's jobs come on standard input.
#[derive(clap::Args)]
pub struct Args {
    /// Leave the process that started this one.
    #[arg(long)]
    detach: bool,
}

/// Serves jobs until the pool has no more.
pub fn run(args: Args) -> anyhow::Result<()> {
    if args.detach {
        // SAFETY: no thread has been started yet.
        unsafe { jit::detach() }?;
    }
    let worker = Worker::default();
    jit::serve(|job| worker.work(job)).context("a worker is started by Carmine itself")
}

#[derive(Default)]
struct Worker {
    /// Loaded on first use, since checking needs none.
    comgr: OnceCell<Result<Comgr, Error>>,
}

impl Worker {
    fn work(&self, job: Job) -> Result<Output, Error> {
        match job {
            Job::Kernels(unit, options) => self.kernels(&unit, options, Blocks::Any),
            Job::KernelsInWholeRows(unit, options) => {
                self.kernels(&unit, options, Blocks::WholeRows)
            }
            Job::Data(variables, options) => {
                let ir = compiler::compile_data(&variables, &compiler_options(options))?;
                Ok(Output { kernels: Vec::new(), bytes: self.finish(ir, options)? })
            }
            Job::Link(objects, target) => {
                let bytes = self.comgr()?.link(&objects, target).map_err(classify)?;
                Ok(Output { kernels: Vec::new(), bytes })
            }
        }
    }

    fn kernels(&self, unit: &Unit, options: Options, blocks: Blocks) -> Result<Output, Error> {
        let backend = Backend::from_settings(options.target)?;
        let output = compiler::compile_for(unit, &compiler_options(options), backend, blocks)?;
        let kernels: Vec<_> = output.kernels.into_iter().map(report).collect();
        let translated = || kernels.iter().flat_map(|kernel| &kernel.outcome);
        let undefined: Vec<_> = translated().flat_map(|k| k.undefined.clone()).collect();
        if translated().next().is_none() {
            return Ok(Output { kernels, bytes: Vec::new() });
        }
        if options.emit == Emit::Executable && !undefined.is_empty() {
            return Err(Error::Undefined(undefined));
        }
        let mut ir = output.ir;
        if output.needs_device_libraries && generates_code(options) {
            let libraries = self.comgr()?.device_libraries(options.target).map_err(classify)?;
            ir = compiler::link_device_libraries_for(&ir, &libraries, backend)?;
        }
        Ok(Output { kernels, bytes: self.finish(ir, options)? })
    }

    /// Takes the compiler's IR the rest of the way that `options` asks for.
    fn finish(&self, ir: Vec<u8>, options: Options) -> Result<Vec<u8>, Error> {
        if !generates_code(options) {
            return Ok(ir);
        }
        let object = self.comgr()?.compile(&ir, options.target).map_err(classify)?;
        if options.emit == Emit::Relocatable {
            return Ok(object);
        }
        self.comgr()?.link(&[object], options.target).map_err(classify)
    }

    fn comgr(&self) -> Result<&Comgr, Error> {
        self.comgr.get_or_init(|| Comgr::open().map_err(classify)).as_ref().map_err(Error::clone)
    }
}

fn generates_code(options: Options) -> bool {
    matches!(options.emit, Emit::Relocatable | Emit::Executable)
}

/// Tells a failure of this input from one that every input would meet.
fn classify(error: comgr::Error) -> Error {
    match error {
        comgr::Error::Failed { .. } | comgr::Error::Status(_) => Error::Backend(error.to_string()),
        _ => Error::Setup(error.to_string()),
    }
}

fn compiler_options(options: Options) -> compiler::Options {
    compiler::Options {
        target: options.target,
        linkage: match options.linkage {
            Linkage::SelfContained => compiler::Linkage::SelfContained,
            Linkage::Patched => compiler::Linkage::Patched,
        },
        goal: match options.emit {
            Emit::Check => Goal::Check,
            Emit::LlvmText => Goal::Text,
            Emit::Relocatable | Emit::Executable => Goal::Bitcode,
        },
        max_registers: options.max_registers,
    }
}

fn report(kernel: compiler::KernelReport) -> KernelReport {
    let facts = |facts: compiler::KernelFacts| KernelFacts {
        resumable: facts.resumable,
        undefined: facts.undefined,
    };
    KernelReport { name: kernel.name, outcome: kernel.outcome.map(facts).map_err(Error::Ptx) }
}
