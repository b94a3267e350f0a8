//! Reads what the user names: PTX, a container of PTX or NVVM IR, from a file or standard input.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fatbin::Format;
use memmap2::Mmap;
use ptx_parser::Source;
use ptx_parser::limits::FILE_BYTES;

use crate::{nvvm, report};

/// The options of every command that reads device code.
#[derive(clap::Args)]
pub struct Options {
    /// NVIDIA's libdevice bitcode, to link into NVVM IR input.
    #[arg(long, value_name = "FILE")]
    pub libdevice: Option<PathBuf>,
}

/// A file's name and bytes.
pub struct Input {
    pub name: String,
    pub bytes: Box<dyn Deref<Target = [u8]>>,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Input> {
        let name = if path == "-" { "<stdin>".into() } else { path.display().to_string() };
        let bytes = contents(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Input { name, bytes })
    }

    /// Reads a file as [`Input::read`] does, and turns NVVM IR into PTX.
    pub fn device_code(path: &Path, options: &Options) -> Result<Input> {
        let input = Input::read(path)?;
        if !nvvm::is_ir(path, &input.bytes) {
            return Ok(input);
        }
        let ptx = nvvm::to_ptx(&input, options.libdevice.as_deref())?;
        Ok(Input { name: format!("{} (as PTX)", input.name), bytes: Box::new(ptx) })
    }

    /// Its bytes as source text: without a byte-order mark or trailing NULs, and not empty.
    pub fn text(&self) -> Result<&[u8]> {
        let mut text = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        while let [rest @ .., 0] = text {
            text = rest;
        }
        ensure!(!text.trim_ascii().is_empty(), "{} is empty", self.name);
        Ok(text)
    }

    /// The modules in it, still packed.
    pub fn modules(&self) -> Result<Vec<Module<'_>>> {
        let mut found = fatbin::modules(&self.bytes).with_context(|| self.name.clone())?;
        found.retain(|module| !module.is_stub());
        let is_text = Format::of(&self.bytes) == Format::Text;
        let module = |(index, packed)| {
            let name = if is_text { self.name.clone() } else { format!("{}#{index}", self.name) };
            Module { name, packed }
        };
        Ok(found.into_iter().enumerate().map(module).collect())
    }

    /// The modules that hold PTX. It is an error if there are none, and others are warned of.
    pub fn ptx_modules(&self) -> Result<Vec<Module<'_>>> {
        let (modules, others): (Vec<_>, Vec<_>) =
            self.modules()?.into_iter().partition(|module| module.packed.has_ptx());
        ensure!(modules.len() + others.len() > 0, "{} holds no CUDA device code", self.name);
        ensure!(!modules.is_empty(), "{} has no PTX: {}", self.name, fatbin::REBUILD_ADVICE);
        if !others.is_empty() {
            let others = report::counted(others.len(), "module");
            report::tell(format_args!("warning: {}: leaving out {others} with no PTX", self.name));
        }
        Ok(modules)
    }
}

/// What a program would load as one CUDA module.
pub struct Module<'a> {
    /// The file's name, and `#N` for a container's Nth module.
    pub name: String,
    pub packed: fatbin::Module<'a>,
}

impl Module<'_> {
    /// Its PTX files.
    pub fn sources(&self) -> Result<Vec<Source>> {
        // The same as the runtime takes, or `precompile` would prepare other kernels than run.
        let (major, minor) = jit::settings::compute_capability()?;
        let Some(choice) = self.packed.choices(10 * major + minor).into_iter().next() else {
            bail!("{} has no PTX: {}", self.name, fatbin::REBUILD_ADVICE);
        };
        let files = choice.unpack().with_context(|| self.name.clone())?;
        let several = files.len() > 1;
        let name = |part| if several { format!("{}.{part}", self.name) } else { self.name.clone() };
        Ok(files
            .into_iter()
            .enumerate()
            .map(|(part, text)| Source::new(name(part), text))
            .collect())
    }
}

fn contents(path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>> {
    let stream: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > 0 {
            // SAFETY: the map is only read. Mapping lets a library of gigabytes cost only its PTX.
            let map = unsafe { Mmap::map(&file) };
            let limit = format!("{} bytes are too many; PTX may have {FILE_BYTES}", metadata.len());
            let is_container = map.as_ref().is_ok_and(|map| Format::of(map) != Format::Text);
            ensure!(is_container || metadata.len() <= FILE_BYTES as u64, limit);
            return Ok(Box::new(map?));
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    stream.take(FILE_BYTES as u64).read_to_end(&mut bytes)?;
    ensure!(bytes.len() < FILE_BYTES, "a stream must be shorter than {FILE_BYTES} bytes");
    Ok(Box::new(bytes))
}
