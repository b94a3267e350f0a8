//! The state of an event that several processes have: a page of host memory that all of them map.
//! HIP's own such events make the host wait in `hipStreamWaitEvent`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use cuda_abi::types::CUipcEventHandle;
use cuda_abi::{Address, Error, Result};
use memmap2::MmapRaw;

use crate::context::Context;
use crate::hip;
use crate::own_kernels::{self, AT_LEAST, WRITE};
use crate::stream::Queue;

const NAME: &std::ffi::CStr = c"carmine-event";
const SLOTS: usize = 510;

#[repr(C)]
struct Page {
    /// Tells it from a later event that has got the same file descriptor.
    key: AtomicU64,
    /// How many times the event has been recorded.
    records: AtomicU64,
    /// A stream that reaches a record writes its number here. Streams may do so in any order.
    reached: [AtomicU64; SLOTS],
}

pub struct Shared {
    /// Comes first, so that the device has done with the page before it is unmapped.
    _pinned: hip::Owned,
    on_device: Address,
    map: MmapRaw,
    file: File,
}

fn failed(cause: io::Error) -> Error {
    Error::OPERATING_SYSTEM.because(format_args!("cannot share an event: {cause}"))
}

impl Shared {
    pub fn new() -> Result<Self> {
        // SAFETY: the name is a C string, and nothing else owns the new descriptor.
        let file = unsafe {
            let descriptor = libc::memfd_create(NAME.as_ptr(), libc::MFD_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))
        };
        let file = file.ok_or_else(|| failed(io::Error::last_os_error()))?;
        file.set_len(size_of::<Page>() as u64).map_err(failed)?;
        let shared = Self::map(file)?;
        shared.page().key.store(RandomState::new().hash_one(0), SeqCst);
        Ok(shared)
    }

    pub fn open(handle: CUipcEventHandle) -> Result<Self> {
        let [process, descriptor, key] =
            [0, 1, 2].map(|at| u64::from_le_bytes(handle.reserved.as_chunks().0[at]));
        let path = format!("/proc/{process}/fd/{descriptor}");
        let wanted = format!("/memfd:{} ", NAME.to_string_lossy());
        let is_event =
            fs::read_link(&path).is_ok_and(|to| to.to_string_lossy().starts_with(&wanted));
        Error::INVALID_HANDLE.when(!is_event)?;
        let file = File::options().read(true).write(true).open(path).map_err(failed)?;
        Error::INVALID_HANDLE
            .when(file.metadata().map_err(failed)?.len() != size_of::<Page>() as u64)?;
        let shared = Self::map(file)?;
        Error::INVALID_HANDLE.when(shared.page().key.load(SeqCst) != key).map(|()| shared)
    }

    fn map(file: File) -> Result<Self> {
        let map = MmapRaw::map_raw(&file).map_err(failed)?;
        let base = map.as_ptr() as Address;
        hip::call!(hipHostRegister(base, map.len(), hip::hipHostRegisterPortable))?;
        let _pinned = hip::Owned::new(base, hip::hipHostUnregister);
        Ok(Self { _pinned, on_device: hip::call!(hipHostGetDevicePointer(_, base, 0))?, map, file })
    }

    pub fn handle(&self) -> CUipcEventHandle {
        let words =
            [std::process::id().into(), self.file.as_raw_fd() as u64, self.page().key.load(SeqCst)];
        let mut reserved = [0; 64];
        reserved[..size_of_val(&words)].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        CUipcEventHandle { reserved }
    }

    fn page(&self) -> &Page {
        // SAFETY: the map is aligned, has that size and lives as long as `self`. All is atomic.
        unsafe { &*self.map.as_ptr().cast() }
    }

    /// Where a record's number goes, for the host and for the device.
    fn slot(&self, record: u64) -> (&AtomicU64, Address) {
        let slot = &self.page().reached[record as usize % SLOTS];
        (slot, self.on_device + (slot.as_ptr() as Address - self.map.as_ptr() as Address))
    }

    fn is_reached(&self, record: u64) -> bool {
        self.slot(record).0.load(SeqCst) >= record
    }

    fn wait_for(&self, record: u64, context: &Context) -> Result {
        while !self.is_reached(record) {
            context.check()?;
            thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }

    pub fn record(&self, queue: &Queue) -> Result {
        let record = self.page().records.fetch_add(1, SeqCst) + 1;
        let (slot, on_device) = self.slot(record);
        self.wait_for(record.saturating_sub(SLOTS as u64), &queue.context)
            .and_then(|()| own_kernels::value(queue, on_device, 8, record, WRITE))
            // Others may be waiting already.
            .inspect_err(|_| slot.store(record, SeqCst))
    }

    pub fn make_wait(&self, queue: &Queue) -> Result {
        let record = self.page().records.load(SeqCst);
        own_kernels::value(queue, self.slot(record).1, 8, record, AT_LEAST)
    }

    pub fn query(&self) -> Result {
        Error::NOT_READY.when(!self.is_reached(self.page().records.load(SeqCst)))
    }

    pub fn synchronize(&self, context: &Context) -> Result {
        self.wait_for(self.page().records.load(SeqCst), context)
    }
}
