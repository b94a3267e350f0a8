// A benchmark: what cuLaunchKernel costs beside hipModuleLaunchKernel, for one kernel in one process.
// Arguments: the PTX of kernels.cu, its code object, and the HIP library.
#include <dlfcn.h>
#include <time.h>

#include "common.h"

enum { ROUNDS = 301, LAUNCHES = 100 };
typedef int (*Call)();

// The calling thread's own CPU time, so that the device and other programs do not count.
static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    static double times[2][ROUNDS];
    void *hip_module, *functions[2], *streams[2], *hip = dlopen(argv[3], RTLD_NOW);
    start(argv[1]);
    CUdeviceptr value = upload(NULL, 4);
    void *arguments[] = {&value, &(int){1}};
    functions[0] = kernel("add");
    OK(cuStreamCreate((CUstream *)&streams[0], 0));
    OK(((Call)dlsym(hip, "hipModuleLoad"))(&hip_module, argv[2]));
    OK(((Call)dlsym(hip, "hipModuleGetFunction"))(&functions[1], hip_module, "add"));
    OK(((Call)dlsym(hip, "hipStreamCreate"))(&streams[1]));
    __typeof__(cuLaunchKernel) *launch[] = {cuLaunchKernel, dlsym(hip, "hipModuleLaunchKernel")};
    EACH(round, ROUNDS) EACH(side, 2) {
        double before = microseconds();
        EACH(i, LAUNCHES) OK(launch[side](functions[side], 1, 1, 1, 1, 1, 1, 0, streams[side], arguments, NULL));
        times[side][round] = (microseconds() - before) / LAUNCHES;
        OK(cuCtxSynchronize());
    }
    EQUAL(read_int(value), 2 * ROUNDS * LAUNCHES);
    EACH(side, 2) qsort(times[side], ROUNDS, sizeof(double), ascending);
    double cuda = times[0][ROUNDS / 2], direct = times[1][ROUNDS / 2];
    printf("median CPU time of a launch: cuLaunchKernel %.2f us, hipModuleLaunchKernel %.2f us; %.2f us more\n",
           cuda, direct, cuda - direct);
    return cuda - direct > fmax(1, direct / 10);
}
