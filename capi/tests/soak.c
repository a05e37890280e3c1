// Edits and runs graphs on eight threads, and frees objects in every valid order. Then checks that no thread, file
// descriptor or mapping is left. scripts/soak runs it under the sanitizers, which detect races and heap leaks.
//   soak [--short]
#define _POSIX_C_SOURCE 200809L
#include "expect.h"
#include <dirent.h>
#include <pthread.h>

enum { THREAD_COUNT = 8, SIZE_COUNT = 3, PAGE_BYTES = 4096 };

static bool is_short;

// Keeps Vulkan drivers loaded, so that the memory that their globals reference is not reported as a leak.
int dlclose(void *library) {
    (void)library;
    return 0;
}

static void run_on_threads(void *(*function)(void *index)) {
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_create(&threads[i], NULL, function, (void *)i));
    for (size_t i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_join(threads[i], NULL));
}

// The cache and the pool are small, so that threads evict each other's entries.
static pixjit_context *open_context(uint32_t first_tier) {
    pixjit_options options = {.size = sizeof options, .device = getenv("PIXJIT_DEVICE"), .first_tier = first_tier,
                              .cache_entries = 6, .pool_bytes = 1 << 20, .thread_count = 4};
    pixjit_context *context = NULL;
    EXPECT_OK(pixjit_context_new(&options, &context, &error));
    return context;
}

// The number of entries in the directory at `path` for which `filter`, unless it is NULL, is true.
static size_t count_entries(const char *path, int (*filter)(const struct dirent *)) {
    struct dirent **entries;
    int count = scandir(path, &entries, filter, NULL);
    EXPECT(count >= 0);
    for (int i = 0; i < count; i++) free(entries[i]);
    free(entries);
    return count;
}

// Linux may still list a thread that has been joined, but with the flag PF_EXITING.
static int is_live_thread(const struct dirent *entry) {
    enum { PF_EXITING = 4 };
    char path[sizeof entry->d_name + 32];
    unsigned flags;
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
    FILE *file = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
    if (!file) return false;
    bool is_live = fscanf(file, "%*d (%*[^)]) %*c %*d %*d %*d %*d %*d %u", &flags) == 1 && !(flags & PF_EXITING);
    fclose(file);
    return is_live;
}

static size_t count_threads(void) { return count_entries("/proc/self/task", is_live_thread); }

static int get_input_sample(uint32_t x, uint32_t y) { return (x + 3 * y) % 100; }

static void fill_input(const pixjit_planes *planes) {
    for (uint32_t y = 0; y < planes->height; y++)
        for (uint32_t x = 0; x < planes->width; x++) planes->data[0][y * planes->stride[0] + x] = get_input_sample(x, y);
}

// Graphs that share a context.

#define GRAY_STREAM(w, h) {.size = sizeof(pixjit_stream), .format = "gray", .width = w, .height = h}
// With a formula that has a loop, the last is large enough to be split between the context's workers.
static const pixjit_stream STREAMS[SIZE_COUNT] = {GRAY_STREAM(16, 4), GRAY_STREAM(67, 33), GRAY_STREAM(256, 96)};

// The state of a graph, which determines its output.
typedef struct {
    size_t size_index;
    int constant;
    int parameter;
    bool is_flipped;
} GraphSettings;

typedef struct {
    pixjit_frame *frame;
    GraphSettings settings;
} Output;

static pixjit_context *shared_context;
static pixjit_frame *shared_inputs[SIZE_COUNT];
static pixjit_cancel_handle *cancel_handles[THREAD_COUNT];
static pthread_barrier_t barrier;
// The latest output of any thread. The next thread to replace it checks and frees it.
static Output *latest_output;
static int cancelled_count, checked_count;

static void check_samples(const pixjit_planes *planes, GraphSettings settings) {
    uint32_t width = planes->width, height = planes->height;
    EXPECT(width == STREAMS[settings.size_index].width && height == STREAMS[settings.size_index].height);
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t x = 0; x < width; x++) {
            int input = get_input_sample(settings.is_flipped ? width - 1 - x : x, y);
            EXPECT(planes->data[0][y * planes->stride[0] + x] == input + settings.constant + settings.parameter);
        }
    __atomic_add_fetch(&checked_count, 1, __ATOMIC_RELAXED);
}

