//! A safe wrapper of comgr, AMD's code object manager: generates code, assembles, links and disassembles.
//!
//! comgr holds a process-wide lock during each step, so parallel work needs several processes.

mod action;
mod clang;
mod disassembler;
mod ffi;

use std::ffi::NulError;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs, io};

use install::Install;
use targets::TargetId;

pub use clang::Clang;
pub use disassembler::{Disassembler, Instruction};
use ffi::{Action, Api};

/// The LLVM inside the pinned comgr. Targets with a higher `min_llvm` go through an installed [`Clang`].
pub const PINNED_LLVM: u32 = 19;

/// What the assembler's errors call their input, after a temporary folder.
pub const ASSEMBLY_NAME: &str = "input0.s";

/// Why a step gave no output.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The pinned ROCm is not in place.
    #[error(transparent)]
    Install(#[from] install::Error),
    /// The library does not load.
    #[error("cannot load comgr: {0}")]
    Load(String),
    /// LLVM refused the input.
    #[error("{step} failed:\n{log}")]
    Failed {
        /// What was being done.
        step: &'static str,
        /// LLVM's messages.
        log: String,
    },
    /// A call into the library failed with no message.
    #[error("comgr returned status {0}")]
    Status(i32),
    /// An option cannot be passed as a C string.
    #[error(transparent)]
    Nul(#[from] NulError),
    /// Neither the pinned comgr nor anything installed knows the target.
    #[error(
        "{0} needs LLVM {llvm} and Carmine brings LLVM {PINNED_LLVM}: install clang {llvm} or newer \
         on PATH, or name one in CARMINE_CLANG",
        llvm = .0.min_llvm
    )]
    NeedsClang(TargetId),
    /// The setting names something that will not do.
    #[error(
        "CARMINE_CLANG is `{}`, which does not run as clang {} or newer, as {target} needs",
        path.display(), target.min_llvm
    )]
    UnfitClang {
        /// What the setting names.
        path: PathBuf,
        /// What it was wanted for.
        target: TargetId,
    },
    /// There is nowhere for comgr's files.
    #[error("cannot write in {} ({}); set TMPDIR to a writable folder", env::temp_dir().display(), .0.kind())]
    TemporaryFolder(io::Error),
    /// The pinned comgr cannot decode the target.
    #[error("{0} cannot be disassembled: it is newer than Carmine's LLVM {PINNED_LLVM}")]
    NoDisassembler(TargetId),
    /// A file of the device libraries is missing or unreadable.
    #[error("cannot read {}: {cause}", path.display())]
    Bitcode {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The installed clang did not run.
    #[error("cannot run {}: {cause}", path.display())]
    Clang {
        /// The program.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl Error {
    fn failed(step: &'static str, log: &[u8]) -> Error {
        Error::Failed { step, log: String::from_utf8_lossy(log).trim_end().into() }
    }
}

/// comgr works in temporary files. Without them it fails with no message, and HIP, which calls it,
/// crashes.
pub fn check_temporary_folder() -> Result<(), Error> {
    tempfile::tempfile().map(drop).map_err(Error::TemporaryFolder)
}

/// The pinned comgr and its device bitcode.
pub struct Comgr {
    api: &'static Api,
    version: (usize, usize),
    bitcode: PathBuf,
    clang: OnceLock<Clang>,
}

impl Comgr {
    /// Loads the comgr of this copy of Carmine. It stays loaded, so open it once.
    pub fn open() -> Result<Comgr, Error> {
        let install = Install::locate()?;
        let (api, version) = Api::open(&install.pinned("libamd_comgr.so.2")?)?;
        Ok(Comgr {
            api,
            version,
            bitcode: install.pinned("amdgcn/bitcode")?,
            clang: OnceLock::new(),
        })
    }

    /// The library's major and minor version.
    pub fn version(&self) -> (usize, usize) {
        self.version
    }

    /// The bitcode of ROCm's device libraries, then of the settings that they read.
    pub fn device_libraries(&self, target: TargetId) -> Result<Vec<Vec<u8>>, Error> {
        let read = |name| {
            let path = self.bitcode.join(format!("{name}.bc"));
            fs::read(&path).map_err(|cause| Error::Bitcode { path, cause })
        };
        device_library_names(target).into_iter().map(read).collect()
    }

    /// Compiles complete and optimised LLVM bitcode to a relocatable object.
    pub fn compile(&self, bitcode: &[u8], target: TargetId) -> Result<Vec<u8>, Error> {
        self.translate(Action::BitcodeToRelocatable, target, &codegen_options(target), bitcode)
    }

    /// The same, to assembly text.
    pub fn compile_to_assembly(&self, bitcode: &[u8], target: TargetId) -> Result<Vec<u8>, Error> {
        self.translate(Action::BitcodeToAssembly, target, &codegen_options(target), bitcode)
    }

    /// Assembles text to a relocatable object. Errors call the text [`ASSEMBLY_NAME`].
    pub fn assemble(&self, text: &[u8], target: TargetId) -> Result<Vec<u8>, Error> {
        let options = [version_option(target), "-Wno-unused-command-line-argument".into()];
        // comgr takes no empty input.
        self.translate(Action::Assemble, target, &options, &[text, b"\n"].concat())
    }

    /// Links relocatable objects to a loadable code object. An undefined symbol is an error.
    pub fn link(&self, objects: &[impl AsRef<[u8]>], target: TargetId) -> Result<Vec<u8>, Error> {
        // The linker copies the target from its inputs, so any name that comgr knows will do.
        let known =
            if target.min_llvm > PINNED_LLVM { (&targets::PROCESSORS[0]).into() } else { target };
        let objects: Vec<&[u8]> = objects.iter().map(AsRef::as_ref).collect();
        action::run(
            self.api,
            Action::LinkExecutable,
            known,
            &["-Wl,--no-undefined".into()],
            &objects,
        )
    }

    /// A decoder of the target's machine code.
    pub fn disassembler(&self, target: TargetId) -> Result<Disassembler, Error> {
        if target.min_llvm > PINNED_LLVM {
            return Err(Error::NoDisassembler(target));
        }
        Disassembler::new(self.api, target)
    }

    fn translate(
        &self,
        action: Action,
        target: TargetId,
        options: &[String],
        input: &[u8],
    ) -> Result<Vec<u8>, Error> {
        if target.min_llvm <= PINNED_LLVM {
            return action::run(self.api, action, target, options, &[input]);
        }
        let clang = match self.clang.get() {
            Some(clang) => clang,
            None => {
                let found = Clang::for_target(target)?;
                self.clang.get_or_init(|| found)
            }
        };
        clang.run(action, target, options, input)
    }
}

fn codegen_options(target: TargetId) -> Vec<String> {
    // What -O3 adds in the back end is mostly IR clean-up, which optimised PTX hardly needs: it
    // takes half as long again for 1% fewer instructions. Merging loads is the part that pays.
    let mut options = vec!["-O1", "-mllvm", "-amdgpu-load-store-vectorizer=1"];
    if target.generation() <= 10 && target.min_llvm <= PINNED_LLVM {
        // LLVM 19 takes the SDWA forms of `a - b` and `b - a` for one value, and drops one.
        options.extend(["-mllvm", "-amdgpu-sdwa-peephole=0"]);
    }
    // With this feature LLVM turns sums of products into dot products of bytes, and takes some
    // 16-bit factors for bytes. Only the unsigned dot product instruction is lost with it.
    options.extend(["-Xclang", "-target-feature", "-Xclang", "-dot7-insts"]);
    options.extend(["-Xclang", "-disable-llvm-passes"]);
    // The back end's own passes can break the IR, and would then go on to make wrong code of it.
    options.push("-fverify-intermediate-code");
    options.into_iter().map(String::from).chain([version_option(target)]).collect()
}

fn version_option(target: TargetId) -> String {
    format!("-mcode-object-version={}", target.code_object_version())
}

/// The settings ask for IEEE behaviour throughout.
fn device_library_names(target: TargetId) -> [String; 9] {
    [
        "ocml".into(),
        "ockl".into(),
        "oclc_daz_opt_off".into(),
        "oclc_finite_only_off".into(),
        "oclc_unsafe_math_off".into(),
        "oclc_correctly_rounded_sqrt_on".into(),
        format!("oclc_wavefrontsize64_{}", if target.wave_size() == 64 { "on" } else { "off" }),
        format!("oclc_isa_version_{}", target.name.trim_start_matches("gfx")),
        format!("oclc_abi_version_{}00", target.code_object_version()),
    ]
}
