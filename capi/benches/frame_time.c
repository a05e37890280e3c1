// For each line "FORMAT GRAPH" of its input, prints the median microseconds per frame through the C API.
// frame_time.rs is the same loop in Rust.
//   frame_time WIDTH HEIGHT
#define _POSIX_C_SOURCE 200809L
#include <pixjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { IN_FLIGHT = 4, BATCH_SIZE = 8, MAX_BATCHES = 127, MAX_MICROSECONDS = 60000 };

static pixjit_error *error;

static void check_status(pixjit_status status) {
    if (status != PIXJIT_OK) fprintf(stderr, "%s\n", error ? error->message : "no frame"), exit(1);
}

static double get_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_graph(pixjit_context *context, const char *text, pixjit_stream stream) {
    pixjit_planes planes = {.size = sizeof planes};
    pixjit_stream streams[] = {stream, stream};
    pixjit_graph *graph = NULL;
    pixjit_frame *input = NULL, *outputs[IN_FLIGHT] = {NULL};
    check_status(pixjit_graph_parse(context, text, &graph, &error));
    check_status(pixjit_graph_configure(graph, streams, pixjit_graph_input_count(graph) > 1 ? 2 : 1, &error));
    check_status(pixjit_graph_wait_compiled(graph, &error));
    check_status(pixjit_frame_new(context, &stream, &input, &error));

    double times[MAX_BATCHES], run_start = get_microseconds();
    int batch_count = 0;
    while (batch_count < 3 || (batch_count < MAX_BATCHES && get_microseconds() - run_start < MAX_MICROSECONDS)) {
        double batch_start = get_microseconds();
        for (int n = 0; n < BATCH_SIZE; n++) {
            pixjit_frame **output = &outputs[n % IN_FLIGHT];
            if (*output) check_status(pixjit_frame_map(*output, &planes, &error));
            pixjit_frame_free(output);
            pixjit_status status;
            size_t needed_input;
            while ((status = pixjit_graph_receive(graph, 0, output, &needed_input, &error)) == PIXJIT_AGAIN)
                check_status(pixjit_graph_send(graph, needed_input, input, PIXJIT_NO_PTS, &error));
            check_status(status);
        }
        times[batch_count++] = (get_microseconds() - batch_start) / BATCH_SIZE;
    }
    for (int i = 0; i < IN_FLIGHT; i++) pixjit_frame_free(&outputs[i]);
    pixjit_frame_free(&input);
    pixjit_graph_free(&graph);
    qsort(times, batch_count, sizeof *times, compare_doubles);
    return times[batch_count / 2];
}

int main(int argc, char **argv) {
    if (argc != 3) return fprintf(stderr, "usage: frame_time WIDTH HEIGHT\n"), 2;
    char format[32], text[1024];
    pixjit_stream stream = {.size = sizeof stream, .format = format, .width = atoi(argv[1]), .height = atoi(argv[2])};
    pixjit_context *context = NULL;
    check_status(pixjit_context_new(NULL, &context, &error));
    while (scanf("%31s %1023[^\n]", format, text) == 2) printf("%.2f\n", time_graph(context, text, stream));
    pixjit_context_free(&context);
    return 0;
}
