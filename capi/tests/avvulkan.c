// Checks pixjit_avvulkan.h on FFmpeg's Vulkan device. scripts/test-vulkan-frames builds and runs it.
#include "av_fixtures.h"
#include <pixjit_avvulkan.h>

static AVBufferRef *device;
static pixjit_context *context;

static AVBufferRef *create_pool(enum AVPixelFormat format, int width, int height) {
    AVBufferRef *pool = av_hwframe_ctx_alloc(device);
    EXPECT(pool);
    AVHWFramesContext *frames = (AVHWFramesContext *)pool->data;
    frames->format = AV_PIX_FMT_VULKAN;
    frames->sw_format = format;
    frames->width = width;
    frames->height = height;
    EXPECT(av_hwframe_ctx_init(pool) == 0);
    return pool;
}

static AVFrame *upload_frame(const AVFrame *source) {
    AVBufferRef *pool = create_pool(source->format, source->width, source->height);
    AVFrame *frame = av_frame_alloc();
    EXPECT(av_hwframe_get_buffer(pool, frame, 0) == 0 && av_hwframe_transfer_data(frame, source, 0) == 0);
    av_buffer_unref(&pool);
    return frame;
}

static void expect_download(const AVFrame *frame, const AVFrame *source, Crop crop) {
    AVFrame *downloaded = av_frame_alloc();
    EXPECT(av_hwframe_transfer_data(downloaded, frame, 0) == 0);
    expect_cropped_copy(downloaded, source, crop);
    av_frame_free(&downloaded);
}

static void a_received_software_frame_can_be_uploaded(enum AVPixelFormat format) {
    AVFrame *source = create_noise_frame(format), *received = av_frame_alloc();
    pixjit_graph *graph = create_identity_graph(context, source);
    EXPECT_OK(pixjit_av_send(context, graph, 0, source, &error));
    EXPECT_OK(pixjit_av_receive(graph, 0, received, &error));
    AVFrame *uploaded = upload_frame(received);
    expect_download(uploaded, source, (Crop){0});
    av_frame_free(&source), av_frame_free(&received), av_frame_free(&uploaded);
    pixjit_graph_free(&graph);
}

static void crop_fields_are_applied(enum AVPixelFormat format) {
    AVFrame *source = create_noise_frame(format), *input = upload_frame(source), *output = av_frame_alloc();
    for (size_t i = 0; i < FF_ARRAY_ELEMS(CROPS); i++) {
        Crop crop = CROPS[i];
        set_crop(input, crop);
        AVBufferRef *pool = create_pool(format, WIDTH - crop.left - crop.right, HEIGHT - crop.top - crop.bottom);
        pixjit_graph *graph = create_identity_graph(context, input);
        EXPECT_OK(pixjit_graph_keep_on_device(graph, 0, true, &error));
        EXPECT_OK(pixjit_av_send_vulkan(context, graph, 0, input, &error));
        EXPECT_OK(pixjit_av_receive_vulkan(graph, 0, pool, output, &error));
        expect_download(output, source, crop);
        av_frame_unref(output);
        av_buffer_unref(&pool);
        pixjit_graph_free(&graph);
    }
    av_frame_free(&source), av_frame_free(&input), av_frame_free(&output);
}

static void expect_pool_error(pixjit_graph *graph, AVBufferRef *pool, const char *message) {
    AVFrame *output = av_frame_alloc();
    EXPECT_ERROR(pixjit_av_receive_vulkan(graph, 0, pool, output, &error), PIXJIT_ERROR_USAGE, message);
    av_frame_free(&output);
    av_buffer_unref(&pool);
}

static void unsuitable_frames_and_pools_are_errors(void) {
    AVFrame *source = create_noise_frame(AV_PIX_FMT_NV12), *input = upload_frame(source), *output = av_frame_alloc();
    pixjit_graph *graph = create_identity_graph(context, input);
    EXPECT_ERROR(pixjit_av_send_vulkan(context, graph, 0, source, &error), PIXJIT_ERROR_USAGE, "AV_PIX_FMT_VULKAN");
    input->crop_top = HEIGHT;
    EXPECT_ERROR(pixjit_av_send_vulkan(context, graph, 0, input, &error), PIXJIT_ERROR_USAGE, "crop_top 58");
    input->crop_top = 0;
    EXPECT_OK(pixjit_av_send_vulkan(context, graph, 0, input, &error));
    expect_pool_error(graph, create_pool(AV_PIX_FMT_NV12, WIDTH - 2, HEIGHT), "94x58 nv12 images, but the output is 96x58");
    expect_pool_error(graph, create_pool(AV_PIX_FMT_NV12, WIDTH, HEIGHT - 2), "96x56 nv12");
    expect_pool_error(graph, create_pool(AV_PIX_FMT_P010LE, WIDTH, HEIGHT), "96x58 p010le");
    expect_pool_error(graph, NULL, "`pool` is not");

    // The frame is still in the graph, and a larger pool is accepted.
    AVBufferRef *pool = create_pool(AV_PIX_FMT_NV12, 128, 64);
    EXPECT_OK(pixjit_av_receive_vulkan(graph, 0, pool, output, &error));
    expect_download(output, source, (Crop){0});
    av_buffer_unref(&pool);
    av_frame_free(&source), av_frame_free(&input), av_frame_free(&output);
    pixjit_graph_free(&graph);
}

int main(void) {
    const enum AVPixelFormat formats[] = {AV_PIX_FMT_NV12, AV_PIX_FMT_P010LE, AV_PIX_FMT_YUV420P, AV_PIX_FMT_RGBA};
    EXPECT(av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_VULKAN, NULL, NULL, 0) == 0);
    EXPECT_OK(pixjit_av_borrow(device, NULL, &context, &error));
    for (size_t i = 0; i < FF_ARRAY_ELEMS(formats); i++) {
        a_received_software_frame_can_be_uploaded(formats[i]);
        crop_fields_are_applied(formats[i]);
    }
    unsuitable_frames_and_pools_are_errors();
    pixjit_context_free(&context);
    av_buffer_unref(&device);
    return 0;
}
