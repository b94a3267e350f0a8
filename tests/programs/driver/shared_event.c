// An event that one process records holds up a stream of another, and neither's host.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { ROUNDS = 3 };
static int peer;

/// Returns when the other process has come as far.
static void meet(void) {
    char sign = 0;
    TRUE(write(peer, &sign, 1) == 1 && read(peer, &sign, 1) == 1);
}

static void record(volatile int *gate, CUstream stream) {
    CUevent event;
    CUipcEventHandle handle;
    INVALID(cuEventCreate(&event, CU_EVENT_INTERPROCESS));
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&handle, event));
    EQUAL(write(peer, &handle, sizeof handle), sizeof handle);
    EACH(round, ROUNDS) {
        meet();
        OK(cuStreamWaitValue32(stream, (CUdeviceptr)gate, round + 1, CU_STREAM_WAIT_VALUE_GEQ));
        OK(cuEventRecord(event, stream));
        meet();
        meet();
        *gate = round + 1;
    }
    meet();
    // More records than its page has room for.
    EACH(i, 600) OK(cuEventRecord(event, stream));
    OK(cuEventSynchronize(event) | cuEventDestroy(event));
    meet();
}

static void await(volatile int *passed, CUstream stream) {
    CUevent event, stale;
    CUipcEventHandle handle, nonsense = {0};
    EQUAL(read(peer, &handle, sizeof handle), sizeof handle);
    EQUAL(cuIpcOpenEventHandle(&event, nonsense), CUDA_ERROR_INVALID_HANDLE);
    OK(cuIpcOpenEventHandle(&event, handle));
    EACH(round, ROUNDS) {
        OK(cuEventQuery(event));
        meet();
        meet();
        OK(cuStreamWaitEvent(stream, event, 0));
        OK(cuStreamWriteValue32(stream, (CUdeviceptr)passed, round + 1, 0));
        usleep(50000);
        EQUAL(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        EQUAL(*passed, round);
        meet();
        OK(cuEventSynchronize(event) | cuStreamSynchronize(stream));
        EQUAL(*passed, round + 1);
    }
    meet();
    meet();
    EQUAL(cuIpcOpenEventHandle(&stale, handle), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventDestroy(event));
}

int main(int argc, char **argv) {
    int ends[2], status = 0, *word;
    CUstream stream;
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pid_t child = fork();
    peer = ends[!child];
    close(ends[!!child]);
    start(argv[1]);
    OK(cuMemAllocHost((void **)&word, sizeof *word) | cuStreamCreate(&stream, 0));
    *word = 0;
    (child ? record : await)(word, stream);
    if (child) wait(&status);
    EQUAL(status, 0);
}
