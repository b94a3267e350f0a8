// Usage: timer FACTOR. On the emulator, %globaltimer goes FACTOR times as fast as the host's clock.
#include <time.h>
#include <unistd.h>

#include "common.h"

static const char PTX[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".visible .entry now(.param .u64 to) { .reg .b64 a, t; ld.param.u64 a, [to];"
    "mov.u64 t, %globaltimer; st.global.u64 [a], t; ret; }";

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

struct reading {
    uint64_t before, timer, after;
};

static struct reading read_timer(CUdeviceptr place) {
    struct reading reading = {now()};
    OK(LAUNCH(kernel("now"), 1, 1, 0, &place));
    OK(cuMemcpyDtoH(&reading.timer, place, 8));
    reading.after = now();
    return reading;
}

int main(int argc, char **argv) {
    OK(cuInit(0));
    OK(cuCtxCreate(&context, 0, 0));
    OK(cuModuleLoadData(&module, PTX));
    CUdeviceptr place = upload(NULL, 8);
    read_timer(place);
    struct reading first = read_timer(place);
    usleep(200000);
    struct reading second = read_timer(place);
    uint64_t passed = (second.timer - first.timer) / atoi(argv[1]);
    TRUE(second.before - first.after <= passed && passed <= second.after - first.before);
}