static void exchange_output(Output *output) {
    Output *previous = __atomic_exchange_n(&latest_output, output, __ATOMIC_ACQ_REL);
    pixjit_planes planes = {.size = sizeof planes};
    if (!previous) return;
    EXPECT_OK(pixjit_frame_map(previous->frame, &planes, &error));
    check_samples(&planes, previous->settings);
    pixjit_frame_free(&previous->frame);
    free(previous);
}

// Filters a frame through one of the three calls that take input. Another thread may cancel it.
static void filter_frame(pixjit_graph *graph, GraphSettings settings, int pts, int call_index) {
    const pixjit_frame *input = shared_inputs[settings.size_index];
    pixjit_planes planes = {.size = sizeof planes};
    pixjit_frame *frame = NULL;
    pixjit_status status;
    EXPECT_OK(pixjit_frame_map(input, &planes, &error));
    if (call_index == 0) {
        pixjit_planes output = planes;
        output.data[0] = malloc(planes.stride[0] * planes.height);
        status = pixjit_graph_filter(graph, &planes, 1, pts, &output, NULL);
        if (status == PIXJIT_OK) check_samples(&output, settings);
        free(output.data[0]);
    } else {
        status = call_index == 1 ? pixjit_graph_send(graph, 0, input, pts, NULL)
                                 : pixjit_graph_send_planes(graph, 0, &STREAMS[settings.size_index], &planes, pts, NULL);
        if (status == PIXJIT_OK) status = pixjit_graph_receive(graph, 0, &frame, NULL, NULL);
    }
    EXPECT(status == PIXJIT_OK || status == PIXJIT_ERROR_CANCELLED);
    if (status == PIXJIT_ERROR_CANCELLED) __atomic_add_fetch(&cancelled_count, 1, __ATOMIC_RELAXED);
    if (frame) {
        Output *output = malloc(sizeof *output);
        *output = (Output){frame, settings};
        exchange_output(output);
    }
}

static void *edit_and_run_graph(void *argument) {
    enum { SET_OPTION, REPLACE, SET_PARAMETER, RESIZE, CANCEL, READ_STATISTICS, ACTION_COUNT };
    size_t index = (size_t)argument;
    unsigned seed = index;
    GraphSettings settings = {0};
    pixjit_statistics statistics = {.size = sizeof statistics};
    pixjit_graph *graph = NULL;
    char text[128];
    EXPECT_OK(pixjit_graph_parse(shared_context, "geq='p(X,Y)+$a':interpolation=nearest", &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &STREAMS[0], 1, &error));
    EXPECT_OK(pixjit_graph_set_parameter(graph, "a", 0, &error));
    EXPECT_OK(pixjit_cancel_handle_new(graph, &cancel_handles[index], &error));
    pthread_barrier_wait(&barrier);
    for (int step = 0; step < (is_short ? 3 : 20) * ACTION_COUNT; step++) {
        int value = rand_r(&seed) % 4;
        // The loop adds zero to each sample, and makes the frame's result depend on a status from the device.
        const char *loop = value % 2 ? "st(0,p(X,Y));while(gt(ld(0),0),st(0,floor(ld(0)/8)));ld(0)+" : "";
        switch ((step + index) % ACTION_COUNT) {
        case SET_OPTION:
            settings.constant = value;
            snprintf(text, sizeof text, "%sp(X,Y)+$a+%d", loop, value);
            EXPECT_OK(pixjit_graph_set_option(graph, "geq", "lum_expr", text, &error));
            break;
        case REPLACE:
            settings.constant = value;
            settings.is_flipped = !settings.is_flipped;
            snprintf(text, sizeof text, "%s,geq='p(X,Y)+$a+%d':interpolation=nearest", settings.is_flipped ? "hflip" : "null", value);
            EXPECT_OK(pixjit_graph_replace(graph, text, &error));
            break;
        case SET_PARAMETER:
            settings.parameter = 10 * value;
            EXPECT_OK(pixjit_graph_set_parameter(graph, "a", settings.parameter, &error));
            break;
        case RESIZE: settings.size_index = (settings.size_index + 1 + value % 2) % SIZE_COUNT; break;
        case CANCEL: pixjit_cancel_handle_cancel(cancel_handles[(index + 1) % THREAD_COUNT]); break;
        case READ_STATISTICS: EXPECT_OK(pixjit_context_statistics(shared_context, &statistics, &error)); break;
        }
        filter_frame(graph, settings, step, rand_r(&seed) % 3);
    }
    pixjit_graph_free(&graph);
    return NULL;
}

