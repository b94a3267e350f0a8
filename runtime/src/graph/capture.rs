//! Stream capture: what is submitted becomes nodes of a graph, and does not run.
//!
//! CUDA's capture modes also forbid calls such as `cuMemAlloc` on other streams or threads. Those
//! cannot disturb a capture of ours, so they are allowed in every mode.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use cuda_abi::{Address, Error, In, Out, Result, exports};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::edges::{CUgraphEdgeData, check_lossless};
use super::{Edge, Graph, Node};
use crate::handle::{Handle, unique};
use crate::operation::Operation;
use crate::stream::{Queue, Stream};

const CU_STREAM_CAPTURE_MODE_GLOBAL: u32 = 0;
const CU_STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
const CU_STREAM_CAPTURE_STATUS_NONE: u32 = 0;
const CU_STREAM_CAPTURE_STATUS_ACTIVE: u32 = 1;
const CU_STREAM_CAPTURE_STATUS_INVALIDATED: u32 = 2;
const CU_STREAM_SET_CAPTURE_DEPENDENCIES: u32 = 1;

struct Capture {
    id: usize,
    graph: Arc<Graph>,
    /// False if the program gave the graph.
    owns_graph: bool,
    origin: Handle<Stream>,
    /// The thread that must end it, unless any may.
    thread: Option<ThreadId>,
    invalid: AtomicBool,
    /// Emptied when it ends.
    streams: Mutex<Vec<Arc<Stream>>>,
}

/// A point in a capture: the edges that the next node will have.
#[derive(Clone)]
pub struct Tail {
    capture: Arc<Capture>,
    edges: Vec<Edge>,
    /// The edges as the two arrays that the program was last given.
    shown: (Vec<Handle<Node>>, Vec<CUgraphEdgeData>),
}

impl Tail {
    pub fn invalidate(&self) {
        self.capture.invalid.store(true, Relaxed);
    }

    fn extend(&mut self, edges: &[Edge]) {
        for edge in edges {
            if self.edges.iter().all(|old| old.from != edge.from) {
                self.edges.push(*edge);
            }
        }
    }
}

impl Capture {
    /// Takes all of its streams out of it, and returns where each stood.
    fn end(&self) -> Vec<Edge> {
        let streams = std::mem::take(&mut *self.streams.lock());
        let leave = |stream: Arc<Stream>| {
            stream.context.captures.edit(|all| all.retain(|other| other.handle != stream.handle));
            stream.capture.lock().take()
        };
        streams.into_iter().filter_map(leave).flat_map(|tail| tail.edges).collect()
    }

    fn discard(&self) {
        self.end();
        if self.owns_graph {
            self.graph.destroy();
        }
    }

    fn admit(self: &Arc<Self>, stream: &Arc<Stream>, edges: Vec<Edge>) {
        self.streams.lock().push(stream.clone());
        stream.context.captures.edit(|all| all.push(stream.clone()));
        *stream.capture.lock() =
            Some(Tail { capture: self.clone(), edges, shown: Default::default() });
    }
}

/// The streams of one context that are being captured.
#[derive(Default)]
pub struct Captures {
    streams: Mutex<Vec<Arc<Stream>>>,
    /// Their number, so that a launch need take no lock.
    count: AtomicUsize,
}

impl Captures {
    fn edit(&self, change: impl FnOnce(&mut Vec<Arc<Stream>>)) {
        let mut streams = self.streams.lock();
        change(&mut streams);
        self.count.store(streams.len(), Relaxed);
    }

    fn tails(&self, wanted: fn(&Stream) -> bool) -> Vec<Tail> {
        let streams = self.streams.lock().clone();
        streams
            .iter()
            .filter(|stream| wanted(stream))
            .filter_map(|s| s.capture.lock().clone())
            .collect()
    }

    fn forbid(&self, affected: fn(&Stream) -> bool, error: Error) -> Result {
        let tails = self.tails(affected);
        tails.iter().for_each(Tail::invalidate);
        error.when(!tails.is_empty())
    }

    /// Waiting for the whole context would wait for work that will never run.
    pub fn forbid_waiting(&self) -> Result {
        self.forbid(|_| true, Error::STREAM_CAPTURE_UNSUPPORTED)
    }

    pub fn abandon(&self) {
        self.tails(|_| true).iter().for_each(|tail| tail.capture.discard());
    }

    /// Nobody is left to end a capture that began on this stream.
    pub fn stream_destroyed(stream: &Stream) {
        let tail = stream.capture.lock().clone();
        if let Some(tail) = tail.filter(|tail| tail.capture.origin == stream.handle) {
            tail.capture.discard();
        }
    }
}

