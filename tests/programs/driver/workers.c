// Usage: workers PTX KILLS, with a cold cache and the debug log. The compiler's processes are not
// this one's children. The first KILLS of them are killed before their first job.
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static int kills;

// Stands in front of the C library's, and so reads the log.
ssize_t write(int file, const void *bytes, size_t size) {
    char line[64] = {0};
    int worker;
    memcpy(line, bytes, size < sizeof line ? size : sizeof line - 1);
    if (kills && sscanf(line, "carmine: started compile worker %d", &worker) == 1) {
        OK(kill(worker, SIGKILL));
        kills--;
    }
    return syscall(SYS_write, file, bytes, size);
}

int main(int argc, char **argv) {
    CUfunction function;
    start(argv[1]);
    kills = atoi(argv[2]);
    printf("%d\n", cuModuleGetFunction(&function, module, "saxpy"));
    EQUAL(kills, 0);
    OK(cuModuleGetFunction(&function, module, "saxpy"));
    TRUE(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}
