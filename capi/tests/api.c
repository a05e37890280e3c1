// Checks libpixjit as C callers use it. scripts/test-install builds it against the installed library.
#include "expect.h"

static pixjit_context *context;

static void count_messages(void *counts, pixjit_log_level level, const char *message) {
    if (level != PIXJIT_LOG_INFO) fprintf(stderr, "%s\n", message);
    __atomic_add_fetch((int *)counts + level, 1, __ATOMIC_RELAXED);
}

static pixjit_stream make_gray_stream(uint32_t width, uint32_t height) {
    return (pixjit_stream){.size = sizeof(pixjit_stream), .format = "gray", .width = width, .height = height};
}

static pixjit_planes make_planes(uint8_t *first_row, uint32_t width, uint32_t height, ptrdiff_t stride) {
    return (pixjit_planes){sizeof(pixjit_planes), width, height, {first_row}, {stride}};
}

static pixjit_graph *create_graph(const char *text, pixjit_stream stream) {
    pixjit_graph *graph = NULL;
    pixjit_stream inputs[2] = {stream, stream};
    EXPECT_OK(pixjit_graph_parse(context, text, &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, inputs, pixjit_graph_input_count(graph), &error));
    return graph;
}

// Returns the output of a graph of 1x1 frames for the input `sample`.
static int filter_sample(pixjit_graph *graph, uint8_t sample) {
    pixjit_planes planes = make_planes(&sample, 1, 1, 1);
    EXPECT_OK(pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error));
    return sample;
}

static void strides_may_be_padded_unaligned_or_negative(void) {
    pixjit_graph *graph = create_graph("geq='p(X,Y)+1'", make_gray_stream(3, 2));
    uint8_t in[] = "-abc--def", out[] = "..........";
    pixjit_planes source = make_planes(in + 1, 3, 2, 5), destination = make_planes(out + 6, 3, 2, -5);
    EXPECT_OK(pixjit_graph_filter(graph, &source, 1, 0, &destination, &error));
    EXPECT(!strcmp((char *)out, ".efg..bcd."));
    source = make_planes(in + 6, 3, 2, -5);
    EXPECT_OK(pixjit_graph_filter(graph, &source, 1, 1, &destination, &error));
    EXPECT(!strcmp((char *)out, ".bcd..efg."));
    pixjit_graph_free(&graph);
    EXPECT(!graph);
}

static void a_source_generates_the_frame_at_pts(void) {
    pixjit_graph *graph = create_graph("nullsrc=1x1,format=gray,geq='round(T*25)'", make_gray_stream(1, 1));
    const int64_t timestamps[] = {50, 10, 70, PIXJIT_NO_PTS};
    const uint8_t expected[] = {50, 10, 70, 71};
    for (size_t i = 0; i < sizeof expected; i++) {
        uint8_t sample = 0;
        pixjit_planes planes = make_planes(&sample, 1, 1, 1);
        EXPECT_OK(pixjit_graph_filter(graph, NULL, 0, timestamps[i], &planes, &error));
        EXPECT(sample == expected[i]);
    }
    pixjit_graph_free(&graph);
}

static void outputs_are_described(void) {
    pixjit_stream in = make_gray_stream(8, 6), out = {.size = sizeof out};
    in.format = "yuv420p10";
    in.time_base = (pixjit_rational){1, 90000};
    in.transfer = 16;
    pixjit_graph *graph = create_graph("split[a][b];[a]null[c];[b]crop=4:2,format=p010[d]", in);
    EXPECT(pixjit_graph_output_count(graph) == 2);
    EXPECT_OK(pixjit_graph_output(graph, 1, &out, &error));
    EXPECT(!strcmp(out.format, "p010le") && out.width == 4 && out.height == 2);
    EXPECT(out.time_base.den == 90000 && out.frame_rate.num == 25 && out.transfer == 16);
    EXPECT_ERROR(pixjit_graph_output(graph, 2, &out, &error), PIXJIT_ERROR_USAGE, "output 2");
    pixjit_graph_free(&graph);
}

