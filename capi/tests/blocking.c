// Checks which calls wait for the device. Work is stalled behind a semaphore, so a call that waits by mistake hangs.
#define _POSIX_C_SOURCE 200809L
#include "vulkan_fixtures.h"
#include <pthread.h>
#include <time.h>

enum { DIMENSION = 64, MAX_IN_FLIGHT = 16 };

static const pixjit_stream STREAM = {.size = sizeof STREAM, .format = "gray", .width = DIMENSION, .height = DIMENSION};
static const pixjit_vulkan_timeline NO_TIMELINE = {0, 0};
static pixjit_context *context;
static pixjit_frame *input;
static uint64_t stall_count;
static bool is_stalled;
static pthread_t resuming_thread;

// Makes the work that is submitted from now on wait until `resume_device` is called.
static void stall_device(void) {
    pixjit_vulkan_timeline resumed = {(uint64_t)semaphore, ++stall_count};
    EXPECT_OK(pixjit_context_synchronize(context, resumed, NO_TIMELINE, &error));
    is_stalled = true;
}

static void resume_device(void) {
    __atomic_store_n(&is_stalled, false, __ATOMIC_SEQ_CST);
    signal_semaphore(stall_count);
}

// The delay lets a call that does not wait return first. A call that waits passes with any delay.
static void *resume_device_later(void *unused) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    resume_device();
    return unused;
}

// The statement returns only after the stalled device has resumed.
#define EXPECT_WAIT(statement)                                                      \
    do {                                                                            \
        EXPECT(!pthread_create(&resuming_thread, NULL, resume_device_later, NULL)); \
        statement;                                                                  \
        EXPECT(!__atomic_load_n(&is_stalled, __ATOMIC_SEQ_CST));                    \
        EXPECT(!pthread_join(resuming_thread, NULL));                               \
    } while (0)

static pixjit_graph *create_graph(const char *text) {
    pixjit_graph *graph = NULL;
    EXPECT_OK(pixjit_graph_parse(context, text, &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &STREAM, 1, &error));
    EXPECT_OK(pixjit_graph_wait_compiled(graph, &error));
    return graph;
}

static pixjit_frame *submit_frame(pixjit_graph *graph, const pixjit_frame *frame) {
    pixjit_frame *output = NULL;
    EXPECT_OK(pixjit_graph_send(graph, 0, frame, PIXJIT_NO_PTS, &error));
    EXPECT_OK(pixjit_graph_receive(graph, 0, &output, NULL, &error));
    return output;
}

static int read_first_sample(const pixjit_frame *frame) {
    pixjit_planes planes = {.size = sizeof planes};
    EXPECT_OK(pixjit_frame_map(frame, &planes, &error));
    return planes.data[0][0];
}

static void submitting_and_freeing_do_not_wait(void) {
    pixjit_graph *graph = create_graph("negate");
    pixjit_frame *earlier = submit_frame(graph, input), *cropped = NULL;
    stall_device();
    pixjit_frame *output = submit_frame(graph, input);
    EXPECT(pixjit_frame_poll(output, &error) == PIXJIT_AGAIN);
    EXPECT_OK(pixjit_frame_crop(output, 1, 1, 8, 8, &cropped, &error));
    pixjit_frame_free(&output), pixjit_graph_free(&graph);
    // An earlier frame does not wait for later work.
    EXPECT(read_first_sample(earlier) == 200);
    EXPECT_WAIT(EXPECT_OK(pixjit_frame_wait(cropped, &error)));
    EXPECT_OK(pixjit_frame_poll(cropped, &error));
    EXPECT(read_first_sample(cropped) == 200);
    pixjit_frame_free(&earlier), pixjit_frame_free(&cropped);
}

static void a_change_of_size_does_not_wait(void) {
    pixjit_graph *graph = create_graph("tblend=all_mode=addition");
    pixjit_frame *cropped = NULL;
    EXPECT_OK(pixjit_frame_crop(input, 0, 0, 8, 8, &cropped, &error));
    stall_device();
    EXPECT_OK(pixjit_graph_send(graph, 0, input, PIXJIT_NO_PTS, &error));
    pixjit_frame *output = submit_frame(graph, cropped);
    resume_device();
    EXPECT(read_first_sample(output) == 110);
    pixjit_frame_free(&cropped), pixjit_frame_free(&output), pixjit_graph_free(&graph);
}

static void accessing_samples_waits(void) {
    static uint8_t samples[DIMENSION * DIMENSION];
    pixjit_planes planes = {sizeof planes, DIMENSION, DIMENSION, {samples}, {DIMENSION}}, mapped = {.size = sizeof mapped};
    pixjit_graph *graph = create_graph("negate");
    pixjit_frame *outputs[4];
    stall_device(), outputs[0] = submit_frame(graph, input);
    EXPECT_WAIT(EXPECT_OK(pixjit_frame_map(outputs[0], &mapped, &error)));
    stall_device(), outputs[1] = submit_frame(graph, input);
    EXPECT_WAIT(EXPECT_OK(pixjit_frame_map_write(outputs[1], &mapped, &error)));
    stall_device(), outputs[2] = submit_frame(graph, input);
    EXPECT_WAIT(EXPECT_OK(pixjit_frame_read(outputs[2], &planes, &error)));
    stall_device(), outputs[3] = submit_frame(graph, input);
    EXPECT_WAIT(EXPECT_OK(pixjit_frame_write(outputs[3], &planes, &error)));
    stall_device();
    EXPECT_WAIT(EXPECT_OK(pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error)));
    EXPECT(samples[0] == 55);
    for (int i = 0; i < 4; i++) pixjit_frame_free(&outputs[i]);
    pixjit_graph_free(&graph);
}

