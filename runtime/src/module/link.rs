//! Linking several PTX inputs. The result is a cubin that holds their text, and no code: kernels
//! are compiled when they are used, as from any other image.

use cuda_abi::{Address, Error, In, Out, Result, Text, exports};
use parking_lot::Mutex;
use ptx_parser::{Program, Source};

use super::image::{self, UNNAMED};
use super::options::Logs;
use crate::handle::{Handle, object};
use crate::{driver, unsupported};

const CU_JIT_INPUT_LIBRARY: u32 = 4;
const CU_JIT_INPUT_NVVM: u32 = 5;

#[derive(Clone)]
struct File {
    name: String,
    text: Vec<u8>,
}

#[derive(Default)]
struct State {
    logs: Logs,
    files: Vec<File>,
    /// Static libraries, still packed. They are opened only if something is undefined.
    libraries: Vec<File>,
    output: Vec<u8>,
}

pub struct Link(Mutex<State>);

object!(Link, INVALID_HANDLE);

fn index(files: &[File]) -> std::result::Result<Program, ptx_parser::Diagnostic> {
    Program::new(files.iter().map(|file| Source::new(&file.name, file.text.clone())).collect())
}

impl State {
    /// The PTX files of each module in `bytes`.
    fn unpack(&mut self, name: &str, bytes: &[u8]) -> Result<Vec<Vec<File>>> {
        let sm = driver::get()?.sm();
        let best = |module: &fatbin::Module| Some(module.choices(sm).first()?.unpack());
        let texts: std::result::Result<Vec<_>, _> =
            fatbin::modules(bytes).and_then(|modules| modules.iter().filter_map(best).collect());
        let texts = texts.map_err(|cause| image::damaged(name, cause, &mut self.logs))?;
        let file = |text| File { name: name.into(), text };
        Ok(texts.into_iter().map(|texts| texts.into_iter().map(file).collect()).collect())
    }

    fn add(&mut self, kind: u32, name: &str, bytes: &[u8]) -> Result {
        match kind {
            CU_JIT_INPUT_NVVM => return Err(unsupported("linking NVVM IR")),
            CU_JIT_INPUT_LIBRARY => {
                self.libraries.push(File { name: name.into(), text: bytes.into() })
            }
            ..CU_JIT_INPUT_LIBRARY => {
                let files = self.unpack(name, bytes)?.concat();
                if files.is_empty() {
                    return Err(image::no_ptx(name, &mut self.logs));
                }
                let checked = index(&files).and_then(|program| program.validate());
                checked.map_err(|diagnostic| self.logs.reject(&diagnostic))?;
                self.files.extend(files);
            }
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }

    fn undefined(&mut self) -> Result<Vec<String>> {
        Ok(index(&self.files).map_err(|diagnostic| self.logs.reject(&diagnostic))?.undefined())
    }

    /// Takes members of the libraries for as long as one defines something that is missing.
    fn take_members(&mut self) -> Result {
        let mut members = Vec::new();
        for library in std::mem::take(&mut self.libraries) {
            members.extend(self.unpack(&library.name, &library.text)?);
        }
        loop {
            let missing = self.undefined()?;
            let helps = |member: &Vec<File>| {
                let after =
                    index(&[&self.files[..], member].concat()).map(|program| program.undefined());
                after.is_ok_and(|after| missing.iter().any(|name| !after.contains(name)))
            };
            let Some(found) = members.iter().position(helps) else { return Ok(()) };
            self.files.extend(members.remove(found));
        }
    }

    fn complete(&mut self) -> Result {
        Error::INVALID_VALUE.when(self.files.is_empty())?;
        let mut missing = self.undefined()?;
        if !missing.is_empty() {
            self.take_members()?;
            missing = self.undefined()?;
        }
        if !missing.is_empty() {
            let message = format!("undefined reference to '{}'", missing.join("', '"));
            return Err(self.logs.fail(Error::INVALID_PTX, message));
        }
        self.logs.inform(format_args!("linked {} PTX files", self.files.len()));
        self.output =
            fatbin::cubin_of(&self.files.iter().map(|file| &file.text).collect::<Vec<_>>());
        Ok(())
    }
}

// The options of a single input only tune NVIDIA's compiler.
exports!(
    #[also(cuLinkCreate)]
    fn cuLinkCreate_v2(
        count: u32,
        options: In<u32>,
        values: Out<Address>,
        link: Out<Handle<Link>>,
    ) -> Result {
        driver::get()?;
        let logs = Logs::from_options(count, options, values)?;
        link.create(|| {
            Ok(Handle::register(|_| Link(Mutex::new(State { logs, ..State::default() }))))
        })
    }

    #[also(cuLinkAddData)]
    fn cuLinkAddData_v2(
        link: Handle<Link>,
        kind: u32,
        data: In<u8>,
        size: usize,
        name: Text,
        _count: u32,
        _options: Address,
        _values: Address,
    ) -> Result {
        let name = name.get().map_or(UNNAMED.into(), |name| name.to_string_lossy());
        link.get()?.0.lock().add(kind, &name, data.slice(size)?)
    }

    #[also(cuLinkAddFile)]
    fn cuLinkAddFile_v2(
        link: Handle<Link>,
        kind: u32,
        path: Text,
        _count: u32,
        _options: Address,
        _values: Address,
    ) -> Result {
        let (link, path) = (link.get()?, path.path()?);
        let mut state = link.0.lock();
        let bytes = image::read_file(path, &mut state.logs)?;
        state.add(kind, &path.to_string_lossy(), &bytes)
    }

    fn cuLinkComplete(link: Handle<Link>, cubin: Out<Address>, size: Out<usize>) -> Result {
        let link = link.get()?;
        let mut state = link.0.lock();
        state.complete()?;
        size.offer(state.output.len());
        cubin.set(state.output.as_ptr() as Address)
    }

    fn cuLinkDestroy(link: Handle<Link>) -> Result {
        link.remove().map(drop)
    }
);