static void frames_stay_in_flight_with_their_timestamps(void) {
    enum { FRAME_COUNT = 6 };
    pixjit_stream stream = make_gray_stream(2, 1);
    stream.time_base = (pixjit_rational){1, 4};
    pixjit_graph *graph = create_graph("blend=all_expr='A+B+T*4'", stream);
    pixjit_frame *frame = NULL, *results[FRAME_COUNT + 1];
    pixjit_planes planes = {.size = sizeof planes};
    size_t needed_input = 9, received_count = 0;
    int sent_counts[2] = {0, 0}, status;
    while ((status = pixjit_graph_receive(graph, 0, &results[received_count], &needed_input, &error)) != PIXJIT_END) {
        if (status == PIXJIT_OK) {
            EXPECT(++received_count <= FRAME_COUNT);
        } else if (EXPECT(status == PIXJIT_AGAIN), sent_counts[needed_input] == FRAME_COUNT) {
            EXPECT_OK(pixjit_graph_flush(graph, needed_input, &error));
        } else {
            EXPECT_OK(pixjit_frame_new(context, &stream, &frame, &error));
            EXPECT_OK(pixjit_frame_map_write(frame, &planes, &error));
            memset(planes.data[0], sent_counts[needed_input], 2);
            EXPECT_OK(pixjit_graph_send(graph, needed_input, frame, 10 * sent_counts[needed_input]++, &error));
            pixjit_frame_free(&frame);
        }
    }
    EXPECT(received_count == FRAME_COUNT);
    EXPECT_ERROR(pixjit_graph_send(graph, 0, results[0], 99, &error), PIXJIT_ERROR_USAGE, "finished");
    pixjit_graph_free(&graph);
    for (int n = 0; n < FRAME_COUNT; n++) {
        EXPECT_OK(pixjit_frame_map(results[n], &planes, &error));
        EXPECT_OK(pixjit_frame_poll(results[n], &error));
        EXPECT(pixjit_frame_pts(results[n]) == 10 * n && planes.data[0][1] == 12 * n);
        pixjit_frame_free(&results[n]);
    }
}

static void a_frame_without_a_timestamp_is_counted_at_the_frame_rate(void) {
    pixjit_stream stream = make_gray_stream(1, 1);
    stream.time_base = (pixjit_rational){1, 1000};
    pixjit_graph *graph = create_graph("null", stream);
    pixjit_frame *input = NULL, *output = NULL, *cropped = NULL;
    EXPECT_OK(pixjit_frame_new(context, &stream, &input, &error));
    for (int n = 0; n < 3; n++) {
        EXPECT_OK(pixjit_graph_send(graph, 0, input, PIXJIT_NO_PTS, &error));
        EXPECT_OK(pixjit_graph_receive(graph, 0, &output, NULL, &error));
        EXPECT_OK(pixjit_frame_crop(output, 0, 0, 1, 1, &cropped, &error));
        EXPECT(pixjit_frame_pts(output) == 40 * n && pixjit_frame_pts(cropped) == 40 * n);
        pixjit_frame_free(&output), pixjit_frame_free(&cropped);
    }
    EXPECT_OK(pixjit_graph_send(graph, 0, input, 500, &error));
    EXPECT(pixjit_frame_pts(input) == PIXJIT_NO_PTS && pixjit_frame_pts(NULL) == PIXJIT_NO_PTS);
    pixjit_frame_free(&input), pixjit_graph_free(&graph);
}

