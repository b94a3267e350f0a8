// Usage: bugs NAME. Each kernel has one bug, of the kind in its heading, at the lines marked "here".
// `in` is 64 numbers from 1, `out` is 64 zeros, and `raw` is 64 numbers that nothing has written.
#include <cstdio>
#include <cstring>
#include <cuda_pipeline.h>
#include <map>
#include <string>

using Kernel = void (*)(int*, int*, int*, int);
struct Bug { Kernel kernel; int blocks; };
static std::map<std::string, Bug> bugs;
#define T int(threadIdx.x)
#define BUG(name, kind, blocks)                                \
    __global__ void name(int* in, int* out, int* raw, int one); \
    static Bug name##_entry = bugs[#name] = {name, blocks};     \
    __global__ void name(int* in, int* out, int* raw, int one)

BUG(global_write_past_the_end, "out-of-bounds", 1) {
    out[T + one] = 1;  // here
}
BUG(global_read_before_the_start, "out-of-bounds", 1) {
    int left = in[T - one];  // here
    out[T] = left;
}
BUG(one_block_too_many, "out-of-bounds", 2) {
    out[blockIdx.x * 64 + T] = 1;  // here
}
BUG(null_pointer, "out-of-bounds", 1) {
    int* none = (int*)(size_t)(one - 1);
    none[T] = 1;  // here
}
BUG(into_the_next_shared_array, "out-of-bounds", 1) {
    __shared__ int first[64], second[64];
    second[T] = T;
    first[T + one] = T;  // here
    __syncthreads();
    out[T] = second[63 - T] + first[one];
}
BUG(too_little_dynamic_shared_memory, "out-of-bounds", 1) {
    extern __shared__ int tile[];
    tile[T] = in[T];  // here
}
BUG(local_array, "out-of-bounds", 1) {
    volatile int own[8];
    for (int i = 0; i < 8; i++) own[i] = i;
    out[T] = own[T % 9 * one];  // here
}
__device__ int table[16], next_table[16];
BUG(into_the_next_variable, "out-of-bounds", 1) {
    if (T <= 16) table[T] = next_table[0];  // here
}
__constant__ int weights[32] = {1};
BUG(constant_array, "out-of-bounds", 1) {
    out[T] = weights[T];  // here
}
BUG(heap_block, "out-of-bounds", 1) {
    volatile int* block = (int*)malloc(12);
    block[2 + one] = 1;  // here
    free((void*)block);
}
__device__ __forceinline__ void put(int* place, int value) {
    *place = value;  // here
}
BUG(in_an_inlined_function, "out-of-bounds", 1) {
    put(out + 64 + T, one);  // here
}

BUG(after_cudaFree, "use-after-free", 1) {
    out[T] = raw[T];  // here
}
BUG(after_free, "use-after-free", 1) {
    volatile int* block = (int*)malloc(16);
    free((void*)block);
    block[0] = 1;  // here
}
BUG(freed_twice, "use-after-free", 1) {
    void* volatile block = malloc(16);
    free(block);
    free(block);  // here
}

BUG(misaligned_word, "misaligned", 1) {
    if (T == 0) *(int*)((char*)out + 2 * one) = 1;  // here
}
BUG(misaligned_vector, "misaligned", 1) {
    int4 four = *(int4*)(in + one);  // here
    out[T] = four.x + four.y + four.z + four.w;
}
BUG(misaligned_shared, "misaligned", 1) {
    __shared__ volatile int words[4];
    if (T == 0) *(volatile double*)(words + one) = 1;  // here
}

BUG(no_barrier_before_reading, "race", 1) {
    __shared__ int tile[64];
    tile[T] = 0;
    __syncthreads();
    tile[T] = in[T];  // here
    out[T] = tile[63 - T];  // here
}
BUG(no_barrier_before_overwriting, "race", 1) {
    __shared__ int tile[64];
    for (int round = 0; round < 2 * one; round++) {
        tile[T] = in[T] + round;  // here
        __syncthreads();
        out[T] += tile[63 - T];  // here
    }
}
BUG(lanes_taken_for_lock_step, "race", 1) {
    __shared__ int sums[64];
    sums[T] = in[T];
    __syncthreads();
    for (int step = 16 * one; step > 0; step /= 2)
        if (T < step) sums[T] += sums[T + step];  // here
    if (T == 0) out[0] = sums[0];
}
BUG(syncwarp_between_warps, "race", 1) {
    __shared__ int tile[64];
    tile[T] = 0;
    __syncthreads();
    tile[T] = in[T];  // here
    __syncwarp();
    out[T] = tile[T ^ 32];  // here
}
BUG(counter_without_atomics, "race", 1) {
    out[in[T] % 4] += 1;  // here
}
BUG(blocks_write_the_same_place, "race", 2) {
    out[T] = blockIdx.x + 1;  // here
}
BUG(syncthreads_between_blocks, "race", 2) {
    if (T == 0) in[blockIdx.x] = 100;  // here
    __syncthreads();
    if (T == 1) out[blockIdx.x] = in[blockIdx.x ^ 1];  // here
}
BUG(flag_without_a_fence, "race", 2) {
    if (T == 0 && blockIdx.x == 0) {
        in[0] = 100;  // here
        atomicExch(out, 1);
    } else if (T == 0) {
        while (atomicAdd(out, 0) == 0) {}
        __threadfence();
        out[1] = in[0];  // here
    }
}
BUG(fence_of_too_small_a_scope, "race", 2) {
    if (T == 0 && blockIdx.x == 0) {
        in[0] = 100;  // here
        __threadfence_block();
        atomicExch(out, 1);
    } else if (T == 0) {
        while (atomicAdd(out, 0) == 0) {}
        __threadfence();
        out[1] = in[0];  // here
    }
}
BUG(atomics_of_too_small_a_scope, "race", 2) {
    atomicAdd_block(out, 1);  // here
}
BUG(different_locks, "race", 1) {
    int* lock = out + T / 32;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    in[0] += 1;  // here
    __threadfence();
    atomicExch(lock, 0);
}
BUG(reset_beside_atomics, "race", 1) {
    if (T == 63) in[0] = 0;  // here
    else atomicAdd(in, 1);  // here
}

