//! Writing a word of memory, or waiting on one, in stream order.

use cuda_abi::{Address, Error, Result, exports};

use super::{Queue, Stream};
use crate::handle::Handle;
use crate::operation::Operation;
use crate::own_kernels::{self, WRITE};
use crate::{hip, memory, unsupported};

const CU_STREAM_WAIT_VALUE_GEQ: u32 = 0;
/// The last of the comparisons, which HIP numbers alike.
const CU_STREAM_WAIT_VALUE_NOR: u32 = 3;
const CU_STREAM_WAIT_VALUE_FLUSH: u32 = 0x4000_0000;
/// This allows leaving out a barrier, which we need not do.
const CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER: u32 = 1;

#[derive(Clone, Copy)]
pub struct Word {
    address: Address,
    size: usize,
    value: u64,
}

#[derive(Clone, Copy)]
pub struct ValueOperation {
    word: Word,
    /// A comparison, or [`WRITE`].
    how: u32,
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
        queue.submit(Operation::Value(ValueOperation { word: self, how: WRITE }))
    }

    fn wait(self, stream: Handle<Stream>, how: u32) -> Result {
        let queue = Queue::of(stream)?;
        self.check()?;
        if how & CU_STREAM_WAIT_VALUE_FLUSH != 0 {
            return Err(unsupported("flushing remote writes"));
        }
        Error::INVALID_VALUE.when(how > CU_STREAM_WAIT_VALUE_NOR)?;
        queue.submit(Operation::Value(ValueOperation { word: self, how }))
    }
}

impl ValueOperation {
    /// The address and size of what it writes.
    pub fn written(&self) -> Option<(Address, usize)> {
        (self.how == WRITE).then_some((self.word.address, self.word.size))
    }

    pub fn run(&self, queue: &Queue) -> Result {
        let (Self { word: Word { address, size, value }, how }, stream) = (*self, queue.raw());
        // CUDA's "at least" takes the sign of a difference, and HIP's compares unsigned numbers.
        if how == CU_STREAM_WAIT_VALUE_GEQ || queue.context.faults.is_guarded() {
            return own_kernels::value(queue, address, size, value, how);
        }
        match (how, size) {
            (WRITE, 4) => hip::call!(hipStreamWriteValue32(stream, address, value as u32, 0)),
            (WRITE, _) => hip::call!(hipStreamWriteValue64(stream, address, value, 0)),
            (_, 4) => hip::call!(hipStreamWaitValue32(stream, address, value as u32, how, !0)),
            _ => hip::call!(hipStreamWaitValue64(stream, address, value, how, !0)),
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
