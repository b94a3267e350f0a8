//! Linking several PTX inputs. The result is a cubin that holds their text, and no code: kernels
//! are compiled when they are used, as from any other image.

use std::borrow::Cow;

use cuda_abi::{Address, Error, In, Out, Result, Text, exports};
use parking_lot::Mutex;
use ptx_parser::{Program, Source};

use super::image::{self, UNNAMED};
use super::logs::Logs;
use super::options::Options;
use super::registers;
use crate::handle::{Handle, object};
use crate::{driver, unsupported};

pub const CU_JIT_INPUT_LIBRARY: u32 = 4;
const CU_JIT_INPUT_NVVM: u32 = 5;

#[derive(Clone)]
struct File {
    name: String,
    text: Vec<u8>,
}

#[derive(Default)]
struct Inputs {
    files: Vec<File>,
    /// Static libraries, still packed, each with its limit on registers. They are opened only if
    /// something is undefined.
    libraries: Vec<(File, Option<u32>)>,
}

#[derive(Default)]
pub(super) struct State {
    pub options: Options,
    inputs: Inputs,
    pub output: Vec<u8>,
}

pub struct Link(pub(super) Mutex<State>);

object!(Link, INVALID_HANDLE);

fn index(files: &[File]) -> std::result::Result<Program, ptx_parser::Diagnostic> {
    Program::new(files.iter().map(|file| Source::new(&file.name, file.text.clone())).collect())
}

/// The PTX files of each module in `bytes`.
fn unpack(name: &str, bytes: &[u8], limit: Option<u32>, logs: &mut Logs) -> Result<Vec<Vec<File>>> {
    let sm = driver::get()?.sm();
    let best = |module: &fatbin::Module| Some(module.choices(sm).first()?.unpack());
    let texts: std::result::Result<Vec<_>, _> =
        fatbin::modules(bytes).and_then(|modules| modules.iter().filter_map(best).collect());
    let texts = texts.map_err(|cause| image::damaged(name, cause, logs))?;
    let file = |text| {
        let mut file = File { name: name.into(), text };
        // A file that cannot be indexed is reported if it is used.
        if let Some(limit) = limit
            && let Ok(program) = index(std::slice::from_ref(&file))
        {
            program.kernels().for_each(|kernel| registers::note(&mut file.text, kernel, limit));
        }
        file
    };
    Ok(texts.into_iter().map(|texts| texts.into_iter().map(file).collect()).collect())
}

impl Inputs {
    fn add(
        &mut self,
        kind: u32,
        name: &str,
        bytes: &[u8],
        limit: Option<u32>,
        logs: &mut Logs,
    ) -> Result {
        match kind {
            CU_JIT_INPUT_NVVM => return Err(unsupported("linking NVVM IR")),
            CU_JIT_INPUT_LIBRARY => {
                self.libraries.push((File { name: name.into(), text: bytes.into() }, limit))
            }
            ..CU_JIT_INPUT_LIBRARY => {
                let files = unpack(name, bytes, limit, logs)?.concat();
                if files.is_empty() {
                    return Err(image::no_ptx(name, logs));
                }
                let checked = index(&files).and_then(|program| program.validate());
                checked.map_err(|diagnostic| logs.reject(&diagnostic))?;
                self.files.extend(files);
            }
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }

    fn undefined(&self, logs: &mut Logs) -> Result<Vec<String>> {
        Ok(index(&self.files).map_err(|diagnostic| logs.reject(&diagnostic))?.undefined())
    }

    /// Takes members of the libraries for as long as one defines something that is missing.
    fn take_members(&mut self, logs: &mut Logs) -> Result {
        let mut members = Vec::new();
        for (library, limit) in &self.libraries {
            members.extend(unpack(&library.name, &library.text, *limit, logs)?);
        }
        loop {
            let missing = self.undefined(logs)?;
            let helps = |member: &Vec<File>| {
                let after =
                    index(&[&self.files[..], member].concat()).map(|program| program.undefined());
                after.is_ok_and(|after| missing.iter().any(|name| !after.contains(name)))
            };
            let Some(found) = members.iter().position(helps) else { return Ok(()) };
            self.files.extend(members.remove(found));
        }
    }

    fn link(&mut self, logs: &mut Logs) -> Result<Vec<u8>> {
        Error::INVALID_VALUE.when(self.files.is_empty())?;
        let mut missing = self.undefined(logs)?;
        if !missing.is_empty() {
            self.take_members(logs)?;
            missing = self.undefined(logs)?;
        }
        if !missing.is_empty() {
            let message = format!("undefined reference to '{}'", missing.join("', '"));
            return Err(logs.fail(Error::INVALID_PTX, message));
        }
        logs.info.add(format_args!("linked {} PTX files", self.files.len()));
        Ok(fatbin::cubin_of(&self.files.iter().map(|file| &file.text).collect::<Vec<_>>()))
    }
}

impl Link {
    /// Adds the input that `read` gives. Its `own` options override those of the link.
    fn add<'a>(
        &self,
        kind: u32,
        name: &str,
        mut own: Options,
        read: impl FnOnce(&mut Logs) -> Result<Cow<'a, [u8]>>,
    ) -> Result {
        let State { options, inputs, .. } = &mut *self.0.lock();
        options.during(|shared| {
            own.during(|own| {
                let limit = own.max_registers.or(shared.max_registers);
                let logs =
                    if own.logs.errors.is_given() { &mut own.logs } else { &mut shared.logs };
                inputs.add(kind, name, &read(logs)?, limit, logs)
            })
        })
    }
}

exports!(
    #[also(cuLinkCreate)]
    fn cuLinkCreate_v2(
        count: u32,
        options: In<u32>,
        values: Out<Address>,
        link: Out<Handle<Link>>,
    ) -> Result {
        driver::get()?;
        let state = State { options: Options::read(count, options, values)?, ..State::default() };
        link.create(|| Ok(Handle::register(|_| Link(Mutex::new(state)))))
    }

    #[also(cuLinkAddData)]
    fn cuLinkAddData_v2(
        link: Handle<Link>,
        kind: u32,
        data: In<u8>,
        size: usize,
        name: Text,
        count: u32,
        options: In<u32>,
        values: Out<Address>,
    ) -> Result {
        let name = name.get().map_or(UNNAMED.into(), |name| name.to_string_lossy());
        let options = Options::read(count, options, values)?;
        link.get()?.add(kind, &name, options, |_| data.slice(size).map(Cow::from))
    }

    #[also(cuLinkAddFile)]
    fn cuLinkAddFile_v2(
        link: Handle<Link>,
        kind: u32,
        path: Text,
        count: u32,
        options: In<u32>,
        values: Out<Address>,
    ) -> Result {
        let (path, options) = (path.path()?, Options::read(count, options, values)?);
        let read = |logs: &mut Logs| image::read_file(path, logs).map(Cow::from);
        link.get()?.add(kind, &path.to_string_lossy(), options, read)
    }

    fn cuLinkComplete(link: Handle<Link>, cubin: Out<Address>, size: Out<usize>) -> Result {
        let link = link.get()?;
        let State { options, inputs, output } = &mut *link.0.lock();
        *output = options.during(|options| inputs.link(&mut options.logs))?;
        size.offer(output.len());
        cubin.set(output.as_ptr() as Address)
    }

    fn cuLinkDestroy(link: Handle<Link>) -> Result {
        link.remove().map(drop)
    }
);
