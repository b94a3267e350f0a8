//! Events.

mod shared;

use std::sync::Arc;

use cuda_abi::types::CUipcEventHandle;
use cuda_abi::{Error, Out, Result, exports};
use parking_lot::Mutex;

use self::shared::Shared;
use crate::context::Context;
use crate::graph::Tail;
use crate::handle::{Handle, object};
use crate::operation::Operation;
use crate::stream::{Queue, Stream};
use crate::{driver, hip};

const CU_EVENT_DISABLE_TIMING: u32 = 2;
const CU_EVENT_INTERPROCESS: u32 = 4;
const CU_EVENT_RECORD_EXTERNAL: u32 = 1;
const CU_EVENT_WAIT_EXTERNAL: u32 = 1;

pub struct Event {
    pub handle: Handle<Event>,
    context: Arc<Context>,
    hip: hip::Owned,
    /// Takes the place of HIP's event, for one that other processes may have.
    shared: Option<Shared>,
    /// If it was last recorded during a capture, what it stands for in that graph.
    captured: Mutex<Option<Tail>>,
}

object!(Event, INVALID_HANDLE);

impl Event {
    /// `flags` are those below `CU_EVENT_INTERPROCESS`, which are HIP's too.
    fn create(context: Arc<Context>, flags: u32, shared: Option<Shared>) -> Result<Handle<Self>> {
        let hip =
            hip::Owned::new(hip::call!(hipEventCreateWithFlags(_, flags))?, hip::hipEventDestroy);
        Ok(Handle::register(|handle| Event {
            handle,
            context,
            hip,
            shared,
            captured: Mutex::default(),
        }))
    }

    /// An event that stands for real work, and not for nodes of a graph.
    fn executed(handle: Handle<Self>) -> Result<Arc<Self>> {
        driver::get()?;
        let event = handle.get()?;
        event.context.enter()?;
        if let Some(tail) = &*event.captured.lock() {
            tail.invalidate();
            return Err(Error::CAPTURED_EVENT);
        }
        Ok(event)
    }

    pub fn record(&self, queue: &Queue) -> Result {
        *self.captured.lock() = None;
        match &self.shared {
            Some(shared) => shared.record(queue),
            None => hip::call!(hipEventRecord(self.hip.raw, queue.raw())),
        }
    }

    pub fn make_wait(&self, queue: &Queue) -> Result {
        match &self.shared {
            Some(shared) => shared.make_wait(queue),
            None => hip::call!(hipStreamWaitEvent(queue.raw(), self.hip.raw, 0)),
        }
    }

    fn query(&self) -> Result {
        self.shared.as_ref().map_or_else(|| hip::call!(hipEventQuery(self.hip.raw)), Shared::query)
    }
}

/// Destroys a context's events.
pub fn forget(context: &Context) {
    Handle::<Event>::remove_all(|event| event.context.handle == context.handle);
}

exports!(
    fn cuEventCreate(event: Out<Handle<Event>>, flags: u32) -> Result {
        let (context, is_shared) = (Context::current()?, flags & CU_EVENT_INTERPROCESS != 0);
        Error::INVALID_VALUE.when(flags >= 2 * CU_EVENT_INTERPROCESS)?;
        Error::INVALID_VALUE.when(is_shared && flags & CU_EVENT_DISABLE_TIMING == 0)?;
        event.create(|| {
            let shared = is_shared.then(Shared::new).transpose()?;
            Event::create(context, flags & !CU_EVENT_INTERPROCESS, shared)
        })
    }

    fn cuIpcGetEventHandle(out: Out<CUipcEventHandle>, event: Handle<Event>) -> Result {
        driver::get()?;
        out.set(event.get()?.shared.as_ref().ok_or(Error::INVALID_HANDLE)?.handle())
    }

    fn cuIpcOpenEventHandle(event: Out<Handle<Event>>, handle: CUipcEventHandle) -> Result {
        let context = Context::current()?;
        event
            .create(|| Event::create(context, CU_EVENT_DISABLE_TIMING, Some(Shared::open(handle)?)))
    }

    #[also(cuEventDestroy)]
    fn cuEventDestroy_v2(event: Handle<Event>) -> Result {
        driver::get()?;
        event.remove().map(drop)
    }

    #[per_thread(cuEventRecordWithFlags_ptsz)]
    fn cuEventRecordWithFlags(event: Handle<Event>, stream: Handle<Stream>, flags: u32) -> Result {
        let (queue, event) = (Queue::of(stream)?, event.get()?);
        Error::INVALID_HANDLE.when(event.context.handle != queue.context.handle)?;
        match (flags, queue.tail()?) {
            (0, None) => event.record(&queue),
            (0, tail) => {
                *event.captured.lock() = tail;
                Ok(())
            }
            (CU_EVENT_RECORD_EXTERNAL, Some(_)) => queue.capture(Operation::Record(event)),
            (CU_EVENT_RECORD_EXTERNAL, None) => Err(Error::ILLEGAL_STATE),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    #[per_thread(cuEventRecord_ptsz)]
    fn cuEventRecord(event: Handle<Event>, stream: Handle<Stream>) -> Result {
        cuEventRecordWithFlags(event, stream, 0)
    }

    #[per_thread(cuStreamWaitEvent_ptsz)]
    fn cuStreamWaitEvent(stream: Handle<Stream>, event: Handle<Event>, flags: u32) -> Result {
        let (queue, event) = (Queue::of(stream)?, event.get()?);
        let captured = event.captured.lock().clone();
        match (flags, captured, queue.tail()?) {
            (0, Some(recorded), _) => queue.join(&recorded),
            (0, None, None) => event.make_wait(&queue),
            // Work from outside a graph cannot hold it up, but work that is done holds up nothing.
            (0, None, Some(tail)) => event.query().map_err(|_| {
                tail.invalidate();
                Error::STREAM_CAPTURE_ISOLATION
            }),
            (CU_EVENT_WAIT_EXTERNAL, _, Some(_)) => queue.capture(Operation::Wait(event)),
            (CU_EVENT_WAIT_EXTERNAL, _, None) => Err(Error::ILLEGAL_STATE),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    fn cuEventQuery(event: Handle<Event>) -> Result {
        let event = Event::executed(event)?;
        event.query()?;
        event.context.check()
    }

    fn cuEventSynchronize(event: Handle<Event>) -> Result {
        let event = Event::executed(event)?;
        match &event.shared {
            Some(shared) => shared.synchronize(&event.context)?,
            None => hip::call!(hipEventSynchronize(event.hip.raw))?,
        }
        event.context.check()
    }

    #[also(cuEventElapsedTime)]
    fn cuEventElapsedTime_v2(
        milliseconds: Out<f32>,
        start: Handle<Event>,
        end: Handle<Event>,
    ) -> Result {
        let (start, end) = (Event::executed(start)?, Event::executed(end)?);
        milliseconds.set(hip::call!(hipEventElapsedTime(_, start.hip.raw, end.hip.raw))?)
    }
);