static void timestamps_are_converted_to_the_outputs_time_base(void) {
    pixjit_stream inputs[] = {make_gray_stream(1, 1), make_gray_stream(1, 1)}, output = {.size = sizeof output};
    inputs[1].time_base = (pixjit_rational){1, 100};
    pixjit_graph *graph = NULL;
    pixjit_frame *input = NULL, *result = NULL;
    EXPECT_OK(pixjit_graph_parse(context, "hstack", &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, inputs, 2, &error));
    EXPECT_OK(pixjit_frame_new(context, inputs, &input, &error));
    EXPECT_OK(pixjit_graph_send(graph, 0, input, 3, &error));
    EXPECT_OK(pixjit_graph_send(graph, 1, input, 12, &error));
    EXPECT_OK(pixjit_graph_receive(graph, 0, &result, NULL, &error));
    EXPECT_OK(pixjit_graph_output(graph, 0, &output, &error));
    EXPECT(output.time_base.den == 100 && pixjit_frame_pts(result) == 12);
    pixjit_frame_free(&input), pixjit_frame_free(&result), pixjit_graph_free(&graph);
}

static void frames_are_filtered_in_any_order(void) {
    pixjit_graph *graph = create_graph("nullsrc=1x1,format=gray,geq=N[mask];[0][mask]blend=all_expr='A+B+round(T*25)'", make_gray_stream(1, 1));
    const int timestamps[] = {12, 30, 12, 0};
    for (int i = 0; i < 4; i++) {
        uint8_t sample = 1;
        pixjit_planes planes = make_planes(&sample, 1, 1, 1);
        EXPECT_OK(pixjit_graph_filter(graph, &planes, 1, timestamps[i], &planes, &error));
        EXPECT(sample == 1 + 2 * timestamps[i]);
    }
    pixjit_graph_free(&graph);
}

static void budgets_are_enforced(void) {
    pixjit_options options = {.size = sizeof options, .memory_budget = 64 << 20, .time_budget_milliseconds = 50};
    pixjit_context *limited = NULL;
    pixjit_graph *graph = NULL;
    pixjit_frame *frame = NULL;
    EXPECT_OK(pixjit_context_new(&options, &limited, &error));
    EXPECT_OK(pixjit_graph_parse(limited, "color=s=16384x16384", &graph, &error));
    EXPECT_ERROR(pixjit_graph_configure(graph, NULL, 0, &error), PIXJIT_ERROR_LIMIT, "memory budget of 64.0 MiB");
    pixjit_graph_free(&graph);
    EXPECT_OK(pixjit_graph_parse(limited, "nullsrc=2048x2048,format=gray,geq='st(0,0);while(lt(st(0,ld(0)+1),30000+X+Y),0)'", &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, NULL, 0, &error));
    EXPECT_ERROR(pixjit_graph_receive(graph, 0, &frame, NULL, &error), PIXJIT_ERROR_LIMIT, "time budget of 0.05 s");
    pixjit_graph_free(&graph), pixjit_context_free(&limited);
}

static void frames_pass_between_graphs_on_the_device(void) {
    pixjit_stream stream = make_gray_stream(1, 1);
    pixjit_graph *first = create_graph("geq='p(X,Y)+N'", stream), *second = create_graph("geq='p(X,Y)*2'", stream);
    uint8_t sample = 1;
    pixjit_planes planes = make_planes(&sample, 1, 1, 1);
    pixjit_frame *in = NULL, *intermediate = NULL, *out = NULL;
    EXPECT_OK(pixjit_graph_keep_on_device(first, 0, true, &error));
    EXPECT_OK(pixjit_frame_new(context, &stream, &in, &error));
    EXPECT_OK(pixjit_frame_write(in, &planes, &error));
    EXPECT_OK(pixjit_frame_set_index(in, 20, &error));
    EXPECT_OK(pixjit_graph_send(first, 0, in, PIXJIT_NO_PTS, &error));
    EXPECT_OK(pixjit_graph_receive(first, 0, &intermediate, NULL, &error));
    EXPECT_OK(pixjit_graph_send(second, 0, intermediate, pixjit_frame_pts(intermediate), &error));
    EXPECT_OK(pixjit_graph_receive(second, 0, &out, NULL, &error));
    EXPECT_OK(pixjit_frame_read(out, &planes, &error));
    EXPECT(sample == 42 && pixjit_frame_pts(out) == 20);
    pixjit_frame_free(&in), pixjit_frame_free(&intermediate), pixjit_frame_free(&out);
    pixjit_graph_free(&first), pixjit_graph_free(&second);
}

