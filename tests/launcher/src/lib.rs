//! The child processes of the conformance suite, and what the suite says to them.
//!
//! `hip-launcher` runs code objects through hip-runtime-sys, and `cuda-launcher` runs PTX through
//! cuda-driver-sys. Neither contains anything of Carmine's compiler or runtime.

mod recording;
mod serve;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use recording::{Recorded, Recording};
pub use serve::{Printed, serve};

/// A module to load, and the kernels to run from it, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A code object, or PTX text.
    pub image: ByteBuf,
    /// What to run.
    pub launches: Vec<Launch>,
}

/// One run of a kernel `name(input, output)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// What the first parameter points to.
    pub input: ByteBuf,
    /// The size of the zeroed buffer that the second parameter points to.
    pub output_size: usize,
}

impl Launch {
    /// Whether its buffers are in pinned memory of the host, which its kernel's name says.
    pub fn is_on_host(&self) -> bool {
        self.kernel.ends_with("_on_host")
    }
}

/// Every launch gets this much dynamic shared memory.
pub const DYNAMIC_SHARED_BYTES: u32 = 1024;

/// What a request's launches produced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Each launch's output buffer.
    pub outputs: Vec<ByteBuf>,
    /// What the kernels printed.
    pub printed: String,
}

/// The calls that a launcher needs of its vendor's API.
pub trait Driver {
    /// A loaded module.
    type Module;

    /// The name of the GPU.
    fn device_name(&self) -> Result<String>;
    /// Loads a code object, or PTX that ends in a NUL.
    fn load(&self, image: &[u8]) -> Result<Self::Module>;
    /// Unloads it.
    fn unload(&self, module: Self::Module) -> Result<()>;
    /// Allocates device memory, or pinned memory, that holds these bytes, and gives its address.
    fn upload(&self, bytes: &[u8], on_host: bool) -> Result<u64>;
    /// Copies such memory to `bytes`.
    fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()>;
    /// Frees it.
    fn free(&self, address: u64, on_host: bool) -> Result<()>;
    /// Launches a kernel with two pointers, and waits for it.
    fn launch(&self, module: &Self::Module, launch: &Launch, pointers: [u64; 2]) -> Result<()>;
}
