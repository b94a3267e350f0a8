//! Launching kernels.

use std::sync::Arc;

use cuda_abi::types::{CUDA_KERNEL_NODE_PARAMS_v1, CUlaunchAttribute, CUlaunchConfig};
use cuda_abi::{Address, Error, In, Result, exports};

use crate::context::Context;
use crate::handle::Handle;
use crate::module::Function;
use crate::operation::Operation;
use crate::stream::{Queue, Stream};
use crate::{hip, inspect, occupancy, unsupported};

pub const CU_LAUNCH_PARAM_END_AS_INT: usize = 0;
pub const CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT: usize = 1;
pub const CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT: usize = 2;
const CU_LAUNCH_ATTRIBUTE_COOPERATIVE: u32 = 2;
const CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: u32 = 4;
const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT: u32 = 7;
const CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT: u32 = 12;
const CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE: u32 = 13;
const CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE: u32 = 18;

pub const MAX_THREADS: u32 = 1024;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];

/// A launch but for its arguments.
struct Launch {
    function: Arc<Function>,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    cooperative: bool,
}

impl Launch {
    /// Checks the shape against the kernel, which is compiled now if this is its first use.
    #[inline]
    fn new(
        context: &Arc<Context>,
        request: &CUDA_KERNEL_NODE_PARAMS_v1,
        cooperative: bool,
    ) -> Result<Self> {
        let function = Function::in_context(request.func, context)?;
        let grid = [request.gridDimX, request.gridDimY, request.gridDimZ];
        let block = [request.blockDimX, request.blockDimY, request.blockDimZ];
        let within =
            |size: [u32; 3], most: [u32; 3]| (0..3).all(|at| (1..=most[at]).contains(&size[at]));
        Error::INVALID_VALUE.when(!within(grid, MAX_GRID) || !within(block, MAX_BLOCK))?;
        let threads = block[0] * block[1] * block[2];
        let (code, signature) = (function.code()?, &function.signature);
        let forbidden = signature.required_block.is_some_and(|required| required != block);
        Error::INVALID_VALUE.when(
            forbidden || threads > signature.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS),
        )?;
        Error::LAUNCH_OUT_OF_RESOURCES.when(threads > code.max_threads)?;
        Error::INVALID_VALUE.when(request.sharedMemBytes > function.dynamic_shared_limit()?)?;
        if cooperative {
            let each = occupancy::active_blocks(
                &function,
                threads as i32,
                request.sharedMemBytes as usize,
            )?;
            let (blocks, room) = (
                grid.map(u64::from).iter().product::<u64>(),
                each * context.device.multiprocessors()?,
            );
            Error::COOPERATIVE_LAUNCH_TOO_LARGE.when(blocks > room as u64)?;
        }
        if grid[0].checked_mul(block[0]).is_none() {
            return Err(Error::INVALID_VALUE.because(format_args!(
                "{} blocks of {} threads: AMD GPUs take fewer than 2^32 threads in each dimension",
                grid[0], block[0]
            )));
        }
        Ok(Self { function, grid, block, shared: request.sharedMemBytes, cooperative })
    }

    /// `arguments` is an array of a pointer to each.
    #[inline]
    fn run(&self, queue: &Queue, arguments: Address) -> Result {
        let Self { ref function, grid, block, shared, cooperative } = *self;
        let request = inspect::Request { function, grid, block, shared, cooperative, arguments };
        inspect::launch(request, queue, || self.run_compiled(queue, arguments))
    }

    #[inline]
    fn run_compiled(&self, queue: &Queue, arguments: Address) -> Result {
        let ([gx, gy, gz], [bx, by, bz]) = (self.grid, self.block);
        let (kernel, shared, stream) = (self.function.entry(self.block)?, self.shared, queue.raw());
        if self.cooperative {
            hip::call!(hipModuleLaunchCooperativeKernel(
                kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments
            ))
        } else {
            hip::call!(hipModuleLaunchKernel(
                kernel, gx, gy, gz, bx, by, bz, shared, stream, arguments, 0
            ))
        }
    }

    /// A pointer to each argument, from either of the ways to pass them.
    fn arguments(&self, request: &CUDA_KERNEL_NODE_PARAMS_v1) -> Result<Vec<Address>> {
        let parameters = &self.function.signature.params;
        if request.extra.is_null() {
            return Ok(request.kernelParams.slice(parameters.len())?.to_vec());
        }
        Error::INVALID_VALUE.when(!request.kernelParams.is_null())?;
        let (mut buffer, mut size, mut next) = (0, 0, request.extra);
        loop {
            match next.get()? {
                CU_LAUNCH_PARAM_END_AS_INT => break,
                CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => buffer = next.at(1).get()?,
                CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT => {
                    size = next.at(1).cast::<In<usize>>().get()?.get()?
                }
                _ => return Err(Error::INVALID_VALUE),
            }
            next = next.at(2);
        }
        let needed = parameters.last().map_or(0, |last| last.offset + last.size);
        Error::INVALID_VALUE.when(size < needed || (buffer == 0 && needed > 0))?;
        Ok(parameters.iter().map(|parameter| buffer + parameter.offset).collect())
    }
}

/// A launch with its own copy of the arguments, for a graph.
pub struct StoredLaunch {
    launch: Launch,
    /// The handle that the program named the kernel by.
    handle: Address,
    _values: Vec<Box<[u128]>>,
    pointers: Vec<Address>,
}

