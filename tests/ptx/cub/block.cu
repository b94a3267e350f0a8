// CUB's block-wide algorithms. Each thread of a block has four items.
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

constexpr int THREADS = 128;
using Items = unsigned[4];

template <class Algorithm, class Run>
__device__ void each_block(const Items* input, Items* output, Run run) {
    __shared__ typename Algorithm::TempStorage storage;
    int thread = blockIdx.x * THREADS + threadIdx.x;
    Items items;
    memcpy(items, input[thread], sizeof items);
    run(Algorithm(storage), items);
    memcpy(output[thread], items, sizeof items);
}

extern "C" __global__ void radix_sort(const Items* input, Items* output) {
    each_block<cub::BlockRadixSort<unsigned, THREADS, 4>>(
        input, output, [](auto&& sort, Items& items) { sort.Sort(items); });
}

extern "C" __global__ void merge_sort(const Items* input, Items* output) {
    each_block<cub::BlockMergeSort<unsigned, THREADS, 4>>(input, output, [](auto&& sort, Items& items) {
        sort.Sort(items, [](unsigned a, unsigned b) { return a < b; });
    });
}

extern "C" __global__ void scan(const Items* input, Items* output) {
    each_block<cub::BlockScan<unsigned, THREADS>>(
        input, output, [](auto&& scan, Items& items) { scan.InclusiveSum(items, items); });
}

extern "C" __global__ void reduce(const Items* input, Items* output) {
    each_block<cub::BlockReduce<unsigned, THREADS>>(input, output, [](auto&& reduce, Items& items) {
        unsigned total = reduce.Sum(items);
        for (unsigned& item : items) item = threadIdx.x == 0 ? total : 0;
    });
}