static void sending_waits_for_a_loop(void) {
    pixjit_graph *graph = create_graph("geq='st(0,p(X,Y)+X);while(gt(ld(0),9),st(0,ld(0)-10));ld(0)'");
    stall_device();
    EXPECT_WAIT(EXPECT_OK(pixjit_graph_send(graph, 0, input, 0, &error)));
    pixjit_graph_free(&graph);
}

static void receiving_waits_for_a_formula_that_can_fail(void) {
    pixjit_graph *graph = create_graph("lut=c0='sqrt(val-$min)'");
    pixjit_frame *output = NULL;
    EXPECT_OK(pixjit_graph_set_parameter(graph, "min", 0, &error));
    stall_device();
    EXPECT_OK(pixjit_graph_send(graph, 0, input, 0, &error));
    EXPECT_OK(pixjit_graph_send(graph, 0, input, 1, &error));
    EXPECT_WAIT(EXPECT_OK(pixjit_graph_receive(graph, 0, &output, NULL, &error)));
    EXPECT(read_first_sample(output) == 7);
    pixjit_frame_free(&output), pixjit_graph_free(&graph);
}

static void sending_waits_once_the_submission_limit_is_reached(void) {
    pixjit_graph *graph = create_graph("negate");
    // The stall is a submission too.
    stall_device();
    for (int i = 1; i < MAX_IN_FLIGHT; i++) EXPECT_OK(pixjit_graph_send(graph, 0, input, i, &error));
    EXPECT_WAIT(EXPECT_OK(pixjit_graph_send(graph, 0, input, MAX_IN_FLIGHT, &error)));
    pixjit_graph_free(&graph);
}

static void count_release(void *count) { ++*(int *)count; }

static void ending_a_registration_waits(void) {
    static uint8_t samples[DIMENSION * DIMENSION] __attribute__((aligned(4096)));
    pixjit_planes planes = {sizeof planes, DIMENSION, DIMENSION, {samples}, {DIMENSION}};
    pixjit_graph *graph = create_graph("negate");
    pixjit_memory *memory = NULL;
    pixjit_frame *frame = NULL;
    int release_count = 0;
    EXPECT_OK(pixjit_memory_register(context, samples, sizeof samples, &memory, &error));
    EXPECT_OK(pixjit_frame_wrap((const pixjit_memory *[]){memory}, 1, &STREAM, &planes, count_release, &release_count, &frame, &error));
    stall_device();
    EXPECT_OK(pixjit_graph_send(graph, 0, frame, 0, &error));
    pixjit_frame_free(&frame), pixjit_graph_free(&graph);
    EXPECT(release_count == 0);
    EXPECT_WAIT(pixjit_memory_free(&memory));
    EXPECT(release_count == 1);
}

static void freeing_the_last_object_waits(void) {
    pixjit_graph *graph = create_graph("negate");
    stall_device();
    pixjit_frame *output = submit_frame(graph, input);
    pixjit_context_free(&context), pixjit_graph_free(&graph), pixjit_frame_free(&input);
    EXPECT_WAIT(pixjit_frame_free(&output));
}

// The host's stalled submission is on the same queue as pixjit's completed ones.
static void a_borrowed_context_does_not_wait_for_the_hosts_work(const pixjit_vulkan_device *host) {
    EXPECT_OK(pixjit_context_borrow(host, NULL, &context, &error));
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    stall_count++;
    VkTimelineSemaphoreSubmitInfo timeline = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, 1, &stall_count, 0, NULL};
    VkSubmitInfo submission = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .pNext = &timeline, .waitSemaphoreCount = 1,
                               .pWaitSemaphores = &semaphore,
                               .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}};
    EXPECT_VK(vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE));
    pixjit_context_free(&context);
    resume_device();
    EXPECT_VK(vkQueueWaitIdle(queue));
}

int main(void) {
    features.features.shaderFloat64 = VK_TRUE;
    extension = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    pixjit_vulkan_device host = create_device();
    pixjit_planes planes = {.size = sizeof planes};
    EXPECT_OK(pixjit_context_borrow(&host, NULL, &context, &error));
    EXPECT_OK(pixjit_frame_new(context, &STREAM, &input, &error));
    EXPECT_OK(pixjit_frame_map_write(input, &planes, &error));
    memset(planes.data[0], 55, planes.stride[0] * DIMENSION);
    submitting_and_freeing_do_not_wait();
    a_change_of_size_does_not_wait();
    accessing_samples_waits();
    sending_waits_for_a_loop();
    receiving_waits_for_a_formula_that_can_fail();
    sending_waits_once_the_submission_limit_is_reached();
    ending_a_registration_waits();
    freeing_the_last_object_waits();
    a_borrowed_context_does_not_wait_for_the_hosts_work(&host);
    destroy_device();
    return 0;
}
