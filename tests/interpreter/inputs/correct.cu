// Kernels that look like races and are none. With an argument, it exits with that status.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_pipeline.h>

#include "../../programs/check.h"

namespace cg = cooperative_groups;
constexpr int BLOCKS = 6, THREADS = 96, ALL = BLOCKS * THREADS;
#define T int(threadIdx.x)

// Each kernel leaves ALL in `out[0]`. `work` is zeros, and `raw` has not been written.
#define KERNEL(name) __global__ void name(int* out, int* work, int* raw)

KERNEL(last_block_sums) {
    __shared__ bool is_last;
    raw[blockIdx.x * THREADS + T] = 1;
    __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicAdd(work, 1) == BLOCKS - 1;
    __syncthreads();
    for (int i = T; is_last && i < ALL; i += THREADS) atomicAdd(out, raw[i]);
}

KERNEL(one_lock) {
    while (atomicCAS(work, 0, 1)) {}
    __threadfence();
    *out += 1;
    __threadfence();
    atomicExch(work, 0);
}

KERNEL(blocks_in_a_chain) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    while (T == 0 && Flag(*work).load(cuda::memory_order_acquire) != blockIdx.x) {}
    __syncthreads();
    if (T == 40) *out += THREADS;
    __syncthreads();
    if (T == 90) Flag(*work).store(blockIdx.x + 1, cuda::memory_order_release);
}

KERNEL(bytes_of_one_word_and_a_common_flag) {
    __shared__ char bytes[THREADS];
    __shared__ int flag;
    bytes[T] = 1;
    flag = 1;
    work[0] = 1;
    __syncthreads();
    atomicAdd(out, bytes[THREADS - 1 - T] * flag);
}

KERNEL(return_before_a_barrier) {
    __shared__ int tile[THREADS];
    tile[T] = 2;
    if (T >= THREADS / 2) return;
    __syncthreads();
    atomicAdd(out, tile[T + THREADS / 2]);
}

KERNEL(tiles_within_a_warp) {
    __shared__ int sums[THREADS];
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    auto eight = cg::tiled_partition<8>(warp);
    sums[T] = 1;
    warp.sync();
    eight.sync();
    int far = sums[T ^ 16];
    warp.sync();
    sums[T] = far + 1;
    eight.sync();
    int total = cg::reduce(warp, sums[T ^ 7] - 1, cg::plus<int>());
    if (warp.thread_rank() == 0) atomicAdd(out, total);
}

KERNEL(producer_and_consumers) {
    __shared__ int mail[32];
    if (T < 32) {
        mail[T] = 3;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (T < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        atomicAdd(out, mail[63 - T]);
    }
}

KERNEL(copies_behind_a_barrier_object) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int tile[THREADS];
    if (T == 0) init(&barrier, THREADS);
    __syncthreads();
    cuda::memcpy_async(tile + T, work + T, cuda::aligned_size_t<4>(4), barrier);
    barrier.arrive_and_wait();
    atomicAdd(out, tile[THREADS - 1 - T] + 1);
}

KERNEL(unwritten_words_that_are_dropped) {
    __shared__ volatile int tile[2 * THREADS];
    tile[2 * T] = 1;
    __syncthreads();
    int pair[2] = {tile[2 * T], tile[2 * T + 1] * 3};
    atomicAdd(out, work[T] ? pair[1] : pair[0]);
}

int main(int argc, char** argv) {
    for (auto kernel : {last_block_sums, one_lock, blocks_in_a_chain, bytes_of_one_word_and_a_common_flag,
                        return_before_a_barrier, tiles_within_a_warp, producer_and_consumers,
                        copies_behind_a_barrier_object, unwritten_words_that_are_dropped}) {
        int *out, *work, *raw, total;
        for (int** each : {&out, &work, &raw}) OK(cudaMalloc(each, ALL * sizeof(int)));
        for (int* each : {out, work}) OK(cudaMemset(each, 0, ALL * sizeof(int)));
        kernel<<<BLOCKS, THREADS>>>(out, work, raw);
        OK(cudaMemcpy(&total, out, sizeof total, cudaMemcpyDefault));
        EQUAL(total, ALL);
        for (int* each : {out, work, raw}) OK(cudaFree(each));
    }
    return argc > 1 ? atoi(argv[1]) : 0;
}