impl Queue {
    /// Fails for the legacy stream while a stream that it would wait for is being captured.
    #[inline]
    pub fn is_capturing(&self) -> Result<bool> {
        let captures = &self.context.captures;
        match &self.stream {
            _ if captures.count.load(Relaxed) == 0 => Ok(false),
            Some(stream) => Ok(stream.capture.lock().is_some()),
            None => {
                captures.forbid(Stream::is_blocking, Error::STREAM_CAPTURE_IMPLICIT).map(|()| false)
            }
        }
    }

    /// Where it stands, if it is being captured.
    pub fn tail(&self) -> Result<Option<Tail>> {
        if self.is_capturing()? { self.with_tail(|tail| Ok(Some(tail.clone()))) } else { Ok(None) }
    }

    /// For what cannot be captured.
    pub fn forbid_capture(&self) -> Result {
        let Some(tail) = self.tail()? else { return Ok(()) };
        tail.invalidate();
        Err(Error::STREAM_CAPTURE_UNSUPPORTED)
    }

    fn with_tail<T>(&self, action: impl FnOnce(&mut Tail) -> Result<T>) -> Result<T> {
        let mut tail = self.stream.as_ref().ok_or(Error::ILLEGAL_STATE)?.capture.lock();
        let tail = tail.as_mut().ok_or(Error::ILLEGAL_STATE)?;
        Error::STREAM_CAPTURE_INVALIDATED.when(tail.capture.invalid.load(Relaxed))?;
        action(tail)
    }

    pub fn capture(&self, operation: Operation) -> Result {
        self.with_tail(|tail| {
            tail.edges = vec![Edge::plain(tail.capture.graph.add(operation, tail.edges.clone())?)];
            Ok(())
        })
    }

    /// Waits for a captured event, which draws this stream into that capture.
    pub fn join(&self, recorded: &Tail) -> Result {
        Error::CAPTURED_EVENT.when(recorded.capture.streams.lock().is_empty())?;
        let refuse = |error| {
            recorded.invalidate();
            Err(error)
        };
        match (&self.stream, self.tail()?) {
            (None, _) => refuse(Error::STREAM_CAPTURE_IMPLICIT),
            (Some(stream), None) => {
                recorded.capture.admit(stream, recorded.edges.clone());
                Ok(())
            }
            (_, Some(own)) if own.capture.id != recorded.capture.id => {
                own.invalidate();
                refuse(Error::STREAM_CAPTURE_MERGE)
            }
            _ => self.with_tail(|tail| {
                tail.extend(&recorded.edges);
                Ok(())
            }),
        }
    }
}

fn begin(stream: Handle<Stream>, mode: u32, given: Option<Arc<Graph>>, edges: Vec<Edge>) -> Result {
    let stream = Queue::of(stream)?.stream.ok_or(Error::STREAM_CAPTURE_UNSUPPORTED)?;
    Error::INVALID_VALUE.when(mode > CU_STREAM_CAPTURE_MODE_RELAXED)?;
    Error::ILLEGAL_STATE.when(stream.capture.lock().is_some())?;
    let capture = Capture {
        id: unique(),
        owns_graph: given.is_none(),
        graph: given.map_or_else(Graph::create, Ok)?,
        origin: stream.handle,
        thread: (mode != CU_STREAM_CAPTURE_MODE_RELAXED).then(|| thread::current().id()),
        invalid: false.into(),
        streams: Mutex::default(),
    };
    Arc::new(capture).admit(&stream, edges);
    Ok(())
}

/// The sources of `edges`, and all that those depend on.
fn ancestors(mut edges: Vec<Edge>) -> FxHashSet<Address> {
    let mut seen = FxHashSet::default();
    while let Some(Edge { from, .. }) = edges.pop() {
        if seen.insert(from.0) {
            edges.extend(from.get().iter().flat_map(|node| node.edges()));
        }
    }
    seen
}

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

