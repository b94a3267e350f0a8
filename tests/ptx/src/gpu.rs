//! The GPUs that cases run on, and compiling for them.

use std::env;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Once};

use jit::Pool;
use launcher::{Launch, Reply, Request};
use ptx_parser::{Program, Source};
use test_support::{
    EMULATED_TARGETS, Part, announce, carmine, command, emulated, emulated_cuda, output_dir,
    product,
};

use crate::child::Child;

/// An AMD GPU, emulated or real, with a launcher for each API.
pub struct Gpu {
    /// Its target id.
    pub target: String,
    hip: Child,
    cuda: Child,
}

fn launcher(name: &str) -> std::path::PathBuf {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| Part::Package("launcher").build(output_dir()).unwrap());
    output_dir().join(name)
}

impl Gpu {
    /// The emulated GPUs of `CARMINE_TEST_TARGETS`; by default one of each family, and the
    /// machine's own AMD GPU if it has one.
    pub fn all() -> &'static [Gpu] {
        static ALL: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
            let chosen = env::var("CARMINE_TEST_TARGETS").ok();
            let real = chosen.is_none() && install::has_amd_gpu();
            let targets = chosen.unwrap_or_else(|| EMULATED_TARGETS.join(","));
            let real = real.then(Gpu::real);
            let hardware = real.as_ref().map_or("none", |gpu| &gpu.target);
            announce(&format!("emulated GPUs: {targets}; real AMD GPU: {hardware}"));
            let emulated = targets.split(',').filter(|&target| target != "none");
            emulated.map(|target| Gpu::emulated(target, &[])).chain(real).collect()
        });
        &ALL
    }

    /// An emulated GPU, with these variables set for the emulator.
    pub fn emulated(target: &str, settings: &'static [(&str, &str)]) -> Gpu {
        let child = |make: fn(&str) -> Command| {
            let target = target.to_owned();
            Child::new(move || {
                let mut command = make(&target);
                command.envs(settings.iter().copied());
                command
            })
        };
        Gpu {
            target: target.into(),
            hip: child(|target| emulated(launcher("hip-launcher"), target)),
            cuda: child(|target| emulated_cuda(launcher("cuda-launcher"), target)),
        }
    }

    fn real() -> Gpu {
        let hip = || {
            let mut command = command(launcher("hip-launcher"));
            command.env("LD_PRELOAD", product().hip().unwrap());
            command
        };
        let target = test_support::succeed(carmine().args(["targets", "--detect"])).trim().into();
        Gpu { target, hip: Child::new(hip), cuda: Child::new(on_our_libcuda) }
    }

    /// Compiles PTX to a code object and runs it through HIP.
    pub fn through_hip(&self, name: &str, ptx: &str, launches: &[Launch]) -> Result<Reply, String> {
        let image = code_object(name, ptx, &self.target)?.into();
        self.run_code(&Request { image, launches: launches.into() })
    }

    /// Runs a code object through HIP.
    pub fn run_code(&self, request: &Request) -> Result<Reply, String> {
        self.hip.run(request)
    }

    /// Runs PTX through our `libcuda`.
    pub fn through_cuda(&self, request: &Request) -> Result<Reply, String> {
        self.cuda.run(request)
    }
}

fn on_our_libcuda() -> Command {
    let mut command = carmine();
    command.args(["run", "--"]).arg(launcher("cuda-launcher"));
    command
}

/// NVIDIA's own driver, if this machine has one.
pub fn nvidia() -> Option<&'static Child> {
    static DRIVER: LazyLock<Option<Child>> = LazyLock::new(|| {
        let present = Path::new("/dev/nvidiactl").exists();
        announce(match present {
            true => "the _cuda tests run on NVIDIA's driver",
            false => {
                "no NVIDIA driver: the _cuda tests run on Carmine's libcuda and compare with its PTX interpreter, which shows nothing about CUDA"
            }
        });
        present.then(|| Child::new(|| command(launcher("cuda-launcher"))))
    });
    DRIVER.as_ref()
}

/// Compiles all kernels of a PTX file as `carmine compile` does, on workers that stay alive.
pub fn code_object(name: &str, ptx: &str, target: &str) -> Result<Vec<u8>, String> {
    static POOL: LazyLock<Pool> = LazyLock::new(|| {
        product();
        Pool::new(None).unwrap()
    });
    let compile = || {
        let program = Program::new(vec![Source::new(format!("{name}.ptx"), ptx.into())])?;
        POOL.code_object(&program, &program.kernels().collect::<Vec<_>>(), target.parse().unwrap())
    };
    compile().map_err(|error| error.to_string())
}