static void threads_edit_and_run_graphs_on_one_context(uint32_t first_tier) {
    size_t idle_thread_count = count_threads();
    shared_context = open_context(first_tier);
    cancelled_count = checked_count = 0;
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        pixjit_planes planes = {.size = sizeof planes};
        EXPECT_OK(pixjit_frame_new(shared_context, &STREAMS[i], &shared_inputs[i], &error));
        EXPECT_OK(pixjit_frame_map_write(shared_inputs[i], &planes, &error));
        fill_input(&planes);
    }
    EXPECT(!pthread_barrier_init(&barrier, NULL, THREAD_COUNT));
    run_on_threads(edit_and_run_graph);
    EXPECT(!pthread_barrier_destroy(&barrier));
    // The context has started threads of its own.
    EXPECT(count_threads() > idle_thread_count);
    pixjit_context_free(&shared_context);
    exchange_output(NULL);
    for (size_t i = 0; i < SIZE_COUNT; i++) pixjit_frame_free(&shared_inputs[i]);
    for (size_t i = 0; i < THREAD_COUNT; i++) pixjit_cancel_handle_free(&cancel_handles[i]);
    printf("first tier %u: %d frames checked, %d cancelled\n", first_tier, checked_count, cancelled_count);
    EXPECT(cancelled_count > 0 && checked_count > cancelled_count);
}

// The orders in which a context and its objects can be freed.

typedef enum { CONTEXT, GRAPH, CANCEL_HANDLE, BUILDER, MEMORY, INPUT, OUTPUT, OBJECT_COUNT } ObjectKind;
enum { PERMUTATION_COUNT = 7 * 6 * 5 * 4 * 3 * 2 };

// One object of each kind. `input` wraps `memory`, which registers `bytes`.
typedef struct {
    pixjit_context *context;
    pixjit_graph *graph;
    pixjit_cancel_handle *cancel_handle;
    pixjit_builder *builder;
    pixjit_memory *memory;
    pixjit_frame *input;
    pixjit_frame *output;
    void *bytes;
    int release_count;
} Objects;

static int context_count;

static void count_release(void *release_count) { __atomic_add_fetch((int *)release_count, 1, __ATOMIC_RELAXED); }

static void create_objects(Objects *objects) {
    const pixjit_stream *stream = &STREAMS[0];
    pixjit_planes planes = {.size = sizeof planes, .width = stream->width, .height = stream->height, .stride = {64}};
    objects->context = open_context(PIXJIT_FIRST_TIER_OFF);
    EXPECT(!posix_memalign(&objects->bytes, PAGE_BYTES, PAGE_BYTES));
    planes.data[0] = objects->bytes;
    fill_input(&planes);
    EXPECT_OK(pixjit_memory_register(objects->context, objects->bytes, PAGE_BYTES, &objects->memory, &error));
    const pixjit_memory *memory = objects->memory;
    EXPECT_OK(pixjit_frame_wrap(&memory, 1, stream, &planes, count_release, &objects->release_count, &objects->input, &error));
    EXPECT_OK(pixjit_builder_new(objects->context, NULL, 0, &objects->builder, &error));
    // `tblend` retains its previous input.
    EXPECT_OK(pixjit_graph_parse(objects->context, "tblend=all_expr=A+B", &objects->graph, &error));
    EXPECT_OK(pixjit_graph_configure(objects->graph, stream, 1, &error));
    EXPECT_OK(pixjit_cancel_handle_new(objects->graph, &objects->cancel_handle, &error));
    for (int i = 0; i < 2; i++) EXPECT_OK(pixjit_graph_send(objects->graph, 0, objects->input, PIXJIT_NO_PTS, &error));
    EXPECT_OK(pixjit_graph_receive(objects->graph, 0, &objects->output, NULL, &error));
    __atomic_add_fetch(&context_count, 1, __ATOMIC_RELAXED);
}

static void free_object(Objects *objects, ObjectKind kind) {
    switch (kind) {
    case CONTEXT: pixjit_context_free(&objects->context); break;
    case GRAPH: pixjit_graph_free(&objects->graph); break;
    case CANCEL_HANDLE: pixjit_cancel_handle_free(&objects->cancel_handle); break;
    case BUILDER: pixjit_builder_free(&objects->builder); break;
    case MEMORY: pixjit_memory_free(&objects->memory), free(objects->bytes); break;
    case INPUT: pixjit_frame_free(&objects->input); break;
    default: pixjit_frame_free(&objects->output);
    }
}

