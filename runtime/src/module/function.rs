//! A kernel in one context.

use std::ffi::CString;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cuda_abi::types::*;
use cuda_abi::{Address, Error, Out, Result, exports};
use parking_lot::Mutex;
use ptx_parser::Signature;

use super::Module;
use super::code::{self, Code};
use super::library::Kernel;
use super::logs::code_of;
use crate::context::{Context, check_bank_size, check_cache_preference};
use crate::device::Device;
use crate::handle::{Handle, object};
use crate::old_launch::OldLaunch;
use crate::{driver, hip, unsupported};

const CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: u32 = 10;
const CU_SHAREDMEM_CARVEOUT_DEFAULT: i32 = -1;
const UNSET: i32 = i32::MIN;

/// What a program has set for a kernel. Setting it compiles nothing.
pub struct Preferences {
    dynamic_shared: AtomicI32,
    /// Only remembered: AMD's shared memory is not carved out of a cache.
    carveout: AtomicI32,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { dynamic_shared: UNSET.into(), carveout: UNSET.into() }
    }
}

impl Preferences {
    pub fn set(&self, which: u32, value: i32, device: &Device) -> Result {
        let (setting, range) = match which {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                (&self.dynamic_shared, 0..=device.shared_memory as i32)
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                (&self.carveout, CU_SHAREDMEM_CARVEOUT_DEFAULT..=100)
            }
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET
                ..=CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => {
                return Err(unsupported("a cluster attribute"));
            }
            _ => return Err(Error::INVALID_VALUE),
        };
        Error::INVALID_VALUE.when(!range.contains(&value)).map(|()| setting.store(value, Relaxed))
    }
}

/// The value of a `setting` in the first of `layers` that has it.
#[inline]
fn first_set(layers: &[&Preferences], setting: fn(&Preferences) -> &AtomicI32) -> Option<i32> {
    layers.iter().map(|layer| setting(layer).load(Relaxed)).find(|&value| value != UNSET)
}

pub struct Function {
    pub handle: Handle<Function>,
    pub signature: Signature,
    pub old_launch: Mutex<OldLaunch>,
    pub(super) module: Arc<Module>,
    pub(super) name: CString,
    pub(super) interpreted: parking_lot::Mutex<Option<super::interpreted::Interpreted>>,
    code: OnceLock<Result<Code>>,
    loading: Mutex<()>,
    /// These override those of the kernel.
    preferences: Preferences,
    /// Those of its library's kernel on this device.
    pub(super) kernel_preferences: Arc<Preferences>,
}

object!(Function, INVALID_HANDLE);

pub(super) fn signature(image: &super::Image, kernel: &str) -> Result<Signature> {
    image
        .program_with(kernel)?
        .signature(kernel)
        .map_err(|diagnostic| code_of(&diagnostic).because(diagnostic))
}

pub(super) fn give_parameter(
    signature: &Signature,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    let parameter = signature.params.get(index).ok_or(Error::INVALID_VALUE)?;
    size.offer(parameter.size);
    offset.set(parameter.offset)
}

impl Function {
    pub(super) fn create(module: Arc<Module>, name: &str) -> Result<Handle<Self>> {
        let signature = signature(&module.image, name)?;
        let kernel_preferences = module.image.preferences(name, module.context.device.ordinal);
        let name = CString::new(name).map_err(|_| Error::NOT_FOUND)?;
        Ok(Handle::register(|handle| Self {
            handle,
            signature,
            module,
            name,
            interpreted: Default::default(),
            code: OnceLock::new(),
            old_launch: Mutex::default(),
            loading: Mutex::default(),
            preferences: Preferences::default(),
            kernel_preferences,
        }))
    }

    /// The function that a `CUfunction` or a `CUkernel` stands for in `context`.
    #[inline]
    pub fn in_context(handle: Address, context: &Arc<Context>) -> Result<Arc<Self>> {
        match Handle::<Self>::from_raw(handle).get() {
            Ok(function) if function.module.context.handle == context.handle => Ok(function),
            _ => Handle::<Kernel>::from_raw(handle).get()?.function(context),
        }
    }

    /// Likewise, in the function's own context or else the current one.
    pub fn named(handle: Address) -> Result<Arc<Self>> {
        driver::get()?;
        let function = match Handle::<Self>::from_raw(handle).get() {
            Ok(function) => function,
            Err(_) => Handle::<Kernel>::from_raw(handle).get()?.function(&Context::current()?)?,
        };
        function.context().enter().map(|()| function)
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.module.context
    }

