//! Making nodes, and reading and changing their operations. Each kind has four entry points: add,
//! get, set, and set in an instantiated graph.
#![allow(non_snake_case)]

use std::mem::discriminant;

use cuda_abi::types::{
    CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY, CUDA_KERNEL_NODE_PARAMS_v1, CUDA_MEMCPY3D,
};
use cuda_abi::{Address, Error, In, Out, Result, exports};

use super::plan::Executable;
use super::{Graph, Node};
use crate::context::Context;
use crate::event::Event;
use crate::handle::Handle;
use crate::launch::StoredLaunch;
use crate::memory::{
    self, Allocation, CUDA_MEMSET_NODE_PARAMS, CUmemPoolProps, Fill, Kind, Transfer,
};
use crate::module::Function;
use crate::operation::Operation;
use crate::stream::HostCall;
use crate::unsupported;

const CU_GRAPH_NODE_TYPE_MEMSET: u32 = 2;
const CU_GRAPH_NODE_TYPE_HOST: u32 = 3;
const CU_GRAPH_NODE_TYPE_GRAPH: u32 = 4;
const CU_GRAPH_NODE_TYPE_EMPTY: u32 = 5;
const CU_GRAPH_NODE_TYPE_WAIT_EVENT: u32 = 6;
const CU_GRAPH_NODE_TYPE_EVENT_RECORD: u32 = 7;
const CU_GRAPH_NODE_TYPE_MEM_ALLOC: u32 = 10;
const CU_GRAPH_NODE_TYPE_MEM_FREE: u32 = 11;
const CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: u32 = 12;

type New = Out<Handle<Node>>;
type After = In<Handle<Node>>;

/// `CUDA_KERNEL_NODE_PARAMS_v2`: the first version, and a kernel to use if its function is null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelRequest {
    first: CUDA_KERNEL_NODE_PARAMS_v1,
    kernel: Address,
    context: Handle<Context>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CUDA_MEM_ALLOC_NODE_PARAMS {
    poolProps: CUmemPoolProps,
    accessDescs: Address,
    accessDescCount: usize,
    bytesize: usize,
    dptr: Address,
}

/// The number and the name of the type of node that holds `operation`.
pub fn kind(operation: &Operation) -> (u32, &'static str) {
    match operation {
        Operation::Kernel(_) => (CU_GRAPH_NODE_TYPE_KERNEL, "KERNEL"),
        Operation::Copy(_) => (CU_GRAPH_NODE_TYPE_MEMCPY, "MEMCPY"),
        Operation::Fill(_) => (CU_GRAPH_NODE_TYPE_MEMSET, "MEMSET"),
        Operation::Host(_) => (CU_GRAPH_NODE_TYPE_HOST, "HOST"),
        Operation::Graph(_) | Operation::Plan(_) => (CU_GRAPH_NODE_TYPE_GRAPH, "GRAPH"),
        Operation::Empty => (CU_GRAPH_NODE_TYPE_EMPTY, "EMPTY"),
        Operation::Wait(_) => (CU_GRAPH_NODE_TYPE_WAIT_EVENT, "WAIT_EVENT"),
        Operation::Record(_) => (CU_GRAPH_NODE_TYPE_EVENT_RECORD, "EVENT_RECORD"),
        Operation::Allocate(_) => (CU_GRAPH_NODE_TYPE_MEM_ALLOC, "MEM_ALLOC"),
        Operation::Free(_) => (CU_GRAPH_NODE_TYPE_MEM_FREE, "MEM_FREE"),
        Operation::Value(_) => (CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, "BATCH_MEM_OP"),
    }
}

fn add(
    node: New,
    graph: Handle<Graph>,
    after: After,
    count: usize,
    operation: impl FnOnce() -> Result<Operation>,
) -> Result {
    let (graph, after) = (graph.get()?, after.slice(count)?);
    graph.check_owns(after)?;
    node.create(|| graph.add(operation()?, after.to_vec(), Handle::NULL))
}

fn set(node: Handle<Node>, operation: Operation) -> Result {
    let node = node.get()?;
    let mut current = node.operation.lock();
    Error::INVALID_VALUE.when(discriminant(&*current) != discriminant(&operation))?;
    *current = operation;
    Ok(())
}

/// Writes a part of a node's operation, if that is of the right kind.
macro_rules! get {
    ($node:expr, $out:expr, $kind:ident($inner:ident) => $value:expr) => {
        match $node.get()?.operation() {
            Operation::$kind($inner) => $out.set($value),
            _ => Err(Error::INVALID_VALUE),
        }
    };
}

/// A launch that stays cooperative if the node that it is for, if any, is.
fn kernel(request: CUDA_KERNEL_NODE_PARAMS_v1, node: Handle<Node>) -> Result<Operation> {
    let cooperative = matches!(node.get().map(|n| n.operation()), Ok(Operation::Kernel(old)) if old.is_cooperative());
    StoredLaunch::new(Function::named(request.func)?.context(), &request, cooperative)
        .map(Operation::Kernel)
}

