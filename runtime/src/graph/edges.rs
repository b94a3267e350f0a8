//! The order between nodes. An edge's data can allow a kernel to start before the one ahead of it
//! has ended. It is checked and kept; a launch never takes the liberty.

use std::sync::Arc;

use cuda_abi::{Error, In, Out, Result, exports};
use rustc_hash::FxHashSet;

use super::{Graph, Node, give_list};
use crate::handle::Handle;
use crate::operation::Operation;

const CU_GRAPH_DEPENDENCY_TYPE_DEFAULT: u8 = 0;
const CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC: u8 = 1;
const CU_GRAPH_KERNEL_NODE_PORT_DEFAULT: u8 = 0;
const CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC: u8 = 1;
const CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER: u8 = 2;

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct CUgraphEdgeData {
    from_port: u8,
    to_port: u8,
    r#type: u8,
    reserved: [u8; 5],
}

/// A dependency, as the node that waits holds it.
#[derive(Clone, Copy, PartialEq)]
pub struct Edge {
    pub from: Handle<Node>,
    pub data: CUgraphEdgeData,
}

type Nodes = Out<Handle<Node>>;
type EdgeData = Out<CUgraphEdgeData>;

impl Edge {
    pub fn plain(from: Handle<Node>) -> Self {
        Self { from, data: CUgraphEdgeData::default() }
    }

    /// Reads a list of nodes, and the list of their data if there is one.
    pub fn list(
        from: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
    ) -> Result<Vec<Self>> {
        let edge = |(at, &from)| match data.is_null() {
            true => Ok(Self::plain(from)),
            false => Ok(Self { from, data: data.at(at).get()? }),
        };
        from.slice(count)?.iter().enumerate().map(edge).collect()
    }

    /// Checks that its data suits its source, and its target if that is known yet.
    fn check(&self, to: Option<&Operation>) -> Result {
        let CUgraphEdgeData { from_port, to_port, r#type, reserved } = self.data;
        let is_kernel = |operation: &Operation| matches!(operation, Operation::Kernel(_));
        let from_kernel = is_kernel(&self.from.get()?.operation());
        let fits = match (r#type, from_port) {
            (CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_DEFAULT) => true,
            (CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER) => {
                from_kernel
            }
            (
                CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
                CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC | CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER,
            ) => from_kernel && to.is_none_or(is_kernel),
            _ => false,
        };
        Error::INVALID_VALUE.when(!fits || to_port != 0 || reserved != [0; 5])
    }
}

impl Graph {
    /// Checks that one node of this graph, with the operation `to` if known, could have these edges.
    pub(super) fn check_edges(&self, edges: &[Edge], to: Option<&Operation>) -> Result {
        let mut seen = FxHashSet::default();
        edges.iter().try_for_each(|edge| {
            let repeated = !seen.insert(edge.from.0);
            Error::INVALID_VALUE.when(repeated || edge.from.get()?.graph != self.handle)?;
            edge.check(to)
        })
    }