exports!(
    #[per_thread(cuStreamBeginCapture_v2_ptsz)]
    fn cuStreamBeginCapture_v2(stream: Handle<Stream>, mode: u32) -> Result {
        begin(stream, mode, None, Vec::new())
    }

    #[per_thread(cuStreamBeginCapture_ptsz)]
    fn cuStreamBeginCapture(stream: Handle<Stream>) -> Result {
        begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, None, Vec::new())
    }

    #[per_thread(cuStreamBeginCaptureToGraph_ptsz)]
    fn cuStreamBeginCaptureToGraph(
        stream: Handle<Stream>,
        graph: Handle<Graph>,
        nodes: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
        mode: u32,
    ) -> Result {
        let (graph, edges) = (graph.get()?, Edge::list(nodes, data, count)?);
        graph.check_edges(&edges, None)?;
        begin(stream, mode, Some(graph), edges)
    }

    #[per_thread(cuStreamEndCapture_ptsz)]
    fn cuStreamEndCapture(stream: Handle<Stream>, graph: Out<Handle<Graph>>) -> Result {
        let stream = Queue::of(stream)?.stream.ok_or(Error::ILLEGAL_STATE)?;
        let Tail { capture, edges, .. } =
            stream.capture.lock().clone().ok_or(Error::ILLEGAL_STATE)?;
        graph.offer(Handle::NULL);
        Error::STREAM_CAPTURE_UNMATCHED.when(capture.origin != stream.handle)?;
        Error::STREAM_CAPTURE_WRONG_THREAD
            .when(capture.thread.is_some_and(|id| id != thread::current().id()))?;
        let joined = ancestors(edges);
        let unjoined = capture.end().iter().any(|edge| !joined.contains(&edge.from.0));
        Error::STREAM_CAPTURE_INVALIDATED
            .when(capture.invalid.load(Relaxed))
            .and(Error::STREAM_CAPTURE_UNJOINED.when(unjoined))
            .inspect_err(|_| capture.discard())?;
        if graph.set(capture.graph.handle).is_err() {
            // The program has no way to destroy it.
            capture.discard();
        }
        Ok(())
    }

    #[per_thread(cuStreamGetCaptureInfo_v3_ptsz)]
    fn cuStreamGetCaptureInfo_v3(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<usize>,
        graph: Out<Handle<Graph>>,
        nodes: Out<Address>,
        data: Out<Address>,
        count: Out<usize>,
    ) -> Result {
        let queue = Queue::of(stream)?;
        let blocked =
            queue.stream.is_none() && !queue.context.captures.tails(Stream::is_blocking).is_empty();
        Error::STREAM_CAPTURE_IMPLICIT.when(blocked)?;
        let answered = queue.with_tail(|tail| {
            check_lossless(&tail.edges, !nodes.is_null(), !data.is_null())?;
            id.offer(tail.capture.id);
            graph.offer(tail.capture.graph.handle);
            if !nodes.is_null() {
                tail.shown = tail.edges.iter().map(|edge| (edge.from, edge.data)).unzip();
                nodes.offer(tail.shown.0.as_ptr() as Address);
                data.offer(tail.shown.1.as_ptr() as Address);
            }
            count.offer(tail.edges.len());
            Ok(())
        });
        status.set(match answered {
            Ok(()) => CU_STREAM_CAPTURE_STATUS_ACTIVE,
            Err(Error::STREAM_CAPTURE_INVALIDATED) => CU_STREAM_CAPTURE_STATUS_INVALIDATED,
            Err(Error::ILLEGAL_STATE) => CU_STREAM_CAPTURE_STATUS_NONE,
            Err(other) => return Err(other),
        })
    }

    #[per_thread(cuStreamGetCaptureInfo_v2_ptsz)]
    fn cuStreamGetCaptureInfo_v2(
        stream: Handle<Stream>,
        status: Out<u32>,
        id: Out<usize>,
        graph: Out<Handle<Graph>>,
        nodes: Out<Address>,
        count: Out<usize>,
    ) -> Result {
        cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, Out::NULL, count)
    }

    #[per_thread(cuStreamGetCaptureInfo_ptsz)]
    fn cuStreamGetCaptureInfo(stream: Handle<Stream>, status: Out<u32>, id: Out<usize>) -> Result {
        cuStreamGetCaptureInfo_v2(stream, status, id, Out::NULL, Out::NULL, Out::NULL)
    }

    #[per_thread(cuStreamIsCapturing_ptsz)]
    fn cuStreamIsCapturing(stream: Handle<Stream>, status: Out<u32>) -> Result {
        cuStreamGetCaptureInfo(stream, status, Out::NULL)
    }

    #[per_thread(cuStreamUpdateCaptureDependencies_ptsz)]
    fn cuStreamUpdateCaptureDependencies(
        stream: Handle<Stream>,
        nodes: In<Handle<Node>>,
        count: usize,
        flags: u32,
    ) -> Result {
        cuStreamUpdateCaptureDependencies_v2(stream, nodes, In::NULL, count, flags)
    }

    #[per_thread(cuStreamUpdateCaptureDependencies_v2_ptsz)]
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: Handle<Stream>,
        nodes: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
        flags: u32,
    ) -> Result {
        Error::INVALID_VALUE.when(flags > CU_STREAM_SET_CAPTURE_DEPENDENCIES)?;
        let edges = Edge::list(nodes, data, count)?;
        Queue::of(stream)?.with_tail(|tail| {
            tail.capture.graph.check_edges(&edges, None)?;
            if flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES {
                tail.edges.clear();
            }
            tail.extend(&edges);
            Ok(())
        })
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        Error::INVALID_VALUE.when(mode.get()? > CU_STREAM_CAPTURE_MODE_RELAXED)?;
        mode.set(MODE.replace(mode.get()?))
    }
);