static void frames_are_cropped(void) {
    pixjit_stream stream = make_gray_stream(3, 2);
    uint8_t input[] = "abcdef", output[] = "..";
    pixjit_planes source = make_planes(input, 3, 2, 3), destination = make_planes(output, 2, 1, 2);
    pixjit_frame *frame = NULL, *cropped = NULL;
    EXPECT_OK(pixjit_frame_new(context, &stream, &frame, &error));
    EXPECT_OK(pixjit_frame_write(frame, &source, &error));
    EXPECT_ERROR(pixjit_frame_crop(frame, 2, 1, 2, 1, &cropped, &error), PIXJIT_ERROR_USAGE, "2x1 at (2, 1)");
    EXPECT_ERROR(pixjit_frame_crop(frame, 0, 0, 2, 0, &cropped, &error), PIXJIT_ERROR_USAGE, "2x0");
    EXPECT_OK(pixjit_frame_crop(frame, 1, 1, 2, 1, &cropped, &error));
    pixjit_frame_free(&frame);
    EXPECT_OK(pixjit_frame_read(cropped, &destination, &error));
    EXPECT(!strcmp((char *)output, "ef"));
    pixjit_frame_free(&cropped);
}

static void count_release(void *count) { ++*(int *)count; }

static void registered_memory_is_used_in_place(void) {
    enum { DIMENSION = 64, FRAME_BYTES = DIMENSION * DIMENSION };
    uint8_t *bytes = calloc(2, FRAME_BYTES);
    pixjit_memory *memory = NULL;
    EXPECT_OK(pixjit_memory_register(context, bytes, 2 * FRAME_BYTES, &memory, &error));
    const pixjit_memory *const memories[] = {memory};
    pixjit_stream stream = make_gray_stream(DIMENSION, DIMENSION);
    pixjit_planes source = make_planes(bytes, DIMENSION, DIMENSION, DIMENSION), destination = make_planes(bytes + FRAME_BYTES, DIMENSION, DIMENSION, DIMENSION);
    pixjit_graph *graph = create_graph("geq='p(X,Y)+X'", stream);
    pixjit_frame *in = NULL, *out = NULL;
    int release_count = 0;
    bytes[FRAME_BYTES - 1] = 100;
    EXPECT_OK(pixjit_frame_wrap(memories, 1, &stream, &source, count_release, &release_count, &in, &error));
    EXPECT_OK(pixjit_frame_wrap(memories, 1, &stream, &destination, count_release, &release_count, &out, &error));
    EXPECT_OK(pixjit_graph_provide(graph, 0, &out, &error));
    EXPECT_OK(pixjit_graph_send(graph, 0, in, 0, &error));
    EXPECT_OK(pixjit_graph_receive(graph, 0, &out, NULL, &error));
    EXPECT_OK(pixjit_frame_wait(out, &error));
    EXPECT(bytes[2 * FRAME_BYTES - 1] == 163 && release_count == 0);
    destination.data[0]++;
    EXPECT_ERROR(pixjit_frame_wrap(memories, 1, &stream, &destination, count_release, &release_count, &in, &error), PIXJIT_ERROR_USAGE, "");
    pixjit_frame_free(&in), pixjit_frame_free(&out), pixjit_graph_free(&graph), pixjit_memory_free(&memory);
    EXPECT(release_count == 3);
    free(bytes);
}

