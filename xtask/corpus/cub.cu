// Instantiates the device-wide algorithms of CUB and Thrust, for their kernels' PTX. Never run.
#include <cub/cub.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sequence.h>
#include <thrust/transform_reduce.h>

struct IsOdd {
    __host__ __device__ bool operator()(int x) const { return x & 1; }
};

struct Square {
    __host__ __device__ double operator()(double x) const { return x * x; }
};

void instantiate(void* temp, size_t& bytes, int* ints, float* floats, double* doubles,
                 unsigned char* pixels, cub::KeyValuePair<int, float>* best, int n) {
    cub::DeviceRadixSort::SortKeys(temp, bytes, floats, floats + n, n);
    cub::DeviceRadixSort::SortPairs(temp, bytes, ints, ints + n, doubles, doubles + n, n);
    cub::DeviceMergeSort::SortKeys(temp, bytes, ints, n, thrust::greater<int>());
    cub::DeviceScan::ExclusiveSum(temp, bytes, ints, ints + n, n);
    cub::DeviceScan::InclusiveSum(temp, bytes, doubles, doubles + n, n);
    cub::DeviceReduce::Sum(temp, bytes, floats, floats + n, n);
    cub::DeviceReduce::ArgMax(temp, bytes, floats, best, n);
    cub::DeviceSegmentedReduce::Min(temp, bytes, ints, ints + n, n, ints, ints + 1);
    cub::DeviceSelect::If(temp, bytes, ints, ints + n, ints + 2 * n, n, IsOdd());
    cub::DeviceRunLengthEncode::Encode(temp, bytes, ints, ints + n, ints + 2 * n, ints + 3 * n, n);
    cub::DeviceHistogram::HistogramEven(temp, bytes, pixels, ints, 257, 0, 256, n);
    thrust::sequence(thrust::device, ints, ints + n);
    thrust::transform_reduce(thrust::device, doubles, doubles + n, Square(), 0.0, thrust::plus<double>());
}
