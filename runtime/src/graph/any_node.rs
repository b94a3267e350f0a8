//! The entry points that take a node of any type.

use std::mem::offset_of;

use cuda_abi::types::*;
use cuda_abi::{Error, In, Out, Result, exports};

use super::edges::CUgraphEdgeData;
use super::executable::Executable;
use super::{Conditional, Edge, Graph, Node, nodes};
use crate::event::Event;
use crate::handle::Handle;
use crate::memory::CUDA_MEMSET_NODE_PARAMS;
use crate::operation::Operation;
use crate::stream::{HostCall, check_sync_mode};
use crate::unsupported;

const CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE: u32 = 0;
const CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE: u32 = 1;

/// The operation that `request` describes for `node`, which is null if it is new.
fn operation(request: Out<CUgraphNodeParams>, node: Handle<Node>) -> Result<Operation> {
    let CUgraphNodeParams { r#type, reserved0, reserved2, .. } = request.get()?;
    Error::INVALID_VALUE.when(reserved0 != [0; 3] || reserved2 != 0)?;
    let result = request.cast::<u8>().at(offset_of!(CUgraphNodeParams, reserved1));
    let body = result.as_input();
    match r#type {
        CU_GRAPH_NODE_TYPE_KERNEL => nodes::kernel_v2(body.cast(), node),
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            let CUDA_MEMCPY_NODE_PARAMS { flags, reserved, copyCtx, .. } = body.cast().get()?;
            Error::INVALID_VALUE.when(flags != 0 || reserved != 0)?;
            let copy = body.at(offset_of!(CUDA_MEMCPY_NODE_PARAMS, copyParams));
            nodes::copy(copy.cast(), Handle::from_raw(copyCtx))
        }
        CU_GRAPH_NODE_TYPE_MEMSET => {
            let fill = body.cast::<CUDA_MEMSET_NODE_PARAMS>();
            nodes::fill(fill, fill.at(1).cast().get()?)
        }
        CU_GRAPH_NODE_TYPE_HOST => {
            let call = body.cast::<HostCall>();
            check_sync_mode(call.at(1).cast().get()?)?;
            call.get()?.checked()
        }
        CU_GRAPH_NODE_TYPE_GRAPH => {
            let child = body.cast::<Handle<Graph>>();
            match child.at(1).cast().get()? {
                CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => child.get()?.get().map(Operation::Graph),
                CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
                    Err(unsupported("moving a graph into another"))
                }
                _ => Err(Error::INVALID_VALUE),
            }
        }
        CU_GRAPH_NODE_TYPE_EMPTY => Ok(Operation::Empty),
        CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
            body.cast::<Handle<Event>>().get()?.get().map(Operation::Wait)
        }
        CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
            body.cast::<Handle<Event>>().get()?.get().map(Operation::Record)
        }
        CU_GRAPH_NODE_TYPE_MEM_ALLOC | CU_GRAPH_NODE_TYPE_MEM_FREE if node != Handle::NULL => {
            Err(unsupported("changing a node that allocates or frees memory"))
        }
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => nodes::allocate(result.cast()),
        CU_GRAPH_NODE_TYPE_MEM_FREE => nodes::free(body.cast().get()?),
        CU_GRAPH_NODE_TYPE_CONDITIONAL if node != Handle::NULL => {
            Err(unsupported("changing a conditional node"))
        }
        CU_GRAPH_NODE_TYPE_CONDITIONAL => Conditional::create(result.cast()),
        other => Err(unsupported(&format!("a graph node of type {other}"))),
    }
}

exports!(
    fn cuGraphNodeGetType(node: Handle<Node>, out: Out<u32>) -> Result {
        out.set(node.get()?.operation().kind().0)
    }

    fn cuGraphAddNode_v2(
        node: Out<Handle<Node>>,
        graph: Handle<Graph>,
        after: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
        request: Out<CUgraphNodeParams>,
    ) -> Result {
        let (graph, edges) = (graph.get()?, Edge::list(after, data, count)?);
        node.create(|| graph.add(operation(request, Handle::NULL)?, edges))
    }

    fn cuGraphAddNode(
        node: Out<Handle<Node>>,
        graph: Handle<Graph>,
        after: In<Handle<Node>>,
        count: usize,
        request: Out<CUgraphNodeParams>,
    ) -> Result {
        cuGraphAddNode_v2(node, graph, after, In::NULL, count, request)
    }

    fn cuGraphNodeSetParams(node: Handle<Node>, request: Out<CUgraphNodeParams>) -> Result {
        node.get()?.set(operation(request, node)?)
    }

    fn cuGraphExecNodeSetParams(
        executable: Handle<Executable>,
        node: Handle<Node>,
        request: Out<CUgraphNodeParams>,
    ) -> Result {
        executable.get()?.set(node, operation(request, node)?)
    }
);