static void parameters_and_formulas_change_between_frames(void) {
    pixjit_statistics before = {.size = sizeof before}, after = before;
    pixjit_graph *graph = create_graph("geq@gain=lum='p(X,Y)*$gain'", make_gray_stream(1, 1));
    EXPECT_OK(pixjit_graph_set_parameter(graph, "gain", 2, &error));
    EXPECT(filter_sample(graph, 10) == 20);
    EXPECT_OK(pixjit_graph_wait_compiled(graph, &error));
    EXPECT_OK(pixjit_context_statistics(context, &before, &error));
    EXPECT_OK(pixjit_graph_set_parameter(graph, "gain", 3, &error));
    EXPECT(filter_sample(graph, 10) == 30);
    EXPECT_OK(pixjit_context_statistics(context, &after, &error));
    EXPECT(after.pipelines.misses == before.pipelines.misses && after.dispatches > before.dispatches);
    EXPECT_OK(pixjit_graph_set_option(graph, "geq@gain", "lum", "max(p(X,Y),$gain)+1", &error));
    EXPECT(filter_sample(graph, 10) == 11);
    EXPECT(pixjit_graph_set_option(graph, "geq@gain", "lum", "1+oops", &error) == PIXJIT_ERROR_TEXT);
    EXPECT(error->start == 2 && error->end == 6);
    pixjit_error_free(&error);
    EXPECT(filter_sample(graph, 10) == 11);
    uint8_t sample = 0;
    pixjit_planes planes = make_planes(&sample, 1, 1, 1);
    EXPECT_OK(pixjit_graph_set_option(graph, "geq@gain", "lum", "1+while(1,1)", &error));
    EXPECT(pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error) == PIXJIT_ERROR_FORMULA);
    EXPECT(error->start == 0 && error->end == 12);
    pixjit_error_free(&error);
    EXPECT_OK(pixjit_graph_replace(graph, "negate", &error));
    EXPECT(filter_sample(graph, 10) == 245);
    pixjit_graph_free(&graph);
}

static void an_input_may_change_between_frames(void) {
    pixjit_stream stream = make_gray_stream(1, 1), output = {.size = sizeof output};
    pixjit_graph *graph = create_graph("geq='p(X,Y)+10*N+W'", stream);
    uint8_t samples[] = {1, 2};
    pixjit_planes narrow = make_planes(samples, 1, 1, 2), wide = make_planes(samples, 2, 1, 2);
    EXPECT(filter_sample(graph, 0) == 1);
    EXPECT_ERROR(pixjit_graph_filter(graph, &wide, 1, PIXJIT_NO_PTS, &narrow, &error), PIXJIT_ERROR_USAGE, "gray 2x1");
    EXPECT_OK(pixjit_graph_output(graph, 0, &output, &error));
    EXPECT(output.width == 1);
    EXPECT_OK(pixjit_graph_filter(graph, &wide, 1, PIXJIT_NO_PTS, &wide, &error));
    EXPECT(samples[0] == 13 && samples[1] == 14);
    stream.format = "gray16";
    EXPECT_OK(pixjit_graph_reconfigure(graph, &stream, 1, &error));
    EXPECT_OK(pixjit_graph_output(graph, 0, &output, &error));
    EXPECT(!strcmp(output.format, "gray16le") && output.width == 1);
    pixjit_graph_free(&graph);
}

