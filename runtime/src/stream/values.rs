//! Writing a word of memory, or waiting on one, in stream order.

use cuda_abi::{Address, Error, Result, exports};

use super::{Queue, Stream};
use crate::handle::Handle;
use crate::operation::Operation;
use crate::{hip, memory, unsupported};

/// The last of the comparisons, which HIP numbers alike.
const CU_STREAM_WAIT_VALUE_NOR: u32 = 3;
const CU_STREAM_WAIT_VALUE_FLUSH: u32 = 0x4000_0000;
/// This allows leaving out a barrier, which we need not do.
const CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER: u32 = 1;

#[derive(Clone, Copy)]
pub struct ValueOperation {
    address: Address,
    size: usize,
    value: u64,
    /// The comparison to wait for, or none to write.
    wait: Option<u32>,
}

impl ValueOperation {
    fn write(address: Address, size: usize, value: u64, flags: u32) -> Result<Self> {
        Error::INVALID_VALUE.when(flags > CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER)?;
        Ok(Self { address, size, value, wait: None })
    }

    fn wait(address: Address, size: usize, value: u64, how: u32) -> Result<Self> {
        if how & CU_STREAM_WAIT_VALUE_FLUSH != 0 {
            return Err(unsupported("flushing remote writes"));
        }
        Error::INVALID_VALUE.when(how > CU_STREAM_WAIT_VALUE_NOR)?;
        Ok(Self { address, size, value, wait: Some(how) })
    }

    fn submit(self, stream: Handle<Stream>) -> Result {
        let queue = Queue::of(stream)?;
        Error::INVALID_VALUE.when(!self.address.is_multiple_of(self.size))?;
        memory::require(self.address, self.size)?;
        queue.submit(Operation::Value(self))
    }

    pub fn run(self, stream: hip::Raw) -> Result {
        let Self { address, value, .. } = self;
        match (self.wait, self.size) {
            (None, 4) => hip::call!(hipStreamWriteValue32(stream, address, value as u32, 0)),
            (None, _) => hip::call!(hipStreamWriteValue64(stream, address, value, 0)),
            (Some(how), 4) => {
                hip::call!(hipStreamWaitValue32(stream, address, value as u32, how, !0))
            }
            (Some(how), _) => hip::call!(hipStreamWaitValue64(stream, address, value, how, !0)),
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
        ValueOperation::write(address, 4, value.into(), flags)?.submit(stream)
    }

    #[also(cuStreamWriteValue64)]
    #[per_thread(cuStreamWriteValue64_ptsz, cuStreamWriteValue64_v2_ptsz)]
    fn cuStreamWriteValue64_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u64,
        flags: u32,
    ) -> Result {
        ValueOperation::write(address, 8, value, flags)?.submit(stream)
    }

    #[also(cuStreamWaitValue32)]
    #[per_thread(cuStreamWaitValue32_ptsz, cuStreamWaitValue32_v2_ptsz)]
    fn cuStreamWaitValue32_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u32,
        how: u32,
    ) -> Result {
        ValueOperation::wait(address, 4, value.into(), how)?.submit(stream)
    }

    #[also(cuStreamWaitValue64)]
    #[per_thread(cuStreamWaitValue64_ptsz, cuStreamWaitValue64_v2_ptsz)]
    fn cuStreamWaitValue64_v2(
        stream: Handle<Stream>,
        address: Address,
        value: u64,
        how: u32,
    ) -> Result {
        ValueOperation::wait(address, 8, value, how)?.submit(stream)
    }
);
