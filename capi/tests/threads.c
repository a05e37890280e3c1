// Checks the header's rules for threads: shared objects, callbacks and cancellation.
#define _POSIX_C_SOURCE 200809L
#include "expect.h"
#include <pthread.h>
#include <sched.h>

enum { THREAD_COUNT = 8, FRAME_COUNT = 20 };

static const pixjit_stream STREAM = {.size = sizeof STREAM, .format = "gray", .width = 16, .height = 4};
static pixjit_context *context;
static pixjit_frame *shared_frame;
static pixjit_graph *graphs[THREAD_COUNT];
static pthread_barrier_t barrier;
static int active_resolver_count, resolver_call_count, message_count;
static __thread bool is_in_pixjit;

static void count_message(void *unused, pixjit_log_level level, const char *message) {
    (void)unused, (void)level, (void)message;
    __atomic_add_fetch(&message_count, 1, __ATOMIC_SEQ_CST);
}

static const uint8_t *resolve_import(void *unused, const char *name, size_t *byte_count) {
    static const char text[] = "let twice(x) = 2*x;";
    (void)unused, (void)name;
    EXPECT(is_in_pixjit && __atomic_add_fetch(&active_resolver_count, 1, __ATOMIC_SEQ_CST) == 1);
    resolver_call_count++;
    sched_yield();
    __atomic_sub_fetch(&active_resolver_count, 1, __ATOMIC_SEQ_CST);
    *byte_count = sizeof text - 1;
    return (const uint8_t *)text;
}

static int read_first_sample(const pixjit_frame *frame) {
    pixjit_planes planes = {.size = sizeof planes};
    EXPECT_OK(pixjit_frame_map(frame, &planes, NULL));
    return planes.data[0][0];
}

// Creates the graph with index `argument`, and then runs the one that another thread created.
static void *create_and_run_graphs(void *argument) {
    size_t index = (size_t)argument, other = (index + 1) % THREAD_COUNT;
    char text[64];
    snprintf(text, sizeof text, "geq='import file%zu; twice(p(X,Y))+N+%zu'", index, index);
    pthread_barrier_wait(&barrier);
    is_in_pixjit = true;
    EXPECT_OK(pixjit_graph_parse(context, text, &graphs[index], NULL));
    EXPECT_OK(pixjit_graph_configure(graphs[index], &STREAM, 1, NULL));
    is_in_pixjit = false;
    pthread_barrier_wait(&barrier);
    for (int n = 0; n < FRAME_COUNT; n++) {
        pixjit_stream output = {.size = sizeof output};
        pixjit_frame *frame = NULL;
        EXPECT_OK(pixjit_graph_send(graphs[other], 0, shared_frame, n, NULL));
        EXPECT_OK(pixjit_graph_output(graphs[other], 0, &output, NULL));
        EXPECT_OK(pixjit_graph_receive(graphs[other], 0, &frame, NULL, NULL));
        EXPECT(read_first_sample(frame) == 2 * read_first_sample(shared_frame) + n + (int)other);
        pixjit_frame_free(&frame);
    }
    pixjit_graph_free(&graphs[other]);
    return NULL;
}

static void threads_share_const_objects_and_exchange_graphs(void) {
    pthread_t threads[THREAD_COUNT];
    pixjit_planes planes = {.size = sizeof planes};
    EXPECT_OK(pixjit_context_add_resolver(context, resolve_import, NULL, &error));
    EXPECT_OK(pixjit_frame_new(context, &STREAM, &shared_frame, &error));
    EXPECT_OK(pixjit_frame_map_write(shared_frame, &planes, &error));
    memset(planes.data[0], 30, planes.stride[0] * planes.height);
    EXPECT(!pthread_barrier_init(&barrier, NULL, THREAD_COUNT));
    for (size_t i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_create(&threads[i], NULL, create_and_run_graphs, (void *)i));
    for (size_t i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_join(threads[i], NULL));
    EXPECT(resolver_call_count >= THREAD_COUNT);
    pixjit_frame_free(&shared_frame);
}

static uint64_t get_dispatch_count(void) {
    pixjit_statistics statistics = {.size = sizeof statistics};
    EXPECT_OK(pixjit_context_statistics(context, &statistics, NULL));
    return statistics.dispatches;
}

static uint64_t idle_dispatch_count;

static void *cancel_once_running(void *handle) {
    while (get_dispatch_count() == idle_dispatch_count) sched_yield();
    pixjit_cancel_handle_cancel(handle);
    return NULL;
}

static void another_thread_cancels_a_frame(void) {
    // Only the first frame is slow.
    const char *text = "nullsrc=4096x2048,format=gray,geq='st(0,0);while(lt(st(0,ld(0)+1),not(N)*(30000+X+Y)),0);N'";
    pixjit_graph *graph = NULL;
    pixjit_cancel_handle *handle = NULL;
    pixjit_frame *frame = NULL;
    pthread_t thread;
    EXPECT_OK(pixjit_graph_parse(context, text, &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, NULL, 0, &error));
    EXPECT_OK(pixjit_cancel_handle_new(graph, &handle, &error));
    idle_dispatch_count = get_dispatch_count();
    EXPECT(!pthread_create(&thread, NULL, cancel_once_running, handle));
    EXPECT_ERROR(pixjit_graph_receive(graph, 0, &frame, NULL, &error), PIXJIT_ERROR_CANCELLED, "cancelled");
    EXPECT(!pthread_join(thread, NULL));
    pixjit_cancel_handle_cancel(handle), pixjit_cancel_handle_reset(handle);
    EXPECT_OK(pixjit_graph_receive(graph, 0, &frame, NULL, &error));
    EXPECT(read_first_sample(frame) == 1);
    pixjit_frame_free(&frame), pixjit_graph_free(&graph);
    pixjit_cancel_handle_cancel(handle), pixjit_cancel_handle_free(&handle);
}

static void a_graph_logs_and_compiles_after_its_context_is_freed(void) {
    pixjit_graph *graph = NULL;
    EXPECT_OK(pixjit_graph_parse(context, "geq='p(X,Y)*X-Y*Y'", &graph, &error));
    pixjit_context_free(&context);
    int earlier_count = __atomic_load_n(&message_count, __ATOMIC_SEQ_CST);
    EXPECT_OK(pixjit_graph_configure(graph, &STREAM, 1, &error));
    EXPECT_OK(pixjit_graph_wait_compiled(graph, &error));
    pixjit_graph_free(&graph);
    EXPECT(message_count > earlier_count);
}

int main(void) {
    pixjit_options options = {.size = sizeof options, .device = getenv("PIXJIT_DEVICE"), .log = count_message};
    EXPECT_OK(pixjit_context_new(&options, &context, &error));
    threads_share_const_objects_and_exchange_graphs();
    another_thread_cancels_a_frame();
    // Only Vulkan logs each compile.
    if (strcmp(pixjit_context_device_name(context), "cpu")) a_graph_logs_and_compiles_after_its_context_is_freed();
    return 0;
}
