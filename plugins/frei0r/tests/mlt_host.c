// Calls the frei0r plugin as MLT 7.12 does. scripts/test-install links it to the installed plugin.
#include "expect.h"
#include <pthread.h>

// From frei0r.h.
void *f0r_construct(unsigned width, unsigned height);
void f0r_destruct(void *instance);
void f0r_set_param_value(void *instance, void *value, int index);
void f0r_update(void *instance, double time, const uint32_t *input, uint32_t *output);

enum { WIDTH = 64, HEIGHT = 24, PIXEL_COUNT = WIDTH * HEIGHT, THREAD_COUNT = 4, FRAME_COUNT = 200 };
enum { RED = 0xff, RGB = 0xffffff };

static void *instance;

// Sets the graph and filters a frame of `pixel`. The output must be `pixel` with the bits of `inverted` flipped.
static void expect_inverted(const char *graph, double time, uint32_t pixel, uint32_t inverted) {
    uint32_t input[PIXEL_COUNT], output[PIXEL_COUNT];
    for (int i = 0; i < PIXEL_COUNT; i++) input[i] = pixel;
    f0r_set_param_value(instance, &graph, 0);
    f0r_update(instance, time, input, output);
    for (int i = 0; i < PIXEL_COUNT; i++) EXPECT(output[i] == (pixel ^ inverted));
}

static void *filter_slices(void *thread_index) {
    for (uint32_t frame = 0; frame < FRAME_COUNT; frame++)
        expect_inverted("negate", frame / 25.0, (uint32_t)(uintptr_t)thread_index << 16 | frame, RGB);
    return NULL;
}

static void threads_may_share_an_instance(void) {
    pthread_t threads[THREAD_COUNT];
    for (uintptr_t i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_create(&threads[i], NULL, filter_slices, (void *)i));
    for (int i = 0; i < THREAD_COUNT; i++) EXPECT(!pthread_join(threads[i], NULL));
}

static void a_graph_may_be_in_double_quotes(void) {
    expect_inverted("\"lutrgb=r=negval\"", 0, 0x102030, RED);
    expect_inverted("\"negate\"", 0, 0x102030, RGB);
    // What MLT passes for an unquoted lutrgb=r=negval. The script checks the message.
    expect_inverted("r=negval", 0, 0x102030, RGB);
}

int main(void) {
    instance = f0r_construct(WIDTH, HEIGHT);
    threads_may_share_an_instance();
    a_graph_may_be_in_double_quotes();
    f0r_destruct(instance);
    return 0;
}
