// Six kinds of kernel over many blocks, each against the CPU.
#include "common.h"

enum { N = 10007, SIDE = 70, BODIES = 300 };
static uint32_t seed = 1;

static void saxpy(void) {
    static float x[N], y[N], out[N];
    EACH(i, N) x[i] = random_float(&seed), y[i] = random_float(&seed);
    CUdeviceptr dx = upload(x, sizeof x), dy = upload(y, sizeof y);
    OK(LAUNCH(kernel("saxpy"), (N + 127) / 128, 128, 0, &(int){N}, &(float){2.5f}, &dx, &dy));
    OK(cuMemcpyDtoH(out, dy, sizeof out));
    EACH(i, N) NEAR(out[i], fmaf(2.5f, x[i], y[i]), 0);
}

static void matmul(void) {
    static float a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
    EACH(i, SIDE) EACH(j, SIDE) a[i][j] = random_float(&seed), b[i][j] = random_float(&seed);
    CUdeviceptr da = upload(a, sizeof a), db = upload(b, sizeof b), dc = upload(NULL, sizeof c);
    void *arguments[] = {&(int){SIDE}, &da, &db, &dc};
    OK(cuLaunchKernel(kernel("matmul"), 5, 5, 1, 16, 16, 1, 0, 0, arguments, NULL));
    OK(cuMemcpyDtoH(c, dc, sizeof c));
    EACH(i, SIDE) EACH(j, SIDE) {
        float sum = 0;
        EACH(k, SIDE) sum = fmaf(a[i][k], b[k][j], sum);
        NEAR(c[i][j], sum, 0);
    }
}

static void reduce(void) {
    static int values[N];
    int sum = 0;
    EACH(i, N) sum += values[i] = (int)(next_random(&seed) % 2001) - 1000;
    CUdeviceptr in = upload(values, sizeof values), total = upload(NULL, sizeof sum);
    OK(LAUNCH(kernel("reduce"), 13, 96, 0, &(int){N}, &in, &total));
    EQUAL(read_int(total), sum);
}

static void histogram(void) {
    static unsigned char bytes[N];
    unsigned expected[256] = {0}, bins[256];
    EACH(i, N) expected[bytes[i] = next_random(&seed) % 200]++;
    CUdeviceptr in = upload(bytes, sizeof bytes), out = upload(NULL, sizeof bins);
    OK(LAUNCH(kernel("histogram"), 9, 256, 0, &(int){N}, &in, &out));
    OK(cuMemcpyDtoH(bins, out, sizeof bins));
    EACH(i, 256) EQUAL(bins[i], expected[i]);
}

static void gravity(void) {
    static float bodies[BODIES][4], pulls[BODIES][4];
    EACH(i, BODIES) EACH(axis, 4) bodies[i][axis] = random_float(&seed);
    CUdeviceptr in = upload(bodies, sizeof bodies), out = upload(NULL, sizeof pulls);
    OK(LAUNCH(kernel("gravity"), 5, 64, 0, &(int){BODIES}, &in, &out));
    OK(cuMemcpyDtoH(pulls, out, sizeof pulls));
    EACH(i, BODIES) EACH(axis, 3) {
        double pull = 0;
        EACH(j, BODIES) {
            double square = 0.01;
            EACH(k, 3) square += pow(bodies[j][k] - bodies[i][k], 2);
            pull += (bodies[j][axis] - bodies[i][axis]) * bodies[j][3] / pow(square, 1.5);
        }
        NEAR(pulls[i][axis], pull, 1e-4);
    }
}

static void damped_wave(void) {
    static double x[N], out[N];
    EACH(i, N) x[i] = random_float(&seed) * pow(10, i % 8);
    CUdeviceptr memory = upload(x, sizeof x);
    OK(LAUNCH(kernel("damped_wave"), (N + 63) / 64, 64, 0, &(int){N}, &memory));
    OK(cuMemcpyDtoH(out, memory, sizeof out));
    EACH(i, N) NEAR(out[i], sin(x[i]) * exp(-fabs(x[i]) / 1e6), 1e-15);
}

int main(int argc, char **argv) {
    start(argv[1]);
    saxpy(), matmul(), reduce(), histogram(), gravity(), damped_wave();
}
