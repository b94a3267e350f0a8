//! Graphs: operations and the order between them.
//!
//! They are ours and not HIP's, which cannot hold every operation and differ between releases.
//! A launch replays the nodes on its stream, one after another, in an order that the edges allow.

mod capture;
mod edges;
mod nodes;
mod plan;
mod user_object;

use std::sync::Arc;

use cuda_abi::{Address, Error, Out, Result, Text, exports};
use parking_lot::Mutex;

pub use self::capture::{Captures, Tail};
pub use self::plan::Plan;
use self::user_object::Reference;
use crate::driver;
use crate::handle::{Handle, object};
use crate::operation::Operation;

pub struct Graph {
    handle: Handle<Graph>,
    /// In the order of their making.
    nodes: Mutex<Vec<Arc<Node>>>,
    references: Mutex<Vec<Arc<Reference>>>,
}

object!(Graph, INVALID_VALUE);

pub struct Node {
    handle: Handle<Node>,
    graph: Handle<Graph>,
    /// The node that it is a clone of, or null.
    original: Handle<Node>,
    operation: Mutex<Operation>,
    dependencies: Mutex<Vec<Handle<Node>>>,
}

object!(Node, INVALID_VALUE);

impl Graph {
    fn create() -> Result<Arc<Self>> {
        Handle::register(|handle| Self {
            handle,
            nodes: Mutex::default(),
            references: Mutex::default(),
        })
        .get()
    }

    fn nodes(&self) -> Vec<Arc<Node>> {
        self.nodes.lock().clone()
    }

    /// Checks that `nodes` are this graph's, and that none comes twice.
    fn check_owns(&self, nodes: &[Handle<Node>]) -> Result {
        nodes.iter().enumerate().try_for_each(|(index, node)| {
            Error::INVALID_VALUE
                .when(node.get()?.graph != self.handle || nodes[..index].contains(node))
        })
    }

    fn add(
        &self,
        operation: Operation,
        dependencies: Vec<Handle<Node>>,
        original: Handle<Node>,
    ) -> Result<Handle<Node>> {
        let (operation, dependencies) = (Mutex::new(operation), Mutex::new(dependencies));
        let node = Handle::register(|handle| Node {
            handle,
            graph: self.handle,
            original,
            operation,
            dependencies,
        });
        self.nodes.lock().push(node.get()?);
        Ok(node)
    }

    fn duplicate(&self) -> Result<Arc<Self>> {
        let nodes = self.nodes();
        let owns_memory = |node: &Arc<Node>| {
            matches!(node.operation(), Operation::Allocate(_) | Operation::Free(_))
        };
        Error::NOT_SUPPORTED.when(nodes.iter().any(owns_memory))?;
        let copy = Self::create()?;
        copy.references.lock().clone_from(&self.references.lock());
        let mut twins = rustc_hash::FxHashMap::default();
        for node in &nodes {
            let operation = match node.operation() {
                Operation::Graph(child) => Operation::Graph(child.duplicate()?),
                other => other,
            };
            twins.insert(node.handle.0, copy.add(operation, node.dependencies(), node.handle)?);
        }
        for node in copy.nodes() {
            for dependency in node.dependencies.lock().iter_mut() {
                *dependency = *twins.get(&dependency.0).ok_or(Error::INVALID_VALUE)?;
            }
        }
        Ok(copy)
    }

    /// Ends its handle, and those of all that is in it.
    fn destroy(&self) {
        let _ = self.handle.remove();
        self.references.lock().clear();
        std::mem::take(&mut *self.nodes.lock()).iter().for_each(|node| node.destroy());
    }
}

impl Node {
    fn operation(&self) -> Operation {
        self.operation.lock().clone()
    }

    fn dependencies(&self) -> Vec<Handle<Node>> {
        self.dependencies.lock().clone()
    }

    fn destroy(&self) {
        let _ = self.handle.remove();
        if let Operation::Graph(child) = self.operation() {
            child.destroy();
        }
    }
}

/// Answers a query for a list: its length if `list` is null, and else as much as fits.
fn give_list(nodes: Vec<Handle<Node>>, list: Out<Handle<Node>>, count: Out<usize>) -> Result {
    if list.is_null() {
        return count.set(nodes.len());
    }
    let (capacity, length) = (count.get()?, nodes.len());
    list.set_all(capacity, nodes.into_iter().chain(std::iter::repeat(Handle::NULL)))?;
    count.set(capacity.min(length))
}

exports!(
    fn cuGraphCreate(graph: Out<Handle<Graph>>, flags: u32) -> Result {
        driver::get()?;
        Error::INVALID_VALUE.when(flags != 0)?;
        graph.create(|| Ok(Graph::create()?.handle))
    }

    fn cuGraphDestroy(graph: Handle<Graph>) -> Result {
        graph.get().map(|graph| graph.destroy())
    }

    fn cuGraphClone(copy: Out<Handle<Graph>>, graph: Handle<Graph>) -> Result {
        copy.create(|| Ok(graph.get()?.duplicate()?.handle))
    }

    fn cuGraphNodeFindInClone(
        twin: Out<Handle<Node>>,
        original: Handle<Node>,
        copy: Handle<Graph>,
    ) -> Result {
        let original = original.get()?.handle;
        let found = copy.get()?.nodes().into_iter().find(|node| node.original == original);
        twin.set(found.ok_or(Error::INVALID_VALUE)?.handle)
    }

    fn cuGraphDestroyNode(node: Handle<Node>) -> Result {
        let (doomed, graph) = (node.get()?, node.get()?.graph.get()?);
        graph.nodes.lock().retain(|other| other.handle != node);
        graph
            .nodes()
            .iter()
            .for_each(|other| other.dependencies.lock().retain(|&needed| needed != node));
        doomed.destroy();
        Ok(())
    }

    fn cuGraphGetNodes(
        graph: Handle<Graph>,
        nodes: Out<Handle<Node>>,
        count: Out<usize>,
    ) -> Result {
        give_list(graph.get()?.nodes().iter().map(|node| node.handle).collect(), nodes, count)
    }

    fn cuGraphGetRootNodes(
        graph: Handle<Graph>,
        nodes: Out<Handle<Node>>,
        count: Out<usize>,
    ) -> Result {
        let roots = graph.get()?.nodes().into_iter().filter(|node| node.dependencies().is_empty());
        give_list(roots.map(|node| node.handle).collect(), nodes, count)
    }

    /// The flags ask for more detail than the kind of each node, which is all that we write.
    fn cuGraphDebugDotPrint(graph: Handle<Graph>, path: Text, _flags: u32) -> Result {
        let mut text = String::from("digraph {\n");
        for node in graph.get()?.nodes() {
            text +=
                &format!("{} [label=\"{}\"]\n", node.handle.0, nodes::kind(&node.operation()).1);
            text.extend(
                node.dependencies()
                    .iter()
                    .map(|needed| format!("{} -> {}\n", needed.0, node.handle.0)),
            );
        }
        std::fs::write(path.path()?, text + "}\n")
            .map_err(|cause| Error::OPERATING_SYSTEM.because(cause))
    }

    fn cuGraphNodeGetContainingGraph(node: Handle<Node>, graph: Out<Address>) -> Result {
        graph.set(node.get()?.graph.0)
    }
);