impl StoredLaunch {
    pub fn new(
        context: &Arc<Context>,
        request: &CUDA_KERNEL_NODE_PARAMS_v1,
        cooperative: bool,
    ) -> Result<Arc<Self>> {
        let launch = Launch::new(context, request, cooperative)?;
        let mut values = Vec::new();
        for (from, parameter) in
            launch.arguments(request)?.into_iter().zip(&launch.function.signature.params)
        {
            Error::INVALID_VALUE.when(from == 0)?;
            let mut value = vec![0_u128; parameter.size.div_ceil(16)].into_boxed_slice();
            // SAFETY: the program points to a value of the parameter's size, and `value` has room.
            unsafe {
                (from as *const u8)
                    .copy_to_nonoverlapping(value.as_mut_ptr().cast(), parameter.size)
            };
            values.push(value);
        }
        let pointers = values.iter_mut().map(|value| value.as_mut_ptr() as Address).collect();
        Ok(Arc::new(Self { launch, handle: request.func, _values: values, pointers }))
    }

    pub fn run(&self, queue: &Queue) -> Result {
        // The kernel's module, and so its variables, may have gone since the graph was made.
        self.launch.function.handle.get()?;
        if self.context().device.ordinal != queue.context.device.ordinal {
            return Err(unsupported(
                "launching a graph on another device than that of its kernels",
            ));
        }
        self.launch.run(queue, self.pointers.as_ptr() as Address)
    }

    pub fn context(&self) -> &Context {
        self.launch.function.context()
    }

    pub fn is_cooperative(&self) -> bool {
        self.launch.cooperative
    }

    /// The launch as a program describes it. The pointers in it live as long as `self`.
    pub fn request(&self) -> CUDA_KERNEL_NODE_PARAMS_v1 {
        // SAFETY: CUDA's reference gives them that same lifetime.
        let arguments = unsafe { In::from_address(self.pointers.as_ptr() as Address) };
        let Launch { grid, block, shared, .. } = self.launch;
        CUDA_KERNEL_NODE_PARAMS_v1::new(self.handle, grid, block, shared, arguments, In::NULL)
    }
}

#[inline]
fn launch(
    request: &CUDA_KERNEL_NODE_PARAMS_v1,
    cooperative: bool,
    stream: Handle<Stream>,
) -> Result {
    let queue = Queue::of(stream)?;
    if queue.is_capturing()? {
        return queue.capture(Operation::Kernel(StoredLaunch::new(
            &queue.context,
            request,
            cooperative,
        )?));
    }
    let launch = Launch::new(&queue.context, request, cooperative)?;
    if !request.extra.is_null() {
        return launch.run(&queue, launch.arguments(request)?.as_ptr() as Address);
    }
    let arguments = request.kernelParams.slice(launch.function.signature.params.len())?;
    Error::INVALID_VALUE.when(arguments.contains(&0))?;
    launch.run(&queue, arguments.as_ptr() as Address)
}

/// Whether the attributes ask for a cooperative launch.
fn is_cooperative(attributes: &[CUlaunchAttribute]) -> Result<bool> {
    let mut cooperative = false;
    for &CUlaunchAttribute { id, value, .. } in attributes {
        match id {
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE => cooperative = value[0] != 0,
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION if value[..3].iter().any(|&size| size > 1) => {
                return Err(unsupported("a cluster of several blocks"));
            }
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
            | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                return Err(unsupported("an event as a launch attribute"));
            }
            CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE if value[0] != 0 => {
                return Err(unsupported("a node that kernels update"));
            }
            CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE if value[0] != 0 => {
                return Err(unsupported("a launch with its own limit on shared memory"));
            }
            // The rest are hints on caching and scheduling, or let a kernel start early.
            ..=CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE => {}
            _ => return Err(Error::INVALID_VALUE),
        }
    }
    Ok(cooperative)
}

exports!(
    #[per_thread(cuLaunchKernel_ptsz)]
    fn cuLaunchKernel(
        function: Address,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: Handle<Stream>,
        arguments: In<Address>,
        extra: In<Address>,
    ) -> Result {
        let request = CUDA_KERNEL_NODE_PARAMS_v1::new(
            function,
            [gx, gy, gz],
            [bx, by, bz],
            shared,
            arguments,
            extra,
        );
        launch(&request, false, stream)
    }

    #[per_thread(cuLaunchCooperativeKernel_ptsz)]
    fn cuLaunchCooperativeKernel(
        function: Address,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: Handle<Stream>,
        arguments: In<Address>,
    ) -> Result {
        let request = CUDA_KERNEL_NODE_PARAMS_v1::new(
            function,
            [gx, gy, gz],
            [bx, by, bz],
            shared,
            arguments,
            In::NULL,
        );
        launch(&request, true, stream)
    }

    #[per_thread(cuLaunchKernelEx_ptsz)]
    fn cuLaunchKernelEx(
        config: In<CUlaunchConfig>,
        function: Address,
        arguments: In<Address>,
        extra: In<Address>,
    ) -> Result {
        let c = config.get()?;
        let (grid, block) =
            ([c.gridDimX, c.gridDimY, c.gridDimZ], [c.blockDimX, c.blockDimY, c.blockDimZ]);
        let request = CUDA_KERNEL_NODE_PARAMS_v1::new(
            function,
            grid,
            block,
            c.sharedMemBytes,
            arguments,
            extra,
        );
        launch(
            &request,
            is_cooperative(c.attrs.slice(c.numAttrs as usize)?)?,
            Handle::from_raw(c.hStream),
        )
    }
);
