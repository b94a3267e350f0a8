//! The memory of an allocation node. It is allocated with the node, so that its address is fixed
//! and other nodes can be checked against it; a launch only hands it to the program.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_abi::{Address, Result};
use parking_lot::Mutex;

use super::{Allocation, Kind, hide, show, starting_at};
use crate::context::Context;

pub struct GraphMemory(Arc<Allocation>);

/// That of each node that lives, also between a free and the next launch.
static OF_NODES: Mutex<BTreeMap<Address, Arc<Allocation>>> = Mutex::new(BTreeMap::new());

/// The memory at `base` that a graph has allocated or can allocate, for a node of any graph to free.
pub fn of_any_graph(base: Address) -> Result<Arc<Allocation>> {
    let of_node = OF_NODES.lock().get(&base).cloned();
    of_node.map_or_else(|| starting_at(base, |kind| kind == Kind::Graph), Ok)
}

impl GraphMemory {
    pub fn new(context: &Context, size: usize) -> Result<Arc<Self>> {
        let memory = Allocation::new(context, Kind::Graph, size)?;
        OF_NODES.lock().insert(memory.base, memory.clone());
        Ok(Arc::new(Self(memory)))
    }

    pub fn base(&self) -> Address {
        self.0.base
    }

    /// Makes it the program's to use and to free.
    pub fn hand_out(&self) {
        self.0.handed_out.store(true, Relaxed);
        show(self.0.clone());
    }

    pub fn is_handed_out(&self) -> bool {
        self.0.handed_out.load(Relaxed)
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        OF_NODES.lock().remove(&self.base());
        if !self.is_handed_out() {
            hide(self.base());
        }
    }
}
