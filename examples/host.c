// Runs the kernels of kernels.cu through the CUDA driver API, and checks each against the CPU.
// Usage: host kernels.ptx
#include <cuda.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 40000, SIDE = 100, BODIES = 600, BINS = 64 };

static CUmodule module;
static float x[N], y[N];
static double expected[N], actual[N];
static int failures;

#define CUDA(call) check(call, #call)

static void check(CUresult status, const char* call) {
    if (status == CUDA_SUCCESS) return;
    const char* name = "an unknown error";
    cuGetErrorName(status, &name);
    fprintf(stderr, "%s: %s\n", call, name);
    exit(1);
}

// Device memory with a copy of `values`, or zeros.
static CUdeviceptr buffer(const void* values, size_t size) {
    CUdeviceptr address;
    CUDA(cuMemAlloc(&address, size));
    CUDA(values ? cuMemcpyHtoD(address, values, size) : cuMemsetD8(address, 0, size));
    return address;
}

static void launch(const char* name, int blocks_x, int blocks_y, int threads_x, int threads_y, void** arguments) {
    CUfunction kernel;
    CUDA(cuModuleGetFunction(&kernel, module, name));
    CUDA(cuLaunchKernel(kernel, blocks_x, blocks_y, 1, threads_x, threads_y, 1, 0, NULL, arguments, NULL));
    CUDA(cuCtxSynchronize());
    printf("%-12s %4d blocks  ", name, blocks_x * blocks_y);
}

static void fetch_floats(CUdeviceptr address, int count) {
    static float values[N];
    CUDA(cuMemcpyDtoH(values, address, count * sizeof(float)));
    for (int i = 0; i < count; i++) actual[i] = values[i];
}

// Errors are measured against the largest expected value.
static void compare(int count, double tolerance) {
    double scale = 0, worst = 0;
    for (int i = 0; i < count; i++) {
        double error = fabs(actual[i] - expected[i]);
        scale = fmax(scale, fabs(expected[i]));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    int matches = worst <= tolerance * scale;
    failures += !matches;
    printf("GPU %-12.7g CPU %-12.7g largest error of %5d: %.1e  %s\n", actual[count - 1], expected[count - 1],
           count, worst / scale, matches ? "ok" : "WRONG");
}

static void saxpy(CUdeviceptr input) {
    int n = N;
    float a = 2.5f;
    CUdeviceptr output = buffer(y, sizeof y);
    launch("saxpy", (N + 255) / 256, 1, 256, 1, (void*[]){&n, &a, &input, &output});
    fetch_floats(output, N);
    for (int i = 0; i < N; i++) expected[i] = fmaf(a, x[i], y[i]);
    compare(N, 0);
}

static void matmul(CUdeviceptr input) {
    int n = SIDE, tiles = (SIDE + 15) / 16;
    CUdeviceptr right = buffer(y, sizeof y), output = buffer(NULL, sizeof y);
    launch("matmul", tiles, tiles, 16, 16, (void*[]){&n, &input, &right, &output});
    fetch_floats(output, n * n);
    for (int i = 0; i < n * n; i++) {
        expected[i] = 0;
        for (int k = 0; k < n; k++) expected[i] += (double)x[i / n * n + k] * y[k * n + i % n];
    }
    compare(n * n, 2e-6);
}

static void reduce(CUdeviceptr input) {
    int n = N;
    CUdeviceptr output = buffer(NULL, sizeof(float));
    launch("reduce", 24, 1, 192, 1, (void*[]){&n, &input, &output});
    fetch_floats(output, 1);
    expected[0] = 0;
    for (int i = 0; i < N; i++) expected[0] += x[i];
    compare(1, 2e-6);
}

static void histogram(CUdeviceptr input) {
    int n = N;
    unsigned bins[BINS];
    CUdeviceptr output = buffer(NULL, sizeof bins);
    launch("histogram", (N + 255) / 256, 1, 256, 1, (void*[]){&n, &input, &output});
    CUDA(cuMemcpyDtoH(bins, output, sizeof bins));
    for (int i = 0; i < BINS; i++) actual[i] = bins[i], expected[i] = 0;
    for (int i = 0; i < N; i++) expected[(int)(x[i] * BINS)]++;
    compare(BINS, 0);
}

static void nbody(CUdeviceptr input) {
    int n = BODIES;
    CUdeviceptr output = buffer(NULL, 3 * BODIES * sizeof(float));
    launch("nbody", (BODIES + 63) / 64, 1, 64, 1, (void*[]){&n, &input, &output});
    fetch_floats(output, 3 * BODIES);
    for (int i = 0; i < 3 * BODIES; i++) {
        const float* own = &x[i / 3 * 4];
        expected[i] = 0;
        for (const float* other = x; other < x + 4 * BODIES; other += 4) {
            double squared = 0.01f;
            for (int axis = 0; axis < 3; axis++) squared += pow(other[axis] - own[axis], 2);
            expected[i] += (other[i % 3] - own[i % 3]) * other[3] * pow(squared, -1.5);
        }
    }
    compare(3 * BODIES, 1e-5);
}

static void damped_wave(CUdeviceptr input) {
    int n = N / 4;
    CUdeviceptr output = buffer(NULL, n * sizeof(double));
    launch("damped_wave", (n + 127) / 128, 1, 128, 1, (void*[]){&n, &input, &output});
    CUDA(cuMemcpyDtoH(actual, output, n * sizeof(double)));
    for (int i = 0; i < n; i++) expected[i] = sin((double)x[i] * i * i * i) * exp(-3.0 * x[i]);
    compare(n, 1e-15);
}

int main(int argc, char** argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s kernels.ptx\n", argv[0]), 2;
    CUdevice device;
    CUcontext context;
    char name[256];
    CUDA(cuInit(0));
    CUDA(cuDeviceGet(&device, 0));
    CUDA(cuDeviceGetName(name, sizeof name, device));
    CUDA(cuCtxCreate(&context, 0, device));
    CUDA(cuModuleLoad(&module, argv[1]));
    printf("on %s\n", name);

    for (int i = 0; i < N; i++) x[i] = (rand() >> 7) / 16777216.0f, y[i] = (rand() >> 7) / 16777216.0f;
    CUdeviceptr input = buffer(x, sizeof x);
    saxpy(input);
    matmul(input);
    reduce(input);
    histogram(input);
    nbody(input);
    damped_wave(input);

    CUDA(cuModuleUnload(module));
    CUDA(cuCtxDestroy(context));
    puts(failures ? "some kernels differ from the CPU" : "all 6 kernels match the CPU");
    return failures != 0;
}
