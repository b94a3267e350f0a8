//! From a kernel's PTX to code that HIP has loaded.

use std::ffi::CStr;
use std::sync::{Once, OnceLock};

use cuda_abi::types::{
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cuda_abi::{Address, Error, Result};
use ptx_parser::{FAULT_VARIABLE, supplied};

use super::Module;
use super::logs::code_of;
use super::patch::CodeObject;
use crate::context::Context;
use crate::{driver, hip, memory};

pub struct Code {
    /// For questions about it. A launch takes [`Code::entry`].
    pub function: hip::Raw,
    pub max_threads: u32,
    pub static_shared: u32,
    first: Loaded,
    /// A copy that starts in the guard, if the context has become guarded since the first.
    second: OnceLock<Result<Loaded>>,
    /// If this code is right only where a block's rows are whole warps, that for other blocks.
    general: Option<OnceLock<Result<Box<Code>>>>,
}

struct Loaded {
    function: hip::Raw,
    is_guarded: bool,
    _module: hip::Owned,
    /// HIP reads the code object for as long as it is loaded.
    object: CodeObject,
}

impl Loaded {
    fn new(
        context: &Context,
        name: &CStr,
        mut object: CodeObject,
        is_guarded: bool,
    ) -> Result<Self> {
        let (device, text) = (context.device, name.to_string_lossy());
        if is_guarded {
            object.guard(&text, device.target, context.faults.stop_address(device)?)?;
        }
        device.select()?;
        let module = hip::call!(hipModuleLoadData(_, object.bytes.as_ptr())).map_err(|error| {
            error.because(format_args!("HIP cannot load {text} for {}", device.target))
        })?;
        let _module = hip::Owned::new(module, hip::hipModuleUnload);
        let function = hip::call!(hipModuleGetFunction(_, module, name.as_ptr()))?;
        Ok(Self { function, is_guarded, _module, object })
    }
}

impl Code {
    pub fn load(module: &Module, c_name: &CStr) -> Result<Self> {
        Self::compile(module, c_name, true)
    }

    fn compile(module: &Module, c_name: &CStr, in_whole_rows: bool) -> Result<Self> {
        let (name, context) = (c_name.to_string_lossy(), &module.context);
        let (program, target) = (module.image.program_with(&name)?, context.device.target);
        let (jit, limit) = (driver::get()?.jit(), module.image.register_limits.of(&name));
        let compiled =
            jit.and_then(|jit| jit.kernel_for(program, &name, target, limit, in_whole_rows));
        let mut object = CodeObject::parse(compiled.map_err(|error| explain(&name, &error))?.code)?;
        object.fill_slots(|slot| supply(module, slot))?;
        if !context.device.has_host_calls()? && object.drop_host_calls()? {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "this machine has no PCIe atomics, so in kernels such as {name} printf prints \
                     nothing, a failed assert gives its error but no message, and malloc returns null"
                )
            });
        }
        let general = object.has_slot(supplied::WHOLE_ROWS).then(OnceLock::new);
        let is_guarded = context.faults.is_guarded() || object.has_state();
        let first = Loaded::new(context, c_name, object, is_guarded)?;
        let function = first.function;
        Ok(Self {
            function,
            max_threads: attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
            static_shared: attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as u32,
            first,
            second: OnceLock::new(),
            general,
        })
    }

    /// The code that is right for a block whose rows have this length.
    #[inline]
    pub fn for_rows(&self, length: u32, module: &Module, name: &CStr) -> Result<&Code> {
        let Some(general) = self.general.as_ref().filter(|_| !length.is_multiple_of(32)) else {
            return Ok(self);
        };
        let load = || Self::compile(module, name, false).map(Box::new);
        general.get_or_init(load).as_deref().map_err(|&error| error)
    }

    /// The function to launch now.
    #[inline]
    pub fn entry(&self, context: &Context, name: &CStr) -> Result<hip::Raw> {
        if self.first.is_guarded || !context.faults.is_guarded() {
            return Ok(self.function);
        }
        let load = || Loaded::new(context, name, self.first.object.clone(), true);
        self.second.get_or_init(load).as_ref().map(|it| it.function).map_err(|&error| error)
    }
}

/// The value for a slot.
fn supply(module: &Module, slot: &str) -> Result<Address> {
    let Context { device, faults, .. } = &*module.context;
    match slot {
        FAULT_VARIABLE => Ok(faults.expect_trap()),
        supplied::STOP => faults.stop_address(device),
        supplied::REMOTE_PAGES => memory::remote_pages(device),
        supplied::TICK => device.tick(),
        supplied::HOST_CALLS => device.has_host_calls().map(Address::from),
        supplied::WHOLE_ROWS => Ok(0),
        variable => module.variables()?.address_of(variable),
    }
}

/// HIP numbers the attributes of a function as CUDA does.
pub fn attribute(function: hip::Raw, which: u32) -> Result<i32> {
    hip::call!(hipFuncGetAttribute(_, which, function))
}

fn explain(kernel: &str, error: &jit::Error) -> Error {
    let code = match error {
        jit::Error::Ptx(diagnostic) => code_of(diagnostic),
        jit::Error::Setup(_) => Error::JIT_COMPILER_NOT_FOUND,
        jit::Error::Crashed(_) | jit::Error::TimedOut(_) => Error::UNKNOWN,
        _ => Error::INVALID_PTX,
    };
    code.because(format_args!("cannot compile {}:\n{error}", interpreter::demangle(kernel)))
}
