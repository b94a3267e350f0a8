// A GPU for ROCr's model interface (`HSA_MODEL_LIB`, version 0.4). It completes each packet and
// runs nothing, which is all that loading a code object needs of a GPU.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { INVALID_PACKET = 1 };

struct signal {
    int64_t kind;
    _Atomic int64_t value;
    uint64_t mailbox;
    uint32_t event;
};

struct packet {
    _Atomic uint16_t header;
    char body[54];
    struct signal *completion;
};

struct queue_info {
    struct packet *ring;
    _Atomic uint64_t *write_index, *read_index, *doorbell;
    uint32_t ring_bytes, type;
};

struct queue {
    struct queue_info info;
    atomic_bool closed;
    pthread_t thread;
};

static void (*set_event)(void *data, unsigned event);
static void *event_data;

static void *serve(void *argument) {
    struct queue *queue = argument;
    size_t slots = queue->info.ring_bytes / sizeof(struct packet);
    while (!queue->closed) {
        struct packet *packet = &queue->info.ring[*queue->info.read_index % slots];
        if ((packet->header & 0xff) == INVALID_PACKET) {
            usleep(50);
            continue;
        }
        struct signal *completion = packet->completion;
        packet->header = INVALID_PACKET;
        ++*queue->info.read_index;
        if (completion) {
            unsigned event = completion->event;
            completion->value--;
            set_event(event_data, event);
        }
    }
    return NULL;
}

static void *create(void) { return &event_data; }
static void ignore() {}

static void *open_queue(void *model, const struct queue_info *info) {
    struct queue *queue = calloc(1, sizeof *queue);
    queue->info = *info;
    return pthread_create(&queue->thread, NULL, serve, queue) ? NULL : queue;
}

static void close_queue(void *model, struct queue *queue) {
    queue->closed = 1;
    pthread_join(queue->thread, NULL);
    free(queue);
}

static void receive_set_event(void *model, void (*function)(void *, unsigned), void *data) {
    set_event = function;
    event_data = data;
}

const void *get_hsakmt_model_functions(void) {
    static const struct {
        uint32_t major, minor;
        void *create, *destroy, *aperture, *allocated, *freed, *notify, *wait;
        void *open_queue, *receive_set_event, *close_queue;
    } functions = {0, 4, create, ignore, ignore, ignore, ignore, ignore, ignore,
                   open_queue, receive_set_event, close_queue};
    return &functions;
}
