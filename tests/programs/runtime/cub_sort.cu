// CUB's device-wide radix sort of 100,000 pairs.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "../check.h"

int main() {
    const int n = 100000;
    uint32_t seed = 1;
    float *keys = managed<float>(2 * n);
    int *values = managed<int>(2 * n);
    size_t size;
    EACH(i, n) keys[i] = int(next_random(&seed) % 50001) - 25000.5f, values[i] = i;
    OK(cub::DeviceRadixSort::SortPairs(nullptr, size, keys, keys + n, values, values + n, n));
    OK(cub::DeviceRadixSort::SortPairs(managed<char>(size), size, keys, keys + n, values, values + n, n));
    FINISH();
    std::stable_sort(values, values + n, [&](int a, int b) { return keys[a] < keys[b]; });
    EACH(i, n) TRUE(values[n + i] == values[i] && keys[n + i] == keys[values[i]]);
}
