//! The launch API from before CUDA 4, in which a function keeps its block and its arguments.

use cuda_abi::{Address, Error, In, Result, exports};

use crate::handle::Handle;
use crate::launch::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
    CU_LAUNCH_PARAM_END_AS_INT, MAX_THREADS, cuLaunchKernel,
};
use crate::module::Function;
use crate::stream::Stream;

/// The most that a kernel's parameters may take, from compute capability 7.0 on.
const PARAMETER_BYTES: usize = 32764;

/// What has been set for a function's next launches.
#[derive(Clone, Default)]
pub struct OldLaunch {
    block: Option<[u32; 3]>,
    shared: u32,
    arguments: Vec<u8>,
    size: usize,
}

fn edit(function: Address, change: impl FnOnce(&mut OldLaunch)) -> Result {
    Function::named(function).map(|function| change(&mut function.old_launch.lock()))
}

fn set_argument(function: Address, offset: i32, value: &[u8]) -> Result {
    let start = usize::try_from(offset).map_err(|_| Error::INVALID_VALUE)?;
    let end = start + value.len();
    Error::INVALID_VALUE.when(end > PARAMETER_BYTES)?;
    edit(function, |OldLaunch { arguments, .. }| {
        arguments.resize(arguments.len().max(end), 0);
        arguments[start..end].copy_from_slice(value);
    })
}

exports!(
    fn cuFuncSetBlockShape(function: Address, x: i32, y: i32, z: i32) -> Result {
        let block = [x, y, z].map(|size| u32::try_from(size).unwrap_or(0));
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        Error::INVALID_VALUE.when(!(1..=MAX_THREADS).contains(&threads))?;
        edit(function, |launch| launch.block = Some(block))
    }

    fn cuFuncSetSharedSize(function: Address, bytes: u32) -> Result {
        edit(function, |launch| launch.shared = bytes)
    }

    fn cuParamSetSize(function: Address, bytes: u32) -> Result {
        Error::INVALID_VALUE.when(bytes as usize > PARAMETER_BYTES)?;
        edit(function, |launch| launch.size = bytes as usize)
    }

    fn cuParamSeti(function: Address, offset: i32, value: u32) -> Result {
        set_argument(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetf(function: Address, offset: i32, value: f32) -> Result {
        set_argument(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetv(function: Address, offset: i32, value: In<u8>, bytes: u32) -> Result {
        set_argument(function, offset, value.slice(bytes as usize)?)
    }

    fn cuLaunchGridAsync(
        function: Address,
        width: i32,
        height: i32,
        stream: Handle<Stream>,
    ) -> Result {
        let OldLaunch { block, shared, mut arguments, size } =
            Function::named(function)?.old_launch.lock().clone();
        arguments.resize(size, 0);
        let extra = [
            CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
            arguments.as_ptr() as Address,
            CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
            &raw const size as Address,
            CU_LAUNCH_PARAM_END_AS_INT,
        ];
        // SAFETY: the list, and what it points to, outlive the call.
        let extra = unsafe { In::from_address(extra.as_ptr() as Address) };
        let ([x, y, z], [width, height]) = (block.unwrap_or([1; 3]), [width as u32, height as u32]);
        cuLaunchKernel(function, width, height, 1, x, y, z, shared, stream, In::NULL, extra)
    }

    fn cuLaunchGrid(function: Address, width: i32, height: i32) -> Result {
        cuLaunchGridAsync(function, width, height, Handle::NULL)
    }

    fn cuLaunch(function: Address) -> Result {
        cuLaunchGrid(function, 1, 1)
    }
);
