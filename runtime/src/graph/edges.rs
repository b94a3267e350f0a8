//! The order between nodes. The data of an edge can only let a kernel start before the one ahead
//! of it has ended, which we never do; so it is not kept, and reads as the default.

use cuda_abi::{Address, Error, In, Out, Result, exports};

use super::{Graph, Node, give_list};
use crate::handle::Handle;

type Nodes = Out<Handle<Node>>;
type EdgeData = Out<[u8; 8]>;

fn give_edges(nodes: Vec<Handle<Node>>, list: Nodes, data: EdgeData, count: Out<usize>) -> Result {
    give_list(nodes, list, count)?;
    if data.is_null() || list.is_null() {
        Ok(())
    } else {
        data.set_all(count.get()?, std::iter::repeat([0; 8]))
    }
}

/// Applies `edit` to the dependencies of each of `to`, with the matching node of `from`.
fn edit_edges(
    graph: Handle<Graph>,
    (from, to, count): (In<Handle<Node>>, In<Handle<Node>>, usize),
    edit: fn(&mut Vec<Handle<Node>>, Handle<Node>) -> Result,
) -> Result {
    let graph = graph.get()?;
    from.slice(count)?.iter().zip(to.slice(count)?).try_for_each(|(&from, &to)| {
        graph.check_owns(&[from, to])?;
        edit(&mut to.get()?.dependencies.lock(), from)
    })
}

exports!(
    fn cuGraphAddDependencies(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        count: usize,
    ) -> Result {
        edit_edges(graph, (from, to, count), |needed, from| {
            Error::INVALID_VALUE.when(needed.contains(&from)).map(|()| needed.push(from))
        })
    }

    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        _data: Address,
        count: usize,
    ) -> Result {
        cuGraphAddDependencies(graph, from, to, count)
    }

    fn cuGraphRemoveDependencies(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        count: usize,
    ) -> Result {
        edit_edges(graph, (from, to, count), |needed, from| {
            Error::INVALID_VALUE
                .when(!needed.contains(&from))
                .map(|()| needed.retain(|&node| node != from))
        })
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>,
        from: In<Handle<Node>>,
        to: In<Handle<Node>>,
        _data: Address,
        count: usize,
    ) -> Result {
        cuGraphRemoveDependencies(graph, from, to, count)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: Nodes,
        to: Nodes,
        data: EdgeData,
        count: Out<usize>,
    ) -> Result {
        let nodes = graph.get()?.nodes();
        let edges = nodes
            .iter()
            .flat_map(|node| node.dependencies().into_iter().map(|needed| (needed, node.handle)));
        let (sources, targets) = edges.unzip();
        let capacity = count.get()?;
        give_list(sources, from, count)?;
        count.set(capacity)?;
        give_edges(targets, to, data, count)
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
        give_edges(node.get()?.dependencies(), nodes, data, count)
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
        let all = node.get()?.graph.get()?.nodes().into_iter();
        let dependents = all.filter(|other| other.dependencies().contains(&node));
        give_edges(dependents.map(|other| other.handle).collect(), nodes, data, count)
    }

    fn cuGraphNodeGetDependentNodes(node: Handle<Node>, nodes: Nodes, count: Out<usize>) -> Result {
        cuGraphNodeGetDependentNodes_v2(node, nodes, Out::NULL, count)
    }
);
