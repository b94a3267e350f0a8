//! Handles: a stream and some modes.

use std::collections::BTreeMap;

use cuda_abi::client::ready;
use cuda_abi::{Address, Out, exports};
use parking_lot::Mutex;

use crate::status::{Result, Status, require};

const CUBLAS_POINTER_MODE_DEVICE: u32 = 1;
const WORKSPACE_ALIGNMENT: usize = 256;
const CUBLAS_ATOMICS_ALLOWED: u32 = 1;
const CUBLAS_FP32_EMULATED_BF16X9_MATH: u32 = 4;
/// CUDA 13's flag that allows emulating doubles.
const FP64_EMULATED_MATH: u32 = if cfg!(cuda13) { 8 } else { 0 };
const CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: u32 = 16;

#[derive(Clone, Copy, Default)]
pub struct State {
    pub stream: Address,
    pointer_mode: u32,
    /// These two allow less precision and less repeatable sums, which our kernels never use.
    math_mode: u32,
    atomics_mode: u32,
}

impl State {
    pub fn scalars_on_device(&self) -> bool {
        self.pointer_mode == CUBLAS_POINTER_MODE_DEVICE
    }
}

/// A number that is never used twice, so a stale one is found out.
#[repr(transparent)]
#[derive(Debug, Clone, Copy)]
pub struct Handle(Address);

/// The last handle given, and the state of those that live.
static HANDLES: Mutex<(Address, BTreeMap<Address, State>)> =
    Mutex::new((0x0CB0_0000_0000, BTreeMap::new()));

impl Handle {
    fn edit<T>(self, change: impl FnOnce(&mut State) -> T) -> Result<T> {
        HANDLES.lock().1.get_mut(&self.0).map(change).ok_or(Status::NotInitialized)
    }

    pub fn state(self) -> Result<State> {
        self.edit(|state| *state)
    }
}

exports!(
    fn cublasCreate_v2(handle: Out<Handle>) -> Result {
        ready()?;
        let (last, states) = &mut *HANDLES.lock();
        *last += 16;
        handle.set(Handle(*last))?;
        states.insert(*last, State::default());
        Ok(())
    }

    fn cublasDestroy_v2(handle: Handle) -> Result {
        HANDLES.lock().1.remove(&handle.0).map(drop).ok_or(Status::NotInitialized)
    }

    fn cublasSetStream_v2(handle: Handle, stream: Address) -> Result {
        handle.edit(|state| state.stream = stream)
    }

    fn cublasGetStream_v2(handle: Handle, stream: Out<Address>) -> Result {
        Ok(stream.set(handle.state()?.stream)?)
    }

    fn cublasSetPointerMode_v2(handle: Handle, mode: u32) -> Result {
        require(mode <= CUBLAS_POINTER_MODE_DEVICE)?;
        handle.edit(|state| state.pointer_mode = mode)
    }

    fn cublasGetPointerMode_v2(handle: Handle, mode: Out<u32>) -> Result {
        Ok(mode.set(handle.state()?.pointer_mode)?)
    }

    fn cublasSetMathMode(handle: Handle, mode: u32) -> Result {
        require(
            mode & !(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | FP64_EMULATED_MATH)
                <= CUBLAS_FP32_EMULATED_BF16X9_MATH,
        )?;
        handle.edit(|state| state.math_mode = mode)
    }

    fn cublasGetMathMode(handle: Handle, mode: Out<u32>) -> Result {
        Ok(mode.set(handle.state()?.math_mode)?)
    }

    fn cublasSetAtomicsMode(handle: Handle, mode: u32) -> Result {
        require(mode <= CUBLAS_ATOMICS_ALLOWED)?;
        handle.edit(|state| state.atomics_mode = mode)
    }

    fn cublasGetAtomicsMode(handle: Handle, mode: Out<u32>) -> Result {
        Ok(mode.set(handle.state()?.atomics_mode)?)
    }

    /// A workspace is offered, not imposed, and our kernels need none.
    fn cublasSetWorkspace_v2(handle: Handle, workspace: Address, _size: usize) -> Result {
        require(workspace.is_multiple_of(WORKSPACE_ALIGNMENT))?;
        handle.state().map(drop)
    }
);
