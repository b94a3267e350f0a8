// A captured graph with a fork, its own memory, and an update.
#include "../check.h"

__global__ void add(int *to, const int *from, int amount) { *to += *from + amount; }

cudaGraph_t capture(cudaStream_t main, cudaStream_t side, int *sums, int amount) {
    cudaGraph_t graph;
    cudaEvent_t event;
    int *scratch;
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, main));
    OK(cudaMemsetAsync(scratch, 0, 4, main));
    OK(cudaEventRecord(event, main));
    OK(cudaStreamWaitEvent(side, event));
    add<<<1, 1, 0, side>>>(sums + 1, scratch, amount);
    add<<<1, 1, 0, main>>>(sums, scratch, 1);
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(main, event));
    add<<<1, 1, 0, main>>>(sums, sums + 1, 0);
    OK(cudaFreeAsync(scratch, main));
    OK(cudaStreamEndCapture(main, &graph));
    return graph;
}

int main() {
    int *sums = managed<int>(2);
    cudaStream_t main, side;
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo why;
    size_t nodes;
    OK(cudaStreamCreate(&main) | cudaStreamCreate(&side));
    cudaGraph_t graph = capture(main, side, sums, 10);
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    TRUE(nodes == 6 && sums[0] == 0);
    EQUAL(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch | cudaGraphInstantiateFlagDeviceLaunch),
          cudaErrorInvalidValue);
    cudaGetLastError();
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(executable, main) | cudaGraphLaunch(executable, side));
    OK(cudaGraphExecUpdate(executable, capture(main, side, sums, 100), &why));
    OK(cudaGraphLaunch(executable, main));
    FINISH();
    EQUAL(sums[0], 3 + 10 + 20 + 120);
    OK(cudaGraphCreate(&graph, 0));
    EQUAL(cudaGraphExecUpdate(executable, graph, &why), cudaErrorGraphExecUpdateFailure);
    EQUAL(why.result, cudaGraphExecUpdateErrorTopologyChanged);
}
