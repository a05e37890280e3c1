// Checks pixjit_avframe.h on software frames.
#include "av_fixtures.h"

static pixjit_context *context;

static AVFrame *filter_frame(const AVFrame *input) {
    pixjit_graph *graph = create_identity_graph(context, input);
    AVFrame *output = av_frame_alloc();
    EXPECT_OK(pixjit_av_send(context, graph, 0, input, &error));
    EXPECT_OK(pixjit_av_receive(graph, 0, output, &error));
    pixjit_graph_free(&graph);
    return output;
}

static void each_received_plane_is_inside_a_buffer(enum AVPixelFormat format) {
    AVFrame *input = create_noise_frame(format), *output = filter_frame(input);
    for (int plane = 0; plane < av_pix_fmt_count_planes(format); plane++) {
        int row_count = HEIGHT >> (plane == 1 || plane == 2 ? av_pix_fmt_desc_get(format)->log2_chroma_h : 0);
        const AVBufferRef *buffer = av_frame_get_plane_buffer(output, plane);
        EXPECT(buffer && buffer->data + buffer->size == output->data[plane] + row_count * output->linesize[plane]);
    }
    av_frame_free(&input), av_frame_free(&output);
}

static void a_reference_to_one_plane_keeps_its_samples(void) {
    AVFrame *input = create_noise_frame(AV_PIX_FMT_YUV420P), *output = filter_frame(input);
    AVBufferRef *last_plane = av_buffer_ref(av_frame_get_plane_buffer(output, 2));
    av_frame_free(&output);
    // This frame would reuse the memory of the first if that were back in the pool.
    AVFrame *other_input = create_noise_frame(AV_PIX_FMT_YUV420P), *other_output = filter_frame(other_input);
    EXPECT(!memcmp(last_plane->data, input->data[2], WIDTH / 2));
    av_buffer_unref(&last_plane);
    av_frame_free(&input), av_frame_free(&other_input), av_frame_free(&other_output);
}

static void crop_fields_are_applied(enum AVPixelFormat format) {
    AVFrame *input = create_noise_frame(format);
    for (size_t i = 0; i < FF_ARRAY_ELEMS(CROPS); i++) {
        set_crop(input, CROPS[i]);
        AVFrame *output = filter_frame(input);
        expect_cropped_copy(output, input, CROPS[i]);
        av_frame_free(&output);
    }
    av_frame_free(&input);
}

static void a_crop_out_of_range_is_an_error(void) {
    AVFrame *input = create_noise_frame(AV_PIX_FMT_GRAY8);
    pixjit_graph *graph = create_identity_graph(context, input);
    set_crop(input, (Crop){.left = 90, .right = 6});
    EXPECT_ERROR(pixjit_av_send(context, graph, 0, input, &error), PIXJIT_ERROR_USAGE, "crop_left 90, crop_right 6");
    pixjit_graph_free(&graph);
    av_frame_free(&input);
}

static void a_frame_may_change_format_and_size(void) {
    AVFrame *inputs[] = {create_noise_frame(AV_PIX_FMT_YUV420P), create_noise_frame(AV_PIX_FMT_RGB24)};
    const Crop crops[] = {{0}, {.right = 40}};
    pixjit_graph *graph = create_identity_graph(context, inputs[0]);
    for (int i = 0; i < 2; i++) {
        set_crop(inputs[i], crops[i]);
        EXPECT_OK(pixjit_av_send(context, graph, 0, inputs[i], &error));
    }
    for (int i = 0; i < 2; i++) {
        AVFrame *output = av_frame_alloc();
        EXPECT_OK(pixjit_av_receive(graph, 0, output, &error));
        expect_cropped_copy(output, inputs[i], crops[i]);
        EXPECT(output->pts == i && output->time_base.den == 25);
        av_frame_free(&inputs[i]), av_frame_free(&output);
    }
    pixjit_graph_free(&graph);
}

// Returns a frame of interlaced HDR10, top field first.
static AVFrame *create_hdr_frame(void) {
    AVFrame *frame = create_noise_frame(AV_PIX_FMT_YUV420P10LE);
    frame->color_trc = AVCOL_TRC_SMPTE2084;
    pixjit_av_set_field_order(frame, PIXJIT_AV_TOP_FIRST);
    AVMasteringDisplayMetadata *display = av_mastering_display_metadata_create_side_data(frame);
    display->has_luminance = 1;
    display->max_luminance = av_make_q(40000000, 10000);
    av_content_light_metadata_create_side_data(frame)->MaxCLL = 1200;
    return frame;
}

// Filters `input` with the graph `text`, and describes the AVFrame that it outputs.
static pixjit_stream describe_output(const char *text, const AVFrame *input) {
    pixjit_graph *graph = NULL;
    pixjit_stream stream = pixjit_av_stream(input, av_make_q(1, 25), av_make_q(25, 1));
    AVFrame *output = av_frame_alloc();
    EXPECT_OK(pixjit_graph_parse(context, text, &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &stream, 1, &error));
    EXPECT_OK(pixjit_av_send(context, graph, 0, input, &error));
    EXPECT_OK(pixjit_av_receive(graph, 0, output, &error));
    stream = pixjit_av_stream(output, av_make_q(1, 25), av_make_q(25, 1));
    pixjit_graph_free(&graph);
    av_frame_free(&output);
    return stream;
}

static void field_order_and_hdr_metadata_follow_the_graph(void) {
    AVFrame *input = create_hdr_frame();
    pixjit_stream flipped = describe_output("vflip", input);
    EXPECT(flipped.field_order == PIXJIT_AV_BOTTOM_FIRST && flipped.mastering_peak == 4000 && flipped.max_cll == 1200);
    pixjit_stream sdr = describe_output("tonemap", input);
    EXPECT(sdr.field_order == PIXJIT_AV_TOP_FIRST && sdr.mastering_peak == 0 && sdr.max_cll == 0);
    set_crop(input, (Crop){.top = 1, .bottom = 1});
    EXPECT(describe_output("null", input).field_order == PIXJIT_AV_BOTTOM_FIRST);
    av_frame_free(&input);
}

int main(void) {
    const enum AVPixelFormat formats[] = {AV_PIX_FMT_GRAY8, AV_PIX_FMT_NV12, AV_PIX_FMT_YUV420P10LE,
                                          AV_PIX_FMT_YUVA420P, AV_PIX_FMT_RGB24, AV_PIX_FMT_GBRP};
    EXPECT_OK(pixjit_context_new(NULL, &context, &error));
    for (size_t i = 0; i < FF_ARRAY_ELEMS(formats); i++) {
        each_received_plane_is_inside_a_buffer(formats[i]);
        crop_fields_are_applied(formats[i]);
    }
    a_reference_to_one_plane_keeps_its_samples();
    a_crop_out_of_range_is_an_error();
    a_frame_may_change_format_and_size();
    field_order_and_hdr_metadata_follow_the_graph();
    pixjit_context_free(&context);
    return 0;
}
