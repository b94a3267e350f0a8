// A GEMM through nvcuda::wmma, with the epilogue applied to the fragments' own elements.
#include <cstdio>
#include <mma.h>
#include <vector>

using namespace nvcuda::wmma;

constexpr int M = 48, N = 64, K = 80;

__global__ void gemm(const half *a, const half *b, float *c) {
  int row = threadIdx.x / 32 * 16, column = blockIdx.x * 16;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> total, old;
  fill_fragment(total, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, a + row * K + k, K);
    load_matrix_sync(right, b + column * K + k, K);
    mma_sync(total, left, right, total);
  }
  load_matrix_sync(old, c + row * N + column, N, mem_row_major);
  for (int at = 0; at < total.num_elements; at++) total.x[at] = 2 * total.x[at] - old.x[at];
  store_matrix_sync(c + row * N + column, total, N, mem_row_major);
}

// Small integers, so that every sum is exact.
template <class T> T *random_matrix(int size) {
  T *values;
  cudaMallocManaged(&values, size * sizeof(T));
  for (int at = 0; at < size; at++) values[at] = T(float(rand() % 31 - 15));
  return values;
}

int main() {
  half *a = random_matrix<half>(M * K), *b = random_matrix<half>(N * K);
  float *c = random_matrix<float>(M * N);
  std::vector<float> old(c, c + M * N);
  gemm<<<N / 16, M / 16 * 32>>>(a, b, c);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  int right = 0;
  for (int at = 0; at < M * N; at++) {
    float sum = 0;
    for (int k = 0; k < K; k++) sum += float(a[at / N * K + k]) * float(b[at % N * K + k]);
    right += c[at] == 2 * sum - old[at];
  }
  printf("%d of %d right\n", right, M * N);
}