static void invalid_calls_return_errors(void) {
    pixjit_graph *graph = NULL;
    pixjit_stream stream = make_gray_stream(4, 4);
    uint8_t bytes[16] = {0};
    pixjit_planes valid = make_planes(bytes, 4, 4, 4), wrong_height = make_planes(bytes, 4, 3, 4), short_stride = make_planes(bytes, 4, 4, 3);
    EXPECT(pixjit_graph_parse(context, "null,hflpi", &graph, &error) == PIXJIT_ERROR_TEXT && !graph);
    // The first failure's details are preserved.
    EXPECT(pixjit_graph_parse(NULL, "null", &graph, &error) == PIXJIT_ERROR_USAGE);
    EXPECT(error->start == 5 && error->end == 10 && strstr(error->help, "hflip"));
    pixjit_error_free(&error);
    EXPECT(pixjit_graph_parse(context, NULL, &graph, NULL) == PIXJIT_ERROR_USAGE);
    EXPECT_ERROR(pixjit_graph_parse(context, "\xff", &graph, &error), PIXJIT_ERROR_USAGE, "UTF-8");
    EXPECT_ERROR(pixjit_graph_parse(context, "null", NULL, &error), PIXJIT_ERROR_USAGE, "`graph` is null");
    EXPECT_OK(pixjit_graph_parse(context, "null", &graph, &error));
    EXPECT_ERROR(pixjit_graph_filter(graph, &valid, 1, 0, &valid, &error), PIXJIT_ERROR_USAGE, "not configured");
    EXPECT_ERROR(pixjit_graph_configure(graph, NULL, 1, &error), PIXJIT_ERROR_USAGE, "`inputs` is null");
    EXPECT_ERROR(pixjit_graph_configure(graph, &stream, 2, &error), PIXJIT_ERROR_USAGE, "input_count");
    stream.size = 0;
    EXPECT_ERROR(pixjit_graph_configure(graph, &stream, 1, &error), PIXJIT_ERROR_USAGE, "sizeof");
    stream = make_gray_stream(0, 4);
    EXPECT_ERROR(pixjit_graph_configure(graph, &stream, 1, &error), PIXJIT_ERROR_LIMIT, "0x4");

    stream = make_gray_stream(4, 4);
    stream.field_order = 6;
    EXPECT_ERROR(pixjit_graph_configure(graph, &stream, 1, &error), PIXJIT_ERROR_USAGE, "`field_order` is 6");
    stream.field_order = 0;
    stream.mastering_peak = -1;
    EXPECT_ERROR(pixjit_graph_configure(graph, &stream, 1, &error), PIXJIT_ERROR_USAGE, "`mastering_peak` is -1");

    // The first version of pixjit_stream ends in padding after `chroma_location`, which may hold anything.
    size_t padding_offset = offsetof(pixjit_stream, chroma_location) + sizeof stream.chroma_location;
    memset((char *)&stream + padding_offset, 0xFF, sizeof stream - padding_offset);
    stream.size = offsetof(pixjit_stream, mastering_peak);
    pixjit_frame *older_frame = NULL;
    EXPECT_OK(pixjit_frame_new(context, &stream, &older_frame, &error));
    pixjit_frame_free(&older_frame);

    // A caller built with a newer header works, unless it sets a field that this version lacks.
    struct { pixjit_stream stream; uint64_t new_field; } newer = {make_gray_stream(4, 4), 1};
    newer.stream.size = sizeof newer;
    EXPECT_ERROR(pixjit_graph_configure(graph, (pixjit_stream *)&newer, 1, &error), PIXJIT_ERROR_USAGE, "this version");
    newer.new_field = 0;
    EXPECT_OK(pixjit_graph_configure(graph, (pixjit_stream *)&newer, 1, &error));
    EXPECT_ERROR(pixjit_graph_configure(graph, (pixjit_stream *)&newer, 1, &error), PIXJIT_ERROR_USAGE, "already");

    EXPECT_ERROR(pixjit_graph_filter(graph, &wrong_height, 1, 0, &valid, &error), PIXJIT_ERROR_USAGE, "4x3");
    EXPECT_ERROR(pixjit_graph_filter(graph, &valid, 1, 0, &short_stride, &error), PIXJIT_ERROR_USAGE, "stride[0]");
    valid.data[0] = NULL;
    EXPECT_ERROR(pixjit_graph_filter(graph, &valid, 1, 0, &valid, &error), PIXJIT_ERROR_USAGE, "data[0]");
    EXPECT_ERROR(pixjit_graph_send(graph, 0, NULL, 0, &error), PIXJIT_ERROR_USAGE, "`frame` is null");
    EXPECT_ERROR(pixjit_graph_flush(graph, 1, &error), PIXJIT_ERROR_USAGE, "input 1");
    EXPECT_ERROR(pixjit_error_set(PIXJIT_ERROR_FILE, "from a wrapper", &error), PIXJIT_ERROR_FILE, "from a wrapper");
    EXPECT_ERROR(pixjit_error_set(PIXJIT_OK, "", &error), PIXJIT_ERROR_USAGE, "`code` is 0");
    pixjit_vulkan_device device = {.size = sizeof device};
    pixjit_context *borrowed = NULL;
    EXPECT_ERROR(pixjit_context_borrow(&device, NULL, &borrowed, &error), PIXJIT_ERROR_USAGE, "null");
    pixjit_graph_free(&graph), pixjit_graph_free(&graph), pixjit_graph_free(NULL);
}

