// CU_JIT_MAX_REGISTERS limits a kernel by whichever way it is given, and changes no result.
#include "common.h"

enum { VALUES = 80, THREADS = 64, ROUNDS = 3 };
static CUjit_option option[] = {CU_JIT_MAX_REGISTERS};
#define LIMIT(count) 1, option, (void *[]){(void *)count}

static unsigned count_down(unsigned n) { return n % 4 ? count_down(n - 1) * 3 ^ n : n; }

// Checks a kernel of `module` against the CPU, and gives the registers that it uses.
static int registers(int calls) {
    static unsigned values[VALUES][THREADS], out[VALUES][THREADS];
    CUfunction function = kernel(calls ? "crowded_caller" : "crowded");
    uint32_t seed = 1;
    int count;
    EACH(i, VALUES) EACH(t, THREADS) values[i][t] = next_random(&seed);
    CUdeviceptr memory = upload(values, sizeof values);
    OK(LAUNCH(function, 1, THREADS, 0, &memory, &(int){ROUNDS}));
    OK(cuMemcpyDtoH(out, memory, sizeof out));
    EACH(round, ROUNDS) EACH(i, VALUES) EACH(t, THREADS) {
        values[i][t] = (calls && !i ? count_down(values[i][t]) : values[i][t]) ^ values[(i + 1) % VALUES][t] >> 1;
    }
    OK(memcmp(out, values, sizeof out));
    OK(cuFuncGetAttribute(&count, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    return count;
}

static void load_linked(CUlinkState link) {
    void *cubin;
    OK(cuLinkComplete(link, &cubin, NULL));
    OK(cuModuleLoadData(&module, cubin));
    OK(cuLinkDestroy(link));
}

int main(int argc, char **argv) {
    static char text[1 << 20];
    CUlinkState link;
    CUlibrary library;
    TRUE(fread(text, 1, sizeof text - 1, fopen(argv[1], "r")));
    start(argv[1]);
    TRUE(registers(0) >= VALUES);

    OK(cuModuleLoadDataEx(&module, text, LIMIT(57)));
    TRUE(registers(0) <= 57);

    OK(cuLibraryLoadData(&library, text, option, (void *[]){(void *)1}, 1, NULL, NULL, 0));
    OK(cuLibraryGetModule(&module, library));
    TRUE(registers(0) <= 24);
    TRUE(registers(1) <= 128);

    OK(cuLinkCreate(LIMIT(57), &link));
    OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, argv[1], 0, NULL, NULL));
    load_linked(link);
    TRUE(registers(0) <= 57);

    OK(cuLinkCreate(LIMIT(57), &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text, strlen(text) + 1, NULL, LIMIT(38)));
    load_linked(link);
    TRUE(registers(0) <= 38);
}
