//! The work that a stream can do, in a form that a graph can keep. It was checked when it was made.

use std::sync::Arc;

use cuda_abi::Result;

use crate::event::Event;
use crate::graph::{Graph, Plan};
use crate::launch::StoredLaunch;
use crate::memory::{self, Allocation, Fill, Transfer};
use crate::stream::{HostCall, Queue, ValueOperation};

#[derive(Clone)]
pub enum Operation {
    Kernel(Arc<StoredLaunch>),
    Copy(Arc<Transfer>),
    Fill(Fill),
    Host(HostCall),
    /// A child graph, which the program may still edit.
    Graph(Arc<Graph>),
    /// A child graph as it was when its parent was instantiated.
    Plan(Arc<Plan>),
    Empty,
    Wait(Arc<Event>),
    Record(Arc<Event>),
    /// A graph keeps its memory for as long as it lives. These only show it to the program and hide it.
    Allocate(Arc<Allocation>),
    Free(Arc<Allocation>),
    Value(ValueOperation),
}

impl Operation {
    pub fn run(&self, queue: &Queue) -> Result {
        match self {
            Self::Kernel(launch) => launch.run(queue),
            Self::Copy(transfer) => transfer.run(queue.raw()),
            Self::Fill(fill) => fill.run(queue.raw()),
            Self::Host(call) => call.run(queue),
            Self::Graph(graph) => Plan::of(graph)?.run(queue),
            Self::Plan(plan) => plan.run(queue),
            Self::Empty => Ok(()),
            Self::Wait(event) => event.make_wait(queue),
            Self::Record(event) => event.record(queue),
            Self::Allocate(allocation) => {
                memory::show(allocation.clone());
                Ok(())
            }
            Self::Free(allocation) => {
                memory::hide(allocation.base);
                Ok(())
            }
            Self::Value(operation) => operation.run(queue.raw()),
        }
    }
}
