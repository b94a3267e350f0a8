//! Events.

use std::sync::Arc;

use cuda_abi::{Error, Out, Result, exports};
use parking_lot::Mutex;

use crate::context::Context;
use crate::graph::Tail;
use crate::handle::{Handle, object};
use crate::operation::Operation;
use crate::stream::{Queue, Stream};
use crate::{driver, hip, unsupported};

const CU_EVENT_INTERPROCESS: u32 = 4;
const CU_EVENT_RECORD_EXTERNAL: u32 = 1;
const CU_EVENT_WAIT_EXTERNAL: u32 = 1;

pub struct Event {
    pub handle: Handle<Event>,
    context: Arc<Context>,
    hip: hip::Owned,
    /// If it was last recorded during a capture, what it stands for in that graph.
    captured: Mutex<Option<Tail>>,
}

object!(Event, INVALID_HANDLE);

impl Event {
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
        hip::call!(hipEventRecord(self.hip.raw, queue.raw()))
    }

    pub fn make_wait(&self, queue: &Queue) -> Result {
        hip::call!(hipStreamWaitEvent(queue.raw(), self.hip.raw, 0))
    }
}

/// Destroys a context's events.
pub fn forget(context: &Context) {
    Handle::<Event>::remove_all(|event| event.context.handle == context.handle);
}

exports!(
    /// The flags below `CU_EVENT_INTERPROCESS` are HIP's too.
    fn cuEventCreate(event: Out<Handle<Event>>, flags: u32) -> Result {
        let context = Context::current()?;
        Error::INVALID_VALUE.when(flags >= 2 * CU_EVENT_INTERPROCESS)?;
        if flags & CU_EVENT_INTERPROCESS != 0 {
            return Err(unsupported("an event shared between processes"));
        }
        event.create(|| {
            let hip = hip::Owned::new(
                hip::call!(hipEventCreateWithFlags(_, flags))?,
                hip::hipEventDestroy,
            );
            Ok(Handle::register(|handle| Event {
                handle,
                context,
                hip,
                captured: Mutex::default(),
            }))
        })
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
            (0, None, Some(tail)) => hip::call!(hipEventQuery(event.hip.raw)).map_err(|_| {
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
        hip::call!(hipEventQuery(event.hip.raw))?;
        event.context.check()
    }

    fn cuEventSynchronize(event: Handle<Event>) -> Result {
        let event = Event::executed(event)?;
        hip::call!(hipEventSynchronize(event.hip.raw))?;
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
