// A while node around an if-else and a switch, which follow the Collatz sequence of a number.
#include <initializer_list>

#include "../check.h"

typedef cudaGraphConditionalHandle Condition;
struct State { unsigned value, steps, by_remainder[2]; };

__global__ void choose(State *state, Condition is_odd, Condition remainder) {
    cudaGraphSetConditional(is_odd, state->value % 2 * 5);
    cudaGraphSetConditional(remainder, state->value % 3);
}
__global__ void triple(State *state) { state->value = 3 * state->value + 1; }
__global__ void halve(State *state) { state->value /= 2; }
__global__ void count(unsigned *counter) { ++*counter; }
__global__ void go_on(State *state, Condition again) { cudaGraphSetConditional(again, state->value != 1); }

cudaStream_t outer, inner;

// Adds a node to what `stream` is capturing, and gives its bodies.
cudaGraph_t *add_node(cudaStream_t stream, Condition condition, cudaGraphConditionalNodeType type, unsigned size) {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    const cudaGraphNode_t *after;
    size_t count;
    cudaGraphNodeParams request = {cudaGraphNodeTypeConditional};
    request.conditional.handle = condition, request.conditional.type = type, request.conditional.size = size;
    OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, &count));
    OK(cudaGraphAddNode(&node, graph, after, count, &request));
    OK(cudaStreamUpdateCaptureDependencies(stream, &node, 1, cudaStreamSetCaptureDependencies));
    return request.conditional.phGraph_out;
}

template <typename Work> void fill(cudaGraph_t graph, cudaStream_t stream, Work work) {
    OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
    work();
    OK(cudaStreamEndCapture(stream, &graph));
}

int main() {
    State *state;
    cudaGraph_t graph, loop, copy;
    cudaGraphExec_t executable;
    Condition again, is_odd, remainder;
    OK(cudaMallocManaged(&state, sizeof *state));
    OK(cudaStreamCreate(&outer) | cudaStreamCreate(&inner) | cudaGraphCreate(&graph, 0));
    OK(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
    OK(cudaGraphConditionalHandleCreate(&is_odd, graph) | cudaGraphConditionalHandleCreate(&remainder, graph));
    fill(graph, outer, [&] { loop = *add_node(outer, again, cudaGraphCondTypeWhile, 1); });
    fill(loop, outer, [&] {
        choose<<<1, 1, 0, outer>>>(state, is_odd, remainder);
        cudaGraph_t *sides = add_node(outer, is_odd, cudaGraphCondTypeIf, 2);
        fill(sides[0], inner, [&] { triple<<<1, 1, 0, inner>>>(state); });
        fill(sides[1], inner, [&] { halve<<<1, 1, 0, inner>>>(state); });
        // A remainder of 2 has no body.
        cudaGraph_t *cases = add_node(outer, remainder, cudaGraphCondTypeSwitch, 2);
        EACH(i, 2) fill(cases[i], inner, [&] { count<<<1, 1, 0, inner>>>(&state->by_remainder[i]); });
        count<<<1, 1, 0, outer>>>(&state->steps);
        go_on<<<1, 1, 0, outer>>>(state, again);
    });
    OK(cudaGraphInstantiate(&executable, graph));
    EQUAL(cudaGraphClone(&copy, graph), cudaErrorNotSupported);
    OK(cudaGraphDestroy(graph));

    for (unsigned first : {6, 9}) {
        State expected = *state = {first};
        for (unsigned &n = expected.value; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
            expected.steps++;
            if (n % 3 < 2) expected.by_remainder[n % 3]++;
        }
        OK(cudaGraphLaunch(executable, outer));
        OK(cudaStreamSynchronize(outer));
        EQUAL(state->value, 1);
        EQUAL(state->steps, expected.steps);
        EACH(i, 2) EQUAL(state->by_remainder[i], expected.by_remainder[i]);
    }
    OK(cudaGraphExecDestroy(executable));
}
