// AVFrames and graphs for the tests of the FFmpeg adapters.
#include "expect.h"
#include <pixjit_avframe.h>

enum { WIDTH = 96, HEIGHT = 58 };

typedef struct {
    size_t left, right, top, bottom;
} Crop;

static const Crop CROPS[] = {{0, 0, 0, 0}, {0, 6, 0, 4}, {8, 0, 0, 0}, {0, 0, 2, 0}, {10, 4, 6, 2}, {3, 1, 5, 3}};

// Returns a software frame of pseudo-random samples.
static AVFrame *create_noise_frame(enum AVPixelFormat format) {
    AVFrame *frame = av_frame_alloc();
    EXPECT(frame);
    frame->format = format;
    frame->width = WIDTH;
    frame->height = HEIGHT;
    EXPECT(av_frame_get_buffer(frame, 0) == 0);
    memset(frame->buf[0]->data, 0, frame->buf[0]->size);
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(format);
    for (int component = 0; component < descriptor->nb_components; component++) {
        bool is_chroma = component == 1 || component == 2;
        int width = WIDTH >> (is_chroma ? descriptor->log2_chroma_w : 0);
        int height = HEIGHT >> (is_chroma ? descriptor->log2_chroma_h : 0);
        for (int y = 0; y < height; y++) {
            uint16_t row[WIDTH];
            for (int x = 0; x < width; x++) row[x] = rand() % (1 << descriptor->comp[component].depth);
            av_write_image_line(row, frame->data, frame->linesize, descriptor, 0, y, component, width);
        }
    }
    return frame;
}

static void set_crop(AVFrame *frame, Crop crop) {
    frame->crop_left = crop.left;
    frame->crop_right = crop.right;
    frame->crop_top = crop.top;
    frame->crop_bottom = crop.bottom;
}

// Returns a graph that passes frames like `frame` through unchanged.
static pixjit_graph *create_identity_graph(const pixjit_context *context, const AVFrame *frame) {
    pixjit_graph *graph = NULL;
    pixjit_stream stream = pixjit_av_stream(frame, av_make_q(1, 25), av_make_q(25, 1));
    EXPECT_OK(pixjit_graph_parse(context, "null", &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &stream, 1, &error));
    return graph;
}

// Checks that `actual` has the samples of `source` as FFmpeg crops it.
static void expect_cropped_copy(const AVFrame *actual, const AVFrame *source, Crop crop) {
    AVFrame *expected = av_frame_clone(source);
    EXPECT(expected);
    set_crop(expected, crop);
    EXPECT(av_frame_apply_cropping(expected, AV_FRAME_CROP_UNALIGNED) == 0);
    EXPECT(actual->format == expected->format && actual->width == expected->width && actual->height == expected->height);
    for (int plane = 0; plane < av_pix_fmt_count_planes(expected->format); plane++) {
        int shift = plane == 1 || plane == 2 ? av_pix_fmt_desc_get(expected->format)->log2_chroma_h : 0;
        int row_bytes = av_image_get_linesize(expected->format, expected->width, plane);
        for (int y = 0; y < AV_CEIL_RSHIFT(expected->height, shift); y++) {
            const uint8_t *row = actual->data[plane] + y * actual->linesize[plane];
            EXPECT(!memcmp(row, expected->data[plane] + y * expected->linesize[plane], row_bytes));
        }
    }
    av_frame_free(&expected);
}
