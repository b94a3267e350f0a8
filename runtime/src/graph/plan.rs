//! Instantiated graphs.
#![allow(non_snake_case)]

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::discriminant;
use std::sync::Arc;

use cuda_abi::{Address, Error, Out, Result, exports};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Graph, Node, Reference};
use crate::handle::{Handle, object};
use crate::operation::Operation;
use crate::stream::{Queue, Stream};
use crate::{hip, unsupported};

const CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH: u64 = 1;
const CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD: u64 = 2;
const CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH: u64 = 4;
const CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY: u64 = 8;
const CUDA_GRAPH_INSTANTIATE_ERROR: u32 = 1;
const CU_GRAPH_EXEC_UPDATE_SUCCESS: u32 = 0;
const CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED: u32 = 2;
const CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED: u32 = 3;

#[derive(Clone)]
struct Step {
    node: Handle<Node>,
    /// The positions of the steps that it depends on.
    dependencies: Vec<usize>,
    operation: Operation,
    enabled: bool,
}

/// A graph's operations, in an order to run them.
#[derive(Clone)]
pub struct Plan {
    steps: Vec<Step>,
    references: Vec<Arc<Reference>>,
}

/// An operation that later edits of its graph do not reach.
fn frozen(operation: Operation) -> Result<Operation> {
    match operation {
        Operation::Graph(child) => Ok(Operation::Plan(Arc::new(Plan::of(&child)?))),
        other => Ok(other),
    }
}

impl Plan {
    /// Sorts by Kahn's algorithm, oldest node first, so that equal graphs give equal plans.
    pub fn of(graph: &Graph) -> Result<Self> {
        let nodes = graph.nodes();
        let mut waiting: Vec<_> = nodes.iter().map(|node| node.dependencies().len()).collect();
        let mut dependents = FxHashMap::<Address, Vec<usize>>::default();
        for (index, node) in nodes.iter().enumerate() {
            node.dependencies()
                .iter()
                .for_each(|needed| dependents.entry(needed.0).or_default().push(index));
        }
        let mut ready: BinaryHeap<_> =
            (0..nodes.len()).filter(|&at| waiting[at] == 0).map(Reverse).collect();
        let (mut steps, mut positions) = (Vec::new(), FxHashMap::default());
        while let Some(Reverse(index)) = ready.pop() {
            let node = &nodes[index];
            positions.insert(node.handle.0, steps.len());
            let dependencies =
                node.dependencies().iter().filter_map(|n| positions.get(&n.0).copied()).collect();
            steps.push(Step {
                node: node.handle,
                dependencies,
                operation: frozen(node.operation())?,
                enabled: true,
            });
            for dependent in dependents.remove(&node.handle.0).unwrap_or_default() {
                waiting[dependent] -= 1;
                if waiting[dependent] == 0 {
                    ready.push(Reverse(dependent));
                }
            }
        }
        if steps.len() < nodes.len() {
            return Err(Error::INVALID_VALUE.because("the graph has a cycle"));
        }
        Ok(Self { steps, references: graph.references.lock().clone() })
    }

    pub fn run(&self, queue: &Queue) -> Result {
        self.steps
            .iter()
            .filter(|step| step.enabled)
            .try_for_each(|step| step.operation.run(queue))?;
        let references = self.references.clone();
        if references.is_empty() { Ok(()) } else { queue.then(|_| drop(references)) }
    }

    fn step(&mut self, node: Handle<Node>) -> Result<&mut Step> {
        self.steps.iter_mut().find(|step| step.node == node).ok_or(Error::INVALID_VALUE)
    }

    /// Why `new` cannot take this plan's place, and the node of `new` that shows it.
    fn difference(&self, new: &Self) -> Option<(u32, Handle<Node>)> {
        if self.steps.len() != new.steps.len() {
            return Some((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, Handle::NULL));
        }
        self.steps.iter().zip(&new.steps).find_map(|(old, new)| {
            if old.dependencies != new.dependencies {
                return Some((CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, new.node));
            }
            let retyped = discriminant(&old.operation) != discriminant(&new.operation);
            retyped.then_some((CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, new.node))
        })
    }
}

pub struct Executable {
    flags: u64,
    plan: Mutex<Plan>,
    /// The stream of the last launch, and an event at its end: launches of one graph never overlap.
    last: Mutex<Option<(hip::Raw, hip::Owned)>>,
}

object!(Executable, INVALID_VALUE);

impl Executable {
    /// Gives a node another operation of the same kind.
    pub(super) fn set(&self, node: Handle<Node>, operation: Operation) -> Result {
        let (operation, mut plan) = (frozen(operation)?, self.plan.lock());
        let step = plan.step(node)?;
        Error::INVALID_VALUE.when(discriminant(&step.operation) != discriminant(&operation))?;
        step.operation = operation;
        Ok(())
    }