fn kernel_v2(request: In<KernelRequest>, node: Handle<Node>) -> Result<Operation> {
    let KernelRequest { mut first, kernel: handle, context } = request.get()?;
    if first.func == 0 {
        first.func = Function::in_context(handle, &Context::named_or_current(context)?)?.handle.0;
    }
    kernel(first, node)
}

fn copy(request: In<CUDA_MEMCPY3D>) -> Result<Operation> {
    Transfer::new(request.get()?).map(Operation::Copy)
}

fn fill(request: In<CUDA_MEMSET_NODE_PARAMS>) -> Result<Operation> {
    Fill::new(request.get()?).map(Operation::Fill)
}

fn allocate(request: Out<CUDA_MEM_ALLOC_NODE_PARAMS>) -> Result<Operation> {
    let (given, context) = (request.get()?, Context::current()?);
    if given.poolProps.device()?.ordinal != context.device.ordinal {
        return Err(unsupported("a node that allocates on another device than the current one"));
    }
    let allocation = Allocation::new(&context, Kind::Graph, given.bytesize)?;
    request.set(CUDA_MEM_ALLOC_NODE_PARAMS { dptr: allocation.base, ..given })?;
    Ok(Operation::Allocate(allocation))
}

fn free(address: Address) -> Result<Operation> {
    memory::starting_at(address, |kind| kind == Kind::Graph).map(Operation::Free)
}

/// Reads `CUgraphNodeParams`: a type, padding, and then what the type's own functions take.
fn any(request: Out<u32>, node: Handle<Node>) -> Result<Operation> {
    // SAFETY: this is the same structure, which the caller gave.
    let body: In<u8> = unsafe { In::from_address(request.at(4).address()) };
    match request.get()? {
        CU_GRAPH_NODE_TYPE_KERNEL => kernel_v2(body.cast(), node),
        // Flags and a context come before the copy.
        CU_GRAPH_NODE_TYPE_MEMCPY => copy(body.at(16).cast()),
        CU_GRAPH_NODE_TYPE_MEMSET => fill(body.cast()),
        CU_GRAPH_NODE_TYPE_HOST => body.cast::<HostCall>().get()?.checked(),
        CU_GRAPH_NODE_TYPE_GRAPH => {
            body.cast::<Handle<Graph>>().get()?.get()?.duplicate().map(Operation::Graph)
        }
        CU_GRAPH_NODE_TYPE_EMPTY => Ok(Operation::Empty),
        CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
            body.cast::<Handle<Event>>().get()?.get().map(Operation::Wait)
        }
        CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
            body.cast::<Handle<Event>>().get()?.get().map(Operation::Record)
        }
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => allocate(request.at(4).cast()),
        CU_GRAPH_NODE_TYPE_MEM_FREE => free(body.cast().get()?),
        other => Err(unsupported(&format!("a graph node of type {other}"))),
    }
}

