// Cooperative groups: tiles, and a barrier over the whole grid.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "../check.h"

namespace cg = cooperative_groups;

__global__ void rotate_and_sum(int *values, int *total, int rounds) {
    cg::grid_group grid = cg::this_grid();
    int i = grid.thread_rank();
    for (int round = 0; round < rounds; round++) {
        int next = values[(i + blockDim.x) % grid.size()];
        grid.sync();
        values[i] = next + 1;
        grid.sync();
    }
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int sum = cg::reduce(tile, values[i], cg::plus<int>());
    if (tile.thread_rank() == 0) atomicAdd(total, sum);
}

int main() {
    const int blocks = 4, threads = 96, n = blocks * threads;
    int *values = managed<int>(n), *total = managed<int>(1), rounds = 3;
    EACH(i, n) values[i] = i;
    void *arguments[] = {&values, &total, &rounds};
    OK(cudaLaunchCooperativeKernel((void *)rotate_and_sum, blocks, threads, arguments));
    FINISH();
    EACH(i, n) EQUAL(values[i], (i + rounds * threads) % n + rounds);
    EQUAL(*total, n * (n - 1) / 2 + n * rounds);
    EQUAL(cudaLaunchCooperativeKernel((void *)rotate_and_sum, 1 << 20, threads, arguments),
          cudaErrorCooperativeLaunchTooLarge);
}
