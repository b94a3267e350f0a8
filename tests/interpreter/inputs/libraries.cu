// CUB's and Thrust's algorithms, on a number of items that fills no tile.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/cub.cuh>
#include <numeric>
#include <vector>

#include "../../programs/check.h"

struct ByLowBits {
    __host__ __device__ bool operator()(int a, int b) const { return a % 1024 < b % 1024; }
};
struct IsOdd {
    __host__ __device__ bool operator()(int a) const { return a % 2; }
};

template <typename T> void same(const thrust::device_vector<T>& device, const std::vector<T>& host, size_t count) {
    thrust::host_vector<T> copy = device;
    TRUE(std::equal(host.begin(), host.begin() + count, copy.begin()));
}

int main() {
    const int n = 10007;
    uint32_t state = 1;
    std::vector<int> host(n), wanted(n);
    for (int& item : host) item = next_random(&state) % 5000;
    thrust::device_vector<int> items = host, results(n);

    EQUAL(thrust::reduce(items.begin(), items.end()), std::accumulate(host.begin(), host.end(), 0));
    thrust::inclusive_scan(items.begin(), items.end(), results.begin());
    std::partial_sum(host.begin(), host.end(), wanted.begin());
    same(results, wanted, n);

    thrust::copy_if(items.begin(), items.end(), results.begin(), IsOdd());
    same(results, wanted, std::copy_if(host.begin(), host.end(), wanted.begin(), IsOdd()) - wanted.begin());

    thrust::stable_sort(items.begin(), items.end(), ByLowBits());
    std::stable_sort(host.begin(), host.end(), ByLowBits());
    same(items, host, n);
    thrust::sort(items.begin(), items.end());
    std::sort(host.begin(), host.end());
    same(items, host, n);

    thrust::device_vector<int> keys(n), bins(50);
    auto ends = thrust::reduce_by_key(items.begin(), items.end(), items.begin(), keys.begin(), results.begin());
    size_t distinct = std::unique_copy(host.begin(), host.end(), wanted.begin()) - wanted.begin();
    EQUAL(ends.first - keys.begin(), distinct);
    same(keys, wanted, distinct);

    void* room = nullptr;
    size_t size = 0;
    EACH(pass, 2) {
        OK(cub::DeviceHistogram::HistogramEven(room, size, items.data().get(), bins.data().get(), 51, 0, 5000, n));
        OK(pass ? cudaFree(room) : cudaMalloc(&room, size));
    }
    std::fill(wanted.begin(), wanted.end(), 0);
    for (int item : host) wanted[item / 100]++;
    same(bins, wanted, 50);
}