    /// Pairs each edge with its target, and checks the pairs: they are this graph's, and distinct.
    fn edges_to(&self, edges: Vec<Edge>, to: &[Handle<Node>]) -> Result<Vec<(Edge, Arc<Node>)>> {
        let mut seen = FxHashSet::default();
        let pair = |(edge, to): (Edge, &Handle<Node>)| {
            let node = to.get()?;
            let is_new = seen.insert((edge.from.0, to.0));
            Error::INVALID_VALUE.when(!is_new || node.graph != self.handle || edge.from == *to)?;
            self.check_edges(&[edge], Some(&node.operation())).map(|()| (edge, node))
        };
        edges.into_iter().zip(to).map(pair).collect()
    }
}

/// Fails if a program that `lists` edges but takes no data would miss some.
pub fn check_lossless(edges: &[Edge], lists: bool, takes_data: bool) -> Result {
    Error::INVALID_VALUE.when(takes_data && !lists)?;
    let has_data = edges.iter().any(|edge| *edge != Edge::plain(edge.from));
    Error::LOSSY_QUERY.when(lists && !takes_data && has_data)
}

/// Answers a query for edges, as [`give_list`] does for nodes.
fn give_edges(edges: &[Edge], nodes: Nodes, data: EdgeData, count: Out<usize>) -> Result {
    check_lossless(edges, !nodes.is_null(), !data.is_null())?;
    give_list(edges.iter().map(|edge| edge.from).collect(), nodes, count)?;
    if data.is_null() {
        Ok(())
    } else {
        data.set_all(count.get()?, edges.iter().map(|edge| edge.data))
    }
}

/// Each edge of a graph, with its target.
fn all_edges(graph: &Graph) -> impl Iterator<Item = (Edge, Handle<Node>)> {
    let into = |node: Arc<Node>| node.edges().into_iter().map(move |edge| (edge, node.handle));
    graph.nodes().into_iter().flat_map(into)
}

exports!(
    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
    ) -> Result {
        let pairs = graph.get()?.edges_to(Edge::list(from, data, count)?, to.slice(count)?)?;
        let exists = |(edge, to): &(Edge, Arc<Node>)| {
            to.edges.lock().iter().any(|old| old.from == edge.from)
        };
        Error::INVALID_VALUE.when(pairs.iter().any(exists))?;
        pairs.into_iter().for_each(|(edge, to)| to.edges.lock().push(edge));
        Ok(())
    }

    fn cuGraphAddDependencies(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        count: usize,
    ) -> Result {
        cuGraphAddDependencies_v2(graph, from, to, In::NULL, count)
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        data: In<CUgraphEdgeData>,
        count: usize,
    ) -> Result {
        let graph = graph.get()?;
        let pairs = graph.edges_to(Edge::list(from, data, count)?, to.slice(count)?)?;
        let exist = pairs.iter().all(|(edge, to)| to.edges.lock().contains(edge));
        Error::INVALID_VALUE.when(!exist || (count > 0 && graph.has_memory_nodes()))?;
        pairs.into_iter().for_each(|(edge, to)| to.edges.lock().retain(|old| *old != edge));
        Ok(())
    }

    fn cuGraphRemoveDependencies(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        count: usize,
    ) -> Result {
        cuGraphRemoveDependencies_v2(graph, from, to, In::NULL, count)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: EdgeData,
        count: Out<usize>,
    ) -> Result {
        Error::INVALID_VALUE.when(from.is_null() != to.is_null())?;
        let (edges, targets): (Vec<_>, _) = all_edges(&*graph.get()?).unzip();
        let capacity = count.get()?;
        give_edges(&edges, from, data, count)?;
        count.set(capacity)?;
        give_list(targets, to, count)
    }

    fn cuGraphGetEdges(graph: Handle<Graph>, from: Nodes, to: Nodes, count: Out<usize>) -> Result {
        cuGraphGetEdges_v2(graph, from, to, Out::NULL, count)
    }

    fn cuGraphNodeGetDependencies_v2(
        node: Handle<Node>,
        nodes: Nodes,
        data: EdgeData,
        count: Out<usize>,
    ) -> Result {
        give_edges(&node.get()?.edges(), nodes, data, count)
    }

    fn cuGraphNodeGetDependencies(node: Handle<Node>, nodes: Nodes, count: Out<usize>) -> Result {
        cuGraphNodeGetDependencies_v2(node, nodes, Out::NULL, count)
    }

    fn cuGraphNodeGetDependentNodes_v2(
        node: Handle<Node>,
        nodes: Nodes,
        data: EdgeData,
        count: Out<usize>,
    ) -> Result {
        let graph = node.get()?.graph.get()?;
        let outgoing = all_edges(&graph).filter(|(edge, _)| edge.from == node);
        let reversed: Vec<_> = outgoing.map(|(edge, to)| Edge { from: to, ..edge }).collect();
        give_edges(&reversed, nodes, data, count)
    }

    fn cuGraphNodeGetDependentNodes(node: Handle<Node>, nodes: Nodes, count: Out<usize>) -> Result {
        cuGraphNodeGetDependentNodes_v2(node, nodes, Out::NULL, count)
    }
);
