// transcode.c on AV_PIX_FMT_VULKAN frames: pixjit borrows FFmpeg 9's device and works between its Vulkan filters.
//   cc vulkan.c $(pkg-config --cflags --libs pixjit libavformat libavfilter libavcodec libavutil) -o vulkan
//   ./vulkan in.mp4 format=nv12,hwupload,hflip_vulkan "lutyuv=y=negval,format=nv12" vflip_vulkan,hwdownload,format=nv12 out.mp4
// A last argument gives options for the device, such as disable_multiplane=1.
#include "media.h"
#include <pixjit_avvulkan.h>

static AVBufferRef *open_device(const char *settings) {
    AVBufferRef *device = NULL;
    AVDictionary *options = NULL;
    CHECK(av_dict_parse_string(&options, settings, "=", ":", 0));
    CHECK(av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_VULKAN, NULL, options, 0));
    av_dict_free(&options);
    return device;
}

// Creates a pool of images for a graph's output.
static AVBufferRef *create_pool(AVBufferRef *device, const pixjit_stream *stream) {
    AVBufferRef *pool = av_hwframe_ctx_alloc(device);
    CHECK_ALLOCATION(pool);
    AVHWFramesContext *frames = (AVHWFramesContext *)pool->data;
    frames->format = AV_PIX_FMT_VULKAN;
    frames->sw_format = av_get_pix_fmt(stream->format);
    frames->width = stream->width;
    frames->height = stream->height;
    CHECK(av_hwframe_ctx_init(pool));
    return pool;
}

int main(int argc, char **argv) {
    if (argc != 6 && argc != 7)
        return fprintf(stderr, "usage: vulkan INPUT FILTERS_BEFORE PIXJIT_GRAPH FILTERS_AFTER OUTPUT [DEVICE_OPTIONS]\n"), 2;
    AVBufferRef *device = open_device(argc == 7 ? argv[6] : "");
    pixjit_context *context = NULL;
    pixjit_graph *graph = NULL;
    CHECK(pixjit_av_borrow(device, NULL, &context, &error));
    CHECK(pixjit_graph_parse(context, argv[3], &graph, &error));

    Reader reader;
    AVFrame *frame = av_frame_alloc();
    CHECK_ALLOCATION(frame);
    reader_open(&reader, argv[1], argv[2], device);
    CHECK(reader_read(&reader, frame) && frame->format == AV_PIX_FMT_VULKAN ? 0 : AVERROR(EINVAL));
    pixjit_stream stream = reader_describe_stream(&reader, frame);
    CHECK(pixjit_graph_configure(graph, &stream, 1, &error));
    CHECK(pixjit_graph_keep_on_device(graph, 0, true, &error));
    CHECK(pixjit_graph_output(graph, 0, &stream, &error));
    AVBufferRef *pool = create_pool(device, &stream);
    int image_count = 0;
    while (image_count < AV_NUM_DATA_POINTERS && ((AVVkFrame *)frame->data[0])->img[image_count]) image_count++;
    printf("%s, %d image(s) a frame, on %s\n", stream.format, image_count, pixjit_context_device_name(context));

    Writer writer;
    writer_open(&writer, argv[5], argv[4], device, stream.frame_rate);
    for (bool has_input = true, ended = false; !ended;) {
        CHECK(pixjit_av_send_vulkan(context, graph, 0, has_input ? frame : NULL, &error));
        av_frame_unref(frame);
        int status;
        while ((status = CHECK(pixjit_av_receive_vulkan(graph, 0, pool, frame, &error))) == PIXJIT_OK)
            writer_write(&writer, frame);
        ended = status == PIXJIT_END;
        has_input = has_input && reader_read(&reader, frame);
    }

    writer_close(&writer);
    reader_close(&reader);
    av_frame_free(&frame);
    av_buffer_unref(&pool);
    pixjit_graph_free(&graph);
    pixjit_context_free(&context);
    av_buffer_unref(&device);
    return 0;
}