    /// Its code, compiled or read from the cache on first use.
    #[inline]
    pub fn code(&self) -> Result<&Code> {
        let loaded = || self.code.get().map(|code| code.as_ref().map_err(|&error| error));
        loaded().unwrap_or_else(|| {
            let _turn = self.loading.lock();
            if self.code.get().is_none() {
                match Code::load(&self.module, &self.name) {
                    // A lost compiler, or a lack of memory, may not come again.
                    Err(error @ (Error::UNKNOWN | Error::OUT_OF_MEMORY)) => return Err(error),
                    outcome => _ = self.code.set(outcome),
                }
            }
            loaded().unwrap_or(Err(Error::UNKNOWN))
        })
    }

    /// HIP's function to launch in blocks of this shape.
    #[inline]
    pub fn entry(&self, block: [u32; 3]) -> Result<hip::Raw> {
        self.code()?.for_rows(block[0], &self.module, &self.name)?.entry(self.context(), &self.name)
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.code.get().is_some_and(Result::is_ok)
    }

    /// The most dynamic shared memory that a launch may ask for.
    #[inline]
    pub fn dynamic_shared_limit(&self) -> Result<u32> {
        self.dynamic_shared_under(&[&self.preferences, &self.kernel_preferences])
    }

    #[inline]
    fn dynamic_shared_under(&self, layers: &[&Preferences]) -> Result<u32> {
        let room = self.context().device.shared_memory.saturating_sub(self.code()?.static_shared);
        Ok(first_set(layers, |layer| &layer.dynamic_shared)
            .map_or(room, |set| room.min(set as u32)))
    }

    pub(super) fn attribute(&self, which: u32, layers: &[&Preferences]) -> Result<i32> {
        Ok(match which {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
            | CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
            | CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
            | CU_FUNC_ATTRIBUTE_NUM_REGS => code::attribute(self.code()?.function, which)?,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.module.constant_size()? as i32,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => {
                self.module.image.program_with(&self.name.to_string_lossy())?.target_sm() as i32
            }
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => driver::get()?.sm() as i32,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.dynamic_shared_under(layers)? as i32
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                first_set(layers, |layer| &layer.carveout).unwrap_or(CU_SHAREDMEM_CARVEOUT_DEFAULT)
            }
            CU_FUNC_ATTRIBUTE_CACHE_MODE_CA
                ..=CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => 0,
            _ => return Err(Error::INVALID_VALUE),
        })
    }
}

exports!(
    fn cuFuncGetAttribute(value: Out<i32>, which: u32, function: Address) -> Result {
        let function = Function::named(function)?;
        value.set(
            function.attribute(which, &[&function.preferences, &function.kernel_preferences])?,
        )
    }

    fn cuFuncSetAttribute(function: Address, which: u32, value: i32) -> Result {
        let function = Function::named(function)?;
        function.preferences.set(which, value, function.context().device)
    }

    /// The reference says that this does nothing where the bank size is fixed.
    fn cuFuncSetSharedMemConfig(function: Address, banks: u32) -> Result {
        Function::named(function)?;
        check_bank_size(banks)
    }

    /// The reference says that this does nothing where the cache's size is fixed.
    fn cuFuncSetCacheConfig(function: Address, preference: u32) -> Result {
        Function::named(function)?;
        check_cache_preference(preference)
    }

    fn cuFuncGetModule(module: Out<Handle<Module>>, function: Address) -> Result {
        module.set(Function::named(function)?.module.handle)
    }

    fn cuFuncGetName(name: Out<Address>, function: Address) -> Result {
        name.set(Function::named(function)?.name.as_ptr() as Address)
    }

    fn cuFuncGetParamCount(function: Address, count: Out<usize>) -> Result {
        count.set(Function::named(function)?.signature.params.len())
    }

    fn cuFuncGetParamInfo(
        function: Address,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result {
        give_parameter(&Function::named(function)?.signature, index, offset, size)
    }

    fn cuFuncIsLoaded(state: Out<u32>, function: Address) -> Result {
        state.set(Function::named(function)?.is_loaded().into())
    }

    fn cuFuncLoad(function: Address) -> Result {
        Function::named(function)?.code().map(drop)
    }
);