    fn launch(&self, queue: &Queue) -> Result {
        let (mut last, stream) = (self.last.lock(), queue.raw());
        let event = match last.take() {
            Some((previous, event)) if previous == stream => event,
            earlier => {
                earlier.map_or(Ok(()), |(_, event)| {
                    hip::call!(hipStreamWaitEvent(stream, event.raw, 0))
                })?;
                let raw = hip::call!(hipEventCreateWithFlags(_, hip::hipEventDisableTiming))?;
                hip::Owned::new(raw, hip::hipEventDestroy)
            }
        };
        let event = last.insert((stream, event)).1.raw;
        self.plan.lock().run(queue)?;
        hip::call!(hipEventRecord(event, stream))
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CUDA_GRAPH_INSTANTIATE_PARAMS {
    flags: u64,
    hUploadStream: Address,
    hErrNode_out: Address,
    result_out: u32,
}

#[repr(C)]
pub struct CUgraphExecUpdateResultInfo {
    result: u32,
    errorNode: Address,
    errorFromNode: Address,
}

/// Takes the operations of `graph`, and tells `report` whether it could.
fn update(
    executable: Handle<Executable>,
    graph: Handle<Graph>,
    report: impl FnOnce(u32, Handle<Node>),
) -> Result {
    let (executable, new) = (executable.get()?, Plan::of(&*graph.get()?)?);
    let mut plan = executable.plan.lock();
    let (result, node) =
        plan.difference(&new).unwrap_or((CU_GRAPH_EXEC_UPDATE_SUCCESS, Handle::NULL));
    report(result, node);
    Error::GRAPH_EXEC_UPDATE_FAILURE.when(result != CU_GRAPH_EXEC_UPDATE_SUCCESS)?;
    plan.steps.iter_mut().zip(new.steps).for_each(|(old, new)| old.operation = new.operation);
    plan.references = new.references;
    Ok(())
}

exports!(
    fn cuGraphInstantiateWithFlags(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        flags: u64,
    ) -> Result {
        Error::INVALID_VALUE.when(flags >= 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)?;
        if flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH != 0 {
            Error::INVALID_VALUE
                .when(flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH != 0)?;
            return Err(unsupported("a graph that kernels launch"));
        }
        let (plan, flags) =
            (Mutex::new(Plan::of(&*graph.get()?)?), flags & !CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
        executable
            .create(|| Ok(Handle::register(|_| Executable { flags, plan, last: Mutex::default() })))
    }

    #[also(cuGraphInstantiate)]
    fn cuGraphInstantiate_v2(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        culprit: Out<Handle<Node>>,
        log: Out<u8>,
        capacity: usize,
    ) -> Result {
        culprit.offer(Handle::NULL);
        if capacity > 0 {
            log.offer(0);
        }
        cuGraphInstantiateWithFlags(executable, graph, 0)
    }

    #[per_thread(cuGraphInstantiateWithParams_ptsz)]
    fn cuGraphInstantiateWithParams(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        parameters: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>,
    ) -> Result {
        let given = parameters.get()?;
        let result = cuGraphInstantiateWithFlags(executable, graph, given.flags);
        let result_out = result.map_or(CUDA_GRAPH_INSTANTIATE_ERROR, |()| 0);
        parameters
            .set(CUDA_GRAPH_INSTANTIATE_PARAMS { hErrNode_out: 0, result_out, ..given })
            .and(result)
    }

    fn cuGraphExecDestroy(executable: Handle<Executable>) -> Result {
        executable.remove().map(drop)
    }

    fn cuGraphExecGetFlags(executable: Handle<Executable>, flags: Out<u64>) -> Result {
        flags.set(executable.get()?.flags)
    }

    #[per_thread(cuGraphLaunch_ptsz)]
    fn cuGraphLaunch(executable: Handle<Executable>, stream: Handle<Stream>) -> Result {
        let queue = Queue::of(stream)?;
        queue.forbid_capture()?;
        executable.get()?.launch(&queue)
    }

    /// All that a launch needs is on the device already.
    #[per_thread(cuGraphUpload_ptsz)]
    fn cuGraphUpload(executable: Handle<Executable>, stream: Handle<Stream>) -> Result {
        Queue::of(stream).and(executable.get()).map(drop)
    }

    fn cuGraphExecUpdate(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        culprit: Out<Handle<Node>>,
        why: Out<u32>,
    ) -> Result {
        update(executable, graph, |result, node| {
            why.offer(result);
            culprit.offer(node);
        })
    }

    fn cuGraphExecUpdate_v2(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        why: Out<CUgraphExecUpdateResultInfo>,
    ) -> Result {
        update(executable, graph, |result, node| {
            why.offer(CUgraphExecUpdateResultInfo { result, errorNode: node.0, errorFromNode: 0 });
        })
    }

    fn cuGraphNodeSetEnabled(
        executable: Handle<Executable>,
        node: Handle<Node>,
        enabled: u32,
    ) -> Result {
        executable.get()?.plan.lock().step(node).map(|step| step.enabled = enabled != 0)
    }

    fn cuGraphNodeGetEnabled(
        executable: Handle<Executable>,
        node: Handle<Node>,
        enabled: Out<u32>,
    ) -> Result {
        enabled.set(executable.get()?.plan.lock().step(node)?.enabled.into())
    }
);