BUG(never_copied, "uninitialized", 1) {
    out[T] = raw[T] + 1;  // here
}
BUG(half_copied, "uninitialized", 1) {
    out[T] = raw[T] * 3;  // here
}
BUG(sum_never_cleared, "uninitialized", 1) {
    atomicAdd(raw, in[T]);  // here
}
BUG(half_a_shared_array, "uninitialized", 1) {
    __shared__ int tile[64];
    if (T < 32) tile[T] = in[T];
    __syncthreads();
    int mirrored = tile[63 - T];  // here
    out[T] = mirrored * 3 + in[T];
}
BUG(branch_on_a_shared_flag, "uninitialized", 1) {
    __shared__ volatile int found;
    if (in[T] == 1000) found = 1;
    __syncthreads();
    if (found == 1)  // here
        atomicAdd(out, 1);
}
BUG(shared_histogram_never_cleared, "uninitialized", 1) {
    __shared__ int bins[4];
    atomicAdd(&bins[in[T] % 4], 1);  // here
    __syncthreads();
    if (T < 4) out[T] = bins[T];
}
BUG(copy_not_waited_for, "uninitialized", 1) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + T, in + T, 4);
    __pipeline_commit();
    __syncthreads();
    out[T] = tile[T];  // here
}

BUG(barrier_in_both_arms, "divergent-barrier", 1) {
    if (T % 2) {
        atomicAdd(out, 1);
        __syncthreads();  // here
    } else {
        __syncthreads();  // here
        in[T] = 0;
    }
}
BUG(barrier_under_a_condition, "divergent-barrier", 1) {
    if (T < 16)
        __syncthreads();  // here
    out[T] = in[T];
}
BUG(barrier_in_an_uneven_loop, "divergent-barrier", 1) {
    int sum = 0;
    for (int i = T; i < 96 * one; i += 64) {
        sum += in[i % 64];
        __syncthreads();  // here
    }
    out[T] = sum;
}

BUG(lane_outside_its_mask, "member-mask", 1) {
    out[T] = __shfl_sync(0xffff, in[T], 0);  // here
}
BUG(mask_names_absent_lanes, "member-mask", 1) {
    int value = in[T];
    if (T % 32 < 16) value = __shfl_xor_sync(~0u, value, 1);  // here
    __syncthreads();
    out[T] = value;
}
BUG(masks_disagree, "member-mask", 1) {
    unsigned ayes = __ballot_sync(T % 32 < 16 ? 0x1ffff : 0xffff8000, in[T] > 9);  // here
    out[T] = ayes;
}

BUG(flag_that_nobody_sets, "deadlock", 2) {
    while (((volatile int*)out)[one] == 0) {}  // here
}
BUG(lock_never_released, "deadlock", 1) {
    while (atomicCAS(out, 0, 1)) {}  // here
    in[T] = 0;
}
BUG(warps_at_different_barriers, "deadlock", 1) {
    asm volatile("bar.sync %0, 64;" ::"r"(1 + T / 32));  // here
}

__device__ __noinline__ int depth(volatile int* above, int left) {
    volatile int own[8] = {*above + 1};
    return left == 0 ? *above : depth(own, left - 1) + own[0];  // here
}
BUG(deep_recursion, "stack-overflow", 1) {
    out[T] = depth(in, 10000 * one);  // here
}
BUG(large_alloca, "stack-overflow", 1) {
    volatile char* bytes = (char*)alloca(100000 * one);  // here
    bytes[T] = 1;
}

int main(int, char** argv) {
    int numbers[64], *in, *out, *raw;
    for (int i = 0; i < 64; i++) numbers[i] = i + 1;
    for (int** each : {&in, &out, &raw}) cudaMalloc(each, sizeof numbers);
    cudaMemcpy(in, numbers, sizeof numbers, cudaMemcpyDefault);
    cudaMemset(out, 0, sizeof numbers);
    if (!strcmp(argv[1], "half_copied")) cudaMemcpy(raw, in, sizeof numbers / 2, cudaMemcpyDefault);
    if (!strcmp(argv[1], "after_cudaFree")) cudaFree(raw), cudaMalloc(&in, sizeof numbers);
    Bug bug = bugs.at(argv[1]);
    for (int times = 0; times < 2; times++) bug.kernel<<<bug.blocks, 64, 64>>>(in, out, raw, 1);
    printf("status %d\n", cudaDeviceSynchronize());
}