exports!(
    fn cuGraphNodeGetType(node: Handle<Node>, out: Out<u32>) -> Result {
        out.set(kind(&node.get()?.operation()).0)
    }

    fn cuGraphAddNode_v2(
        node: New,
        graph: Handle<Graph>,
        after: After,
        _data: Address,
        count: usize,
        request: Out<u32>,
    ) -> Result {
        cuGraphAddNode(node, graph, after, count, request)
    }

    fn cuGraphAddNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: Out<u32>,
    ) -> Result {
        add(node, graph, after, count, || any(request, Handle::NULL))
    }

    fn cuGraphNodeSetParams(node: Handle<Node>, request: Out<u32>) -> Result {
        set(node, any(request, node)?)
    }

    fn cuGraphExecNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: Out<u32>,
    ) -> Result {
        executable.get()?.set(node, any(request, node)?)
    }

    fn cuGraphAddKernelNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: In<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Result {
        add(node, graph, after, count, || kernel(request.get()?, Handle::NULL))
    }

    fn cuGraphKernelNodeGetParams(
        node: Handle<Node>,
        request: Out<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Result {
        get!(node, request, Kernel(launch) => launch.request())
    }

    fn cuGraphKernelNodeSetParams(
        node: Handle<Node>,
        request: In<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Result {
        set(node, kernel(request.get()?, node)?)
    }

    fn cuGraphExecKernelNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: In<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Result {
        executable.get()?.set(node, kernel(request.get()?, node)?)
    }

    fn cuGraphAddKernelNode_v2(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: In<KernelRequest>,
    ) -> Result {
        add(node, graph, after, count, || kernel_v2(request, Handle::NULL))
    }

    fn cuGraphKernelNodeGetParams_v2(node: Handle<Node>, request: Out<KernelRequest>) -> Result {
        get!(node, request, Kernel(launch) => KernelRequest { first: launch.request(), kernel: 0, context: launch.launch.function.context().handle })
    }

    fn cuGraphKernelNodeSetParams_v2(node: Handle<Node>, request: In<KernelRequest>) -> Result {
        set(node, kernel_v2(request, node)?)
    }

    fn cuGraphExecKernelNodeSetParams_v2(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: In<KernelRequest>,
    ) -> Result {
        executable.get()?.set(node, kernel_v2(request, node)?)
    }

    fn cuGraphAddMemcpyNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: In<CUDA_MEMCPY3D>,
        _context: Address,
    ) -> Result {
        add(node, graph, after, count, || copy(request))
    }

    fn cuGraphMemcpyNodeGetParams(node: Handle<Node>, request: Out<CUDA_MEMCPY3D>) -> Result {
        get!(node, request, Copy(transfer) => transfer.request)
    }

    fn cuGraphMemcpyNodeSetParams(node: Handle<Node>, request: In<CUDA_MEMCPY3D>) -> Result {
        set(node, copy(request)?)
    }

    fn cuGraphExecMemcpyNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: In<CUDA_MEMCPY3D>,
        _context: Address,
    ) -> Result {
        executable.get()?.set(node, copy(request)?)
    }

    fn cuGraphAddMemsetNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: In<CUDA_MEMSET_NODE_PARAMS>,
        _context: Address,
    ) -> Result {
        add(node, graph, after, count, || fill(request))
    }

    fn cuGraphMemsetNodeGetParams(
        node: Handle<Node>,
        request: Out<CUDA_MEMSET_NODE_PARAMS>,
    ) -> Result {
        get!(node, request, Fill(fill) => fill.request)
    }

    fn cuGraphMemsetNodeSetParams(
        node: Handle<Node>,
        request: In<CUDA_MEMSET_NODE_PARAMS>,
    ) -> Result {
        set(node, fill(request)?)
    }

    fn cuGraphExecMemsetNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: In<CUDA_MEMSET_NODE_PARAMS>,
        _context: Address,
    ) -> Result {
        executable.get()?.set(node, fill(request)?)
    }

    fn cuGraphAddHostNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        call: In<HostCall>,
    ) -> Result {
        add(node, graph, after, count, || call.get()?.checked())
    }

    fn cuGraphHostNodeGetParams(node: Handle<Node>, call: Out<HostCall>) -> Result {
        get!(node, call, Host(own) => own)
    }

    fn cuGraphHostNodeSetParams(node: Handle<Node>, call: In<HostCall>) -> Result {
        set(node, call.get()?.checked()?)
    }

    fn cuGraphExecHostNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        call: In<HostCall>,
    ) -> Result {
        executable.get()?.set(node, call.get()?.checked()?)
    }

    fn cuGraphAddEventRecordNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        event: Handle<Event>,
    ) -> Result {
        add(node, graph, after, count, || event.get().map(Operation::Record))
    }

    fn cuGraphEventRecordNodeGetEvent(node: Handle<Node>, event: Out<Handle<Event>>) -> Result {
        get!(node, event, Record(own) => own.handle)
    }

    fn cuGraphEventRecordNodeSetEvent(node: Handle<Node>, event: Handle<Event>) -> Result {
        set(node, event.get().map(Operation::Record)?)
    }

    fn cuGraphExecEventRecordNodeSetEvent(
        executable: Handle<Executable>,
        node: Handle<Node>,
        event: Handle<Event>,
    ) -> Result {
        executable.get()?.set(node, event.get().map(Operation::Record)?)
    }

    fn cuGraphAddEventWaitNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        event: Handle<Event>,
    ) -> Result {
        add(node, graph, after, count, || event.get().map(Operation::Wait))
    }

    fn cuGraphEventWaitNodeGetEvent(node: Handle<Node>, event: Out<Handle<Event>>) -> Result {
        get!(node, event, Wait(own) => own.handle)
    }

    fn cuGraphEventWaitNodeSetEvent(node: Handle<Node>, event: Handle<Event>) -> Result {
        set(node, event.get().map(Operation::Wait)?)
    }

    fn cuGraphExecEventWaitNodeSetEvent(
        executable: Handle<Executable>,
        node: Handle<Node>,
        event: Handle<Event>,
    ) -> Result {
        executable.get()?.set(node, event.get().map(Operation::Wait)?)
    }

    fn cuGraphAddChildGraphNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        child: Handle<Graph>,
    ) -> Result {
        add(node, graph, after, count, || child.get()?.duplicate().map(Operation::Graph))
    }

    fn cuGraphChildGraphNodeGetGraph(node: Handle<Node>, child: Out<Handle<Graph>>) -> Result {
        get!(node, child, Graph(own) => own.handle)
    }

    fn cuGraphExecChildGraphNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        child: Handle<Graph>,
    ) -> Result {
        executable.get()?.set(node, child.get().map(Operation::Graph)?)
    }

    fn cuGraphAddEmptyNode(node: New, graph: Handle<Graph>, after: After, count: usize) -> Result {
        add(node, graph, after, count, || Ok(Operation::Empty))
    }

    fn cuGraphAddMemAllocNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        request: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
    ) -> Result {
        add(node, graph, after, count, || allocate(request))
    }

    fn cuGraphAddMemFreeNode(
        node: New,
        graph: Handle<Graph>,
        after: After,
        count: usize,
        address: Address,
    ) -> Result {
        add(node, graph, after, count, || free(address))
    }

    fn cuGraphMemFreeNodeGetParams(node: Handle<Node>, address: Out<Address>) -> Result {
        get!(node, address, Free(allocation) => allocation.base)
    }
);