static void run_jobs_in_reverse(void *max_job_count, pixjit_job job, void *argument, size_t job_count) {
    if (job_count > *(size_t *)max_job_count) *(size_t *)max_job_count = job_count;
    while (job_count--) job(argument, job_count);
}

static void a_short_job_runs_in_place_on_the_cpu_with_a_lent_pool(void) {
    enum { WIDTH = 4001, HEIGHT = 1000, STRIDE = 4003 };
    static uint8_t in[STRIDE * HEIGHT], out[STRIDE * HEIGHT];
    size_t max_job_count = 0;
    pixjit_options options = {.size = sizeof options, .thread_count = 3, .run_jobs = run_jobs_in_reverse,
                              .run_jobs_user = &max_job_count};
    pixjit_stream stream = make_gray_stream(WIDTH, HEIGHT);
    pixjit_context *shared = context;
    const char *text = "geq='255-p(X,Y)'";
    EXPECT_OK(pixjit_context_new_for_host_frames(&options, text, &stream, 1, 1, &context, &error));
    EXPECT(!strcmp(pixjit_context_device_name(context), "cpu"));
    pixjit_graph *graph = create_graph(text, stream);
    pixjit_planes source = make_planes(in, WIDTH, HEIGHT, STRIDE), destination = make_planes(out + 1, WIDTH, HEIGHT, STRIDE);
    EXPECT_OK(pixjit_graph_filter(graph, &source, 1, 0, &destination, &error));
    for (size_t i = 0; i < sizeof out; i++) EXPECT(out[i] == (i % STRIDE >= 1 && i % STRIDE <= WIDTH ? 255 : 0));
    pixjit_statistics statistics = {.size = sizeof statistics};
    EXPECT_OK(pixjit_context_statistics(context, &statistics, &error));
    EXPECT(max_job_count == 3 && statistics.allocations == 0);
    pixjit_graph_free(&graph);
    pixjit_context_free(&context);
    context = shared;
}

// With an argument it runs under the validation layers, which have leaks of their own.
int main(int argc, char **argv) {
    (void)argv;
    int message_counts[3] = {0};
    pixjit_options options = {.size = sizeof options, .device = getenv("PIXJIT_DEVICE"), .validation = argc > 1,
                              .log = count_messages, .log_user = message_counts};
    EXPECT_OK(pixjit_context_new(&options, &context, &error));
    printf("pixjit %s on %s\n", pixjit_version(), pixjit_context_device_name(context));
    strides_may_be_padded_unaligned_or_negative();
    a_source_generates_the_frame_at_pts();
    outputs_are_described();
    frames_stay_in_flight_with_their_timestamps();
    a_frame_without_a_timestamp_is_counted_at_the_frame_rate();
    timestamps_are_converted_to_the_outputs_time_base();
    frames_are_filtered_in_any_order();
    budgets_are_enforced();
    frames_pass_between_graphs_on_the_device();
    frames_are_cropped();
    registered_memory_is_used_in_place();
    parameters_and_formulas_change_between_frames();
    an_input_may_change_between_frames();
    invalid_calls_return_errors();
    a_short_job_runs_in_place_on_the_cpu_with_a_lent_pool();

    // A graph keeps its context alive.
    pixjit_graph *graph = create_graph("negate", make_gray_stream(1, 1));
    pixjit_context_free(&context);
    EXPECT(filter_sample(graph, 5) == 250);
    pixjit_graph_free(&graph);
    EXPECT(message_counts[PIXJIT_LOG_ERROR] == 0 && message_counts[PIXJIT_LOG_INFO] > 0);
    return 0;
}
