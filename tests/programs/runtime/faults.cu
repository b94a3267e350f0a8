// A kernel that fails ends its launch, and all that was queued behind it.
#include <cassert>
#include <cooperative_groups.h>
#include <cuda.h>

#include "../check.h"

namespace cg = cooperative_groups;

__global__ void set(int *place, int value) { *place = value; }
__global__ void wait_for(volatile int *flag) { while (!*flag); }
__global__ void trap() { __trap(); }
__global__ void misaligned(char *place) { atomicAdd((int *)(place + 1), 1); }

// No wave may get past the barrier that the failed thread never comes to.
__global__ void before_grid_sync(int *passed) {
    assert(blockIdx.x != 1 || threadIdx.x != 0);
    cg::this_grid().sync();
    *passed = 1;
}

__global__ void before_barrier(int *passed, int *rounds) {
    __shared__ int done;
    do {
        if (threadIdx.x == 0) {
            if (*rounds == 0) __trap();
            done = --*rounds == 0;
        }
        __syncthreads();
        *passed = 1;
    } while (__syncthreads_or(done != 1));
}

__global__ void before_counted_barrier(int *passed) {
    if (threadIdx.x == 70) __trap();
    asm volatile("barrier.sync 1, 128;" ::: "memory");
    *passed = 1;
}

// The other lanes of its own warp wait for the one that fails.
__global__ void before_arriving(int *passed, int *arrived) {
    if (threadIdx.x == 5 && blockIdx.x == 0) __trap();
    atomicAdd(arrived, 1);
    while (*(volatile int *)arrived < gridDim.x * blockDim.x);
    *passed = 1;
}

enum { WORDS = 64 };
int *device, *pinned, *flag, *shared, pageable[WORDS];
cudaStream_t stream, other;

template <typename Kernel> void load(Kernel kernel) {
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, kernel));
}

// Each kind of work writes one word of pinned or managed memory.
void queue_work(cudaStream_t to) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEvent_t event;
    set<<<1, 1, 0, to>>>(pinned, 7);
    OK(cudaMemcpyAsync(pinned + 1, device + 1, 4, cudaMemcpyDefault, to));
    OK(cudaMemcpy2DAsync(pinned + 2, 8, device + 1, 4, 4, 2, cudaMemcpyDefault, to));
    OK(cudaMemsetAsync(pinned + 3, 1, 4, to));
    OK(cuStreamWriteValue32(to, (CUdeviceptr)(pinned + 5), 7, 0));
    OK(cudaLaunchHostFunc(to, [](void *) { pinned[6] = 7; }, nullptr));
    OK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed));
    set<<<1, 1, 0, other>>>(pinned + 7, 7);
    OK(cudaMemsetAsync(pinned + 8, 1, 4, other));
    OK(cudaMemcpyAsync(shared, device + 1, 4, cudaMemcpyDefault, other));
    OK(cudaStreamEndCapture(other, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, to));
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, to));
    OK(cudaStreamWaitEvent(other, event));
    set<<<1, 1, 0, other>>>(pinned + 9, 7);
    OK(cuStreamWaitValue32(other, (CUdeviceptr)(pinned + 5), 7, CU_STREAM_WAIT_VALUE_EQ));
}

void ends_with(cudaError_t error) {
    EQUAL(cudaDeviceSynchronize(), error);
    EQUAL(cudaMalloc(&device, 4), error);
    EACH(i, WORDS) EQUAL(pinned[i] | shared[i] | pageable[i], 0);
}

// Holds the stream until all the work is queued.
template <typename Fail> void behind(cudaError_t error, Fail fail) {
    wait_for<<<1, 1, 0, stream>>>(flag);
    fail();
    queue_work(stream);
    *flag = 1;
    EQUAL(cudaMemcpyAsync(pageable, device, sizeof pageable, cudaMemcpyDefault, stream), error);
    ends_with(error);
}

void start() {
    OK(cudaMalloc(&device, 4 * WORDS));
    OK(cudaMemset(device, 1, 4 * WORDS));
    OK(cudaMemset(device, 0, 4));
    OK(cudaMallocHost(&pinned, 4 * WORDS + 4));
    memset(pinned, 0, 4 * WORDS + 4);
    flag = pinned + WORDS;
    shared = managed<int>(WORDS);
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    // So they are loaded before the context has a kernel that traps.
    load(set), load(wait_for);
    FINISH();
}

// With no failure, the same work does take effect.
void work_is_done() {
    queue_work(stream);
    FINISH();
    EACH(i, 10) TRUE(pinned[i]);
    TRUE(*shared);
}

void afresh() {
    OK(cudaDeviceReset());
    cudaGetLastError();
    start();
}

int main() {
    start();
    behind(cudaErrorLaunchFailure, [] { trap<<<1, 1, 0, stream>>>(); });
    afresh();
    load(trap);
    work_is_done();

    afresh();
    void *arguments[] = {&pinned};
    OK(cudaLaunchCooperativeKernel((void *)before_grid_sync, 3, 128, arguments));
    ends_with(cudaErrorAssert);
    afresh();
    before_barrier<<<1, 256>>>(pinned, device);
    ends_with(cudaErrorLaunchFailure);
    afresh();
    before_counted_barrier<<<1, 128>>>(pinned);
    ends_with(cudaErrorLaunchFailure);
    afresh();
    before_arriving<<<2, 64>>>(pinned, device);
    ends_with(cudaErrorLaunchFailure);

    // A kernel with no trap of its own waits for one that fails.
    afresh();
    wait_for<<<1, 1, 0, other>>>(flag);
    trap<<<1, 1, 0, stream>>>();
    ends_with(cudaErrorLaunchFailure);

    // These are stopped by the emulator.
    afresh();
    behind(cudaErrorIllegalAddress, [] { set<<<1, 1, 0, stream>>>(nullptr, 1); });
    afresh();
    wait_for<<<1, 1, 0, other>>>(flag);
    misaligned<<<1, 1, 0, stream>>>((char *)device);
    ends_with(cudaErrorMisalignedAddress);
    afresh();
    work_is_done();
}
