//! The memory of an allocation node. It is allocated with the node, so that its address is fixed
//! and other nodes can be checked against it; a launch only hands it to the program.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_abi::{Address, Result};

use super::{Allocation, Kind, hide, show};
use crate::context::Context;

pub struct GraphMemory(Arc<Allocation>);

impl GraphMemory {
    pub fn new(context: &Context, size: usize) -> Result<Arc<Self>> {
        Allocation::new(context, Kind::Graph, size).map(Self).map(Arc::new)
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
        if !self.is_handed_out() {
            hide(self.base());
        }
    }
}
