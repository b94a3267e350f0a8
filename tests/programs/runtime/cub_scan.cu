// CUB's device-wide scan of 100,000 items, whose blocks wait for each other.
#include <cub/device/device_scan.cuh>

#include "../check.h"

int main() {
    const int n = 100000;
    uint32_t seed = 1;
    int *values = managed<int>(2 * n), sum = 0;
    size_t size;
    EACH(i, n) values[i] = next_random(&seed) % 1000;
    OK(cub::DeviceScan::ExclusiveSum(nullptr, size, values, values + n, n));
    OK(cub::DeviceScan::ExclusiveSum(managed<char>(size), size, values, values + n, n));
    FINISH();
    EACH(i, n) {
        EQUAL(values[n + i], sum);
        sum += values[i];
    }
}
