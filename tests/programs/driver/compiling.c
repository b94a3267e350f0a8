// Usage: compiling NVCC, in a folder that may be written. Kernels that are compiled as the program
// runs, by each of NVIDIA's means, and always asked for as machine code.
#include <nvJitLink.h>
#include <nvrtc.h>

#include "common.h"

static const char TEMPLATE[] =
    "namespace space { __device__ int more = 2;"
    "template <int N> __global__ void store(int *to) { *to = N + more; } }";
static const char CALLER[] =
    "extern __device__ int twice(int); extern \"C\" __global__ void store(int *to) { *to = twice(21); }";
static const char CALLEE[] = "__device__ int twice(int value) { return 2 * value; }";

static void stores(const char *name, int expected) {
    CUdeviceptr place = upload(NULL, 4);
    OK(LAUNCH(kernel(name), 1, 1, 0, &place));
    EQUAL(read_int(place), expected);
}

static char *cubin_of(nvrtcProgram program, const char *option, size_t *size) {
    OK(nvrtcCompileProgram(program, 2, (const char *[]){"-arch=sm_86", option}));
    OK(nvrtcGetCUBINSize(program, size));
    char *cubin = malloc(*size);
    OK(nvrtcGetCUBIN(program, cubin));
    return cubin;
}

static void through_nvrtc(void) {
    nvrtcProgram program;
    const char *function, *variable;
    size_t size;
    CUdeviceptr more;
    OK(nvrtcCreateProgram(&program, TEMPLATE, "template.cu", 0, NULL, NULL));
    OK(nvrtcAddNameExpression(program, "space::store<30>"));
    OK(nvrtcAddNameExpression(program, "&space::more"));
    OK(cuModuleLoadData(&module, cubin_of(program, "-std=c++17", &size)));
    OK(nvrtcGetLoweredName(program, "space::store<30>", &function));
    OK(nvrtcGetLoweredName(program, "&space::more", &variable));
    stores(function, 32);
    OK(cuModuleGetGlobal(&more, NULL, module, variable));
    OK(cuMemsetD32(more, 12, 1));
    stores(function, 42);
}

static void add(nvJitLinkHandle link, const char *source, nvJitLinkInputType type) {
    nvrtcProgram program;
    size_t size;
    OK(nvrtcCreateProgram(&program, source, "part.cu", 0, NULL, NULL));
    char *input = cubin_of(program, "-rdc=true", &size);
    if (type == NVJITLINK_INPUT_PTX) {
        OK(nvrtcGetPTXSize(program, &size));
        OK(nvrtcGetPTX(program, input = malloc(size)));
    }
    OK(nvJitLinkAddData(link, type, input, size, "part"));
}

static void logs(nvJitLinkHandle link, const char *words) {
    size_t size;
    OK(nvJitLinkGetErrorLogSize(link, &size));
    char *log = malloc(size);
    OK(nvJitLinkGetErrorLog(link, log));
    TRUE(strlen(log) + 1 == size && strstr(log, words));
}

static void through_nvjitlink(void) {
    nvJitLinkHandle link;
    size_t size;
    const char *options[] = {"-O3", "-arch=sm_86", "-maxrregcount=32", "-wrong"};
    EQUAL(nvJitLinkCreate(&link, 1, options), NVJITLINK_ERROR_MISSING_ARCH);
    EQUAL(nvJitLinkCreate(&link, 4, options), NVJITLINK_ERROR_UNRECOGNIZED_OPTION);
    OK(nvJitLinkCreate(&link, 3, options));
    add(link, CALLER, NVJITLINK_INPUT_PTX);
    TRUE(nvJitLinkComplete(link));
    logs(link, "undefined reference");
    EQUAL(nvJitLinkAddData(link, NVJITLINK_INPUT_LTOIR, "", 1, NULL), NVJITLINK_ERROR_INVALID_INPUT);
    logs(link, "without -dlto");
    add(link, CALLEE, NVJITLINK_INPUT_CUBIN);
    OK(nvJitLinkComplete(link));
    OK(nvJitLinkGetLinkedCubinSize(link, &size));
    char *cubin = malloc(size);
    OK(nvJitLinkGetLinkedCubin(link, cubin));
    OK(nvJitLinkDestroy(&link));
    OK(cuModuleLoadData(&module, cubin));
    stores("store", 42);
}

static void through_nvcc(const char *nvcc) {
    char command[4096];
    FILE *source = fopen("child.cu", "w");
    fprintf(source, "%s\n%s\n", CALLEE, CALLER);
    fclose(source);
    snprintf(command, sizeof command, "'%s' -cubin -arch=sm_86 child.cu", nvcc);
    OK(system(command));
    OK(cuModuleLoad(&module, "child.cubin"));
    stores("store", 42);
}

int main(int argc, char **argv) {
    OK(cuInit(0));
    OK(cuCtxCreate(&context, 0, 0));
    through_nvrtc(), through_nvjitlink(), through_nvcc(argv[1]);
}