// Uses each object that has not been freed. The graph is left with work in flight.
static void use_objects(Objects *objects) {
    pixjit_planes planes = {.size = sizeof planes};
    pixjit_node node;
    pixjit_cancel_handle_cancel(objects->cancel_handle);
    pixjit_cancel_handle_reset(objects->cancel_handle);
    if (objects->builder) EXPECT_OK(pixjit_builder_number(objects->builder, 1, &node, &error));
    if (objects->output) {
        EXPECT_OK(pixjit_frame_map(objects->output, &planes, &error));
        EXPECT(planes.data[0][planes.stride[0] + 5] == 2 * get_input_sample(5, 1));
    }
    if (objects->graph && objects->input) EXPECT_OK(pixjit_graph_send(objects->graph, 0, objects->input, PIXJIT_NO_PTS, &error));
}

// Writes the permutation with this index to `order`, and returns whether the header allows it.
static bool decode_order(size_t index, ObjectKind order[OBJECT_COUNT]) {
    size_t positions[OBJECT_COUNT];
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        size_t other = index % (i + 1);
        index /= i + 1;
        if (other < i) order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++) positions[order[i]] = i;
    return positions[MEMORY] > positions[INPUT] && positions[MEMORY] > positions[GRAPH];
}

// Tests this thread's share of the valid orders, or of every seventh one in a short run.
static void *free_objects_in_each_order(void *thread_index) {
    size_t valid_count = 0, step = is_short ? 7 : 1;
    for (size_t index = 0; index < PERMUTATION_COUNT; index++) {
        ObjectKind order[OBJECT_COUNT];
        Objects objects = {0};
        if (!decode_order(index, order) || valid_count++ % (step * THREAD_COUNT) != step * (size_t)thread_index) continue;
        create_objects(&objects);
        for (size_t i = 0; i < OBJECT_COUNT; i++) {
            free_object(&objects, order[i]);
            use_objects(&objects);
        }
        EXPECT(objects.release_count == 1);
    }
    return NULL;
}

static void objects_are_freed_in_any_order(void) {
    run_on_threads(free_objects_in_each_order);
    printf("%d contexts, each freed in a different order\n", context_count);
    EXPECT(context_count == PERMUTATION_COUNT / 3 / (is_short ? 7 : 1));
}

// The resources of the process.

typedef struct {
    size_t thread_count;
    size_t descriptor_count;
    size_t mapped_bytes;
} Resources;

// The size of the executable, shared and file mappings. The others hold heaps and stacks, which the C library caches.
static size_t count_mapped_bytes(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    size_t start, end, inode, byte_count = 0;
    char permissions[5];
    EXPECT(maps);
    while (fscanf(maps, "%zx-%zx %4s %*s %*s %zu%*[^\n]", &start, &end, permissions, &inode) == 4)
        if (strpbrk(permissions, "xs") || inode) byte_count += end - start;
    EXPECT(feof(maps));
    fclose(maps);
    return byte_count;
}

static Resources measure_resources(void) {
    return (Resources){count_threads(), count_entries("/proc/self/fd", NULL), count_mapped_bytes()};
}

static void *open_and_free_context(void *unused) {
    pixjit_context *context = open_context(PIXJIT_FIRST_TIER_AUTO);
    pixjit_context_free(&context);
    return unused;
}

int main(int argument_count, char **arguments) {
    is_short = argument_count == 2 && !strcmp(arguments[1], "--short");
    EXPECT(argument_count == 1 || is_short);
    setvbuf(stdout, NULL, _IOLBF, 0);
    // This loads the driver, and starts ThreadSanitizer's own thread. It computes no frame.
    run_on_threads(open_and_free_context);
    Resources before = measure_resources();

    // The sanitizers see the interpreter's accesses to samples, but not those of generated code.
    threads_edit_and_run_graphs_on_one_context(PIXJIT_FIRST_TIER_ON);
    threads_edit_and_run_graphs_on_one_context(PIXJIT_FIRST_TIER_AUTO);
    objects_are_freed_in_any_order();

    Resources after = measure_resources();
    printf("threads: %zu, then %zu; descriptors: %zu, then %zu; mapped bytes: %zu, then %zu\n", before.thread_count,
           after.thread_count, before.descriptor_count, after.descriptor_count, before.mapped_bytes, after.mapped_bytes);
    EXPECT(after.thread_count == before.thread_count);
    EXPECT(after.descriptor_count == before.descriptor_count);
    EXPECT(after.mapped_bytes == before.mapped_bytes);
    return 0;
}
