// Usage: host LIBRARY. Three copies of the runtime: the program's, a linked one, and one opened later.
#include <dlfcn.h>

#include <thread>

#include "../check.h"

extern "C" int linked(int value);

// It is named as the API's functions are, and must stay the program's.
extern "C" __attribute__((noinline)) int cudaOwnFunction(int value) {
    printf("%d\n", value);
    return value;
}

__global__ void add(int *value, int more) { *value += more; }

int main(int, char **arguments) {
    int *value = managed<int>(1);
    add<<<1, 1>>>(value, 7);
    FINISH();
    *value = linked(*value);
    EACH(turn, 2) {
        void *library = dlopen(arguments[1], RTLD_NOW);
        TRUE(library);
        std::thread([&] { *value = ((int (*)(int))dlsym(library, "opened"))(*value); }).join();
        OK(dlclose(library));
    }
    add<<<1, 1>>>(value, 1);
    FINISH();
    cudaOwnFunction(*value);
}
