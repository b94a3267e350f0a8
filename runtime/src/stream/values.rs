//! Writing a word of memory, or waiting on one, in stream order.

use std::sync::{Arc, LazyLock};

use cuda_abi::types::CUDA_KERNEL_NODE_PARAMS_v1;
use cuda_abi::{Address, Error, In, Result, exports};

use super::{Queue, Stream};
use crate::handle::Handle;
use crate::launch::StoredLaunch;
use crate::operation::Operation;
use crate::{hip, memory, module, unsupported};

const CU_STREAM_WAIT_VALUE_GEQ: u32 = 0;
/// The last of the comparisons, which HIP numbers alike.
const CU_STREAM_WAIT_VALUE_NOR: u32 = 3;
const CU_STREAM_WAIT_VALUE_FLUSH: u32 = 0x4000_0000;
/// This allows leaving out a barrier, which we need not do.
const CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER: u32 = 1;

/// CUDA's "at least" takes the sign of a difference, and HIP's compares unsigned numbers.
static REACH_VALUE: LazyLock<Result<Address>> =
    LazyLock::new(|| module::own_kernel(include_str!("reach_value.ptx"), "reach_value"));

#[derive(Clone, Copy)]
pub struct Word {
    address: Address,
    size: usize,
    value: u64,
}

#[derive(Clone)]
pub enum ValueOperation {
    Write(Word),
    /// With HIP's comparison of this number.
    Wait(Word, u32),
    Reach(Arc<StoredLaunch>),
}

impl Word {
    fn check(self) -> Result {
        Error::INVALID_VALUE.when(!self.address.is_multiple_of(self.size))?;
        memory::require(self.address, self.size).map(drop)
    }

    fn write(self, stream: Handle<Stream>, flags: u32) -> Result {
        let queue = Queue::of(stream)?;
        self.check()?;
        Error::INVALID_VALUE.when(flags > CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER)?;
        queue.submit(Operation::Value(ValueOperation::Write(self)))
    }

    fn wait(self, stream: Handle<Stream>, how: u32) -> Result {
        let queue = Queue::of(stream)?;
        self.check()?;
        queue.submit(Operation::Value(match how {
            CU_STREAM_WAIT_VALUE_GEQ => ValueOperation::Reach(self.reaching(&queue)?),
            1..=CU_STREAM_WAIT_VALUE_NOR => ValueOperation::Wait(self, how),
            _ if how & CU_STREAM_WAIT_VALUE_FLUSH != 0 => {
                return Err(unsupported("flushing remote writes"));
            }
            _ => return Err(Error::INVALID_VALUE),
        }))
    }

    fn reaching(self, queue: &Queue) -> Result<Arc<StoredLaunch>> {
        let address = memory::on_device(self.address);
        let values = [address as u64, self.size as u64, self.value];
        let pointers = values.each_ref().map(|value| &raw const *value as Address);
        // SAFETY: the launch copies the values before they go.
        let arguments = unsafe { In::from_address(pointers.as_ptr() as Address) };
        let request = CUDA_KERNEL_NODE_PARAMS_v1::new(
            (*REACH_VALUE)?,
            [1; 3],
            [1; 3],
            0,
            arguments,
            In::NULL,
        );
        StoredLaunch::new(&queue.context, &request, false)
    }
}

impl ValueOperation {
    pub fn run(&self, queue: &Queue) -> Result {
        let stream = queue.raw();
        match *self {
            Self::Write(Word { address, size: 4, value }) => {
                hip::call!(hipStreamWriteValue32(stream, address, value as u32, 0))
            }
            Self::Write(Word { address, value, .. }) => {
                hip::call!(hipStreamWriteValue64(stream, address, value, 0))
            }
            Self::Wait(Word { address, size: 4, value }, how) => {
                hip::call!(hipStreamWaitValue32(stream, address, value as u32, how, !0))
            }
            Self::Wait(Word { address, value, .. }, how) => {
                hip::call!(hipStreamWaitValue64(stream, address, value, how, !0))
            }
            Self::Reach(ref launch) => launch.run(queue),
        }
    }
}

exports!(
    #[also(cuStreamWriteValue32)]
    #[per_thread(cuStreamWriteValue32_ptsz, cuStreamWriteValue32_v2_ptsz)]
    fn cuStreamWriteValue32_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u32,
        flags: u32,
    ) -> Result {
        Word { address, size: 4, value: value.into() }.write(stream, flags)
    }

    #[also(cuStreamWriteValue64)]
    #[per_thread(cuStreamWriteValue64_ptsz, cuStreamWriteValue64_v2_ptsz)]
    fn cuStreamWriteValue64_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u64,
        flags: u32,
    ) -> Result {
        Word { address, size: 8, value }.write(stream, flags)
    }

    #[also(cuStreamWaitValue32)]
    #[per_thread(cuStreamWaitValue32_ptsz, cuStreamWaitValue32_v2_ptsz)]
    fn cuStreamWaitValue32_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u32,
        how: u32,
    ) -> Result {
        Word { address, size: 4, value: value.into() }.wait(stream, how)
    }

    #[also(cuStreamWaitValue64)]
    #[per_thread(cuStreamWaitValue64_ptsz, cuStreamWaitValue64_v2_ptsz)]
    fn cuStreamWaitValue64_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u64,
        how: u32,
    ) -> Result {
        Word { address, size: 8, value }.wait(stream, how)
    }
);
