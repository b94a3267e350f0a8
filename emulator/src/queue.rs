//! AQL queues. Each has a thread that takes packets from the ring in order.

use std::ffi::c_void;
use std::io;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::fault::{Fault, Kind};
use crate::isa::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::launch::{self, Dispatch, DispatchPacket};
use crate::memory::{self, Mapping, Owner};
use crate::settings::Settings;
use crate::signal::{self, Condition, Signal};

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_VALUE_FORMAT: u8 = 2;
const PACKET_BYTES: usize = 64;
const COOPERATIVE: u32 = 2;

pub type ErrorCallback = extern "C" fn(status: u32, queue: *const Queue, data: *mut c_void);

/// Starts as AMD's `amd_queue_t`, which HIP and device code read.
#[repr(C, align(64))]
pub struct Queue {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: &'static Signal,
    slots: u32,
    id: u64,
    capabilities: [u32; 4],
    pub write_index: AtomicU64,
    apertures: [u32; 2],
    limits: [u32; 14],
    pub read_index: AtomicU64,
    scratch: [u64; 15],
    device: usize,
    on_error: Option<(ErrorCallback, usize)>,
    closed: AtomicBool,
}

const _: () = assert!(offset_of!(Queue, apertures) == 64 && offset_of!(Queue, read_index) == 128);

#[derive(Clone, Copy)]
#[repr(C)]
struct BarrierValue {
    signal: Option<&'static Signal>,
    operand: i64,
    mask: i64,
    relation: u32,
}

/// What lies between a packet's first word and its completion signal.
#[repr(C)]
union BarrierBody {
    and: [Option<&'static Signal>; 5],
    value: BarrierValue,
    bytes: [u8; 48],
}

#[repr(C)]
struct Packet {
    header: AtomicU16,
    format: u8,
    barrier: BarrierBody,
    completion: Option<&'static Signal>,
}

impl Queue {
    pub fn create(
        settings: &'static Settings,
        device: usize,
        slots: u32,
        kind: u32,
        on_error: Option<(ErrorCallback, usize)>,
    ) -> io::Result<Arc<Queue>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut ring = Mapping::zeroed(slots as usize * PACKET_BYTES)?;
        ring.bytes_mut().chunks_mut(PACKET_BYTES).for_each(|packet| packet[0] = INVALID);
        let queue = Arc::new(Queue {
            kind,
            features: 1,
            ring: memory::register(ring, Owner::Host),
            doorbell: Signal::create(-1),
            slots,
            id: NEXT_ID.fetch_add(1, SeqCst),
            capabilities: [0; 4],
            write_index: AtomicU64::new(0),
            apertures: [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32),
            limits: [0; 14],
            read_index: AtomicU64::new(0),
            scratch: [0; 15],
            device,
            on_error,
            closed: AtomicBool::new(false),
        });
        memory::lend(queue.address(), offset_of!(Queue, device), Owner::Host);
        let served = queue.clone();
        std::thread::Builder::new()
            .name("gpu queue".into())
            .spawn(move || served.serve(settings))?;
        Ok(queue)
    }

    /// Lets its thread end.
    pub fn close(&self) {
        self.closed.store(true, SeqCst);
        self.doorbell.notify();
    }

    fn address(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }

    fn serve(&self, settings: &'static Settings) {
        for index in 0.. {
            let slot = self.ring + index % u64::from(self.slots) * PACKET_BYTES as u64;
            // SAFETY: the slot is in the ring, which lives as long as the queue.
            let header = unsafe { AtomicU16::from_ptr(slot as *mut u16) };
            let closed = || self.closed.load(SeqCst);
            self.doorbell.wait(Duration::MAX, |_| header.load(SeqCst) as u8 != INVALID || closed());
            if closed() {
                return;
            }
            // SAFETY: a valid header hands the slot over, until the read index passes it.
            let packet = unsafe { &*(slot as *const Packet) };
            let mut started = signal::now();
            match self.process(packet, index, settings) {
                Ok(()) if header.load(SeqCst) as u8 != KERNEL_DISPATCH => started = signal::now(),
                Ok(()) => {}
                Err(fault) => self.fail(&fault),
            }
            let completion = packet.completion;
            header.store(INVALID.into(), SeqCst);
            self.read_index.store(index + 1, SeqCst);
            if let Some(signal) = completion {
                signal.complete(started);
            }
        }
    }

    fn process(
        &self,
        packet: &Packet,
        index: u64,
        settings: &'static Settings,
    ) -> Result<(), Box<Fault>> {
        match packet.header.load(SeqCst) as u8 {
            KERNEL_DISPATCH => launch::run(&Dispatch {
                // SAFETY: the header says which kind of packet the 64 bytes are.
                packet: unsafe { &*std::ptr::from_ref(packet).cast::<DispatchPacket>() },
                queue: self.address(),
                id: index,
                cooperative: self.kind == COOPERATIVE,
                settings,
            })?,
            BARRIER_AND => {
                // SAFETY: as above.
                for signal in unsafe { packet.barrier.and }.into_iter().flatten() {
                    signal.wait(Duration::MAX, |value| value == 0);
                }
            }
            VENDOR if packet.format == BARRIER_VALUE_FORMAT => {
                // SAFETY: as above.
                let BarrierValue { signal, operand, mask, relation } =
                    unsafe { packet.barrier.value };
                let holds = |value| Condition { relation, operand }.holds(value & mask);
                // A program may write this signal as plain memory, which wakes nobody.
                let poll = Duration::from_millis(20);
                while signal.is_some_and(|signal| !holds(signal.wait(poll, holds))) {}
            }
            kind => {
                let message = format!("unsupported packet: type {kind}, format {}", packet.format);
                return Err(Fault::new(Kind::Instruction, message));
            }
        }
        Ok(())
    }

    fn fail(&self, fault: &Fault) {
        const APERTURE_VIOLATION: u32 = 41;
        const ILLEGAL_INSTRUCTION: u32 = 42;
        const EXCEPTION: u32 = 0x1016;
        if fault.report(self.device) {
            return;
        }
        let status = match fault.kind {
            Kind::Address | Kind::Misaligned => APERTURE_VIOLATION,
            Kind::Instruction => ILLEGAL_INSTRUCTION,
            Kind::Trap | Kind::Hang | Kind::Rule => EXCEPTION,
        };
        if let Some((callback, data)) = self.on_error {
            callback(status, self, data as *mut c_void);
        }
        // Going on would pass the launch off as a success.
        std::process::abort();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        memory::release(self.address());
        memory::release(self.ring);
        self.doorbell.destroy();
    }
}
