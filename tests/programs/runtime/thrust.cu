// Thrust's sort, scan and reduction.
#include <algorithm>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>
#include <vector>

#include "../check.h"

struct Square {
    __host__ __device__ long operator()(int x) const { return long(x) * x; }
};

int main() {
    uint32_t seed = 1;
    std::vector<int> host(20000), result(host.size());
    long squares = 0;
    for (int &value : host) squares += Square()(value = next_random(&seed) % 9999);
    thrust::device_vector<int> device(host.begin(), host.end());
    EQUAL(thrust::transform_reduce(device.begin(), device.end(), Square(), 0L, thrust::plus<long>()), squares);
    thrust::sort(device.begin(), device.end());
    thrust::inclusive_scan(device.begin(), device.end(), device.begin());
    thrust::copy(device.begin(), device.end(), result.begin());
    std::sort(host.begin(), host.end());
    std::partial_sum(host.begin(), host.end(), host.begin());
    TRUE(result == host);
}
