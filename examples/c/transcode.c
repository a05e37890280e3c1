// Demuxes, decodes, runs libavfilter's filters and then a pixjit graph, encodes and muxes.
//   cc transcode.c $(pkg-config --cflags --libs pixjit libavformat libavfilter libavcodec libavutil) -o transcode
//   ./transcode in.mp4 hflip "lutyuv=y=negval" out.mp4
#include "media.h"

int main(int argc, char **argv) {
    if (argc != 5) return fprintf(stderr, "usage: transcode INPUT FFMPEG_FILTERS PIXJIT_GRAPH OUTPUT\n"), 2;
    pixjit_context *context = NULL;
    pixjit_graph *graph = NULL;
    CHECK(pixjit_context_new(NULL, &context, &error));
    CHECK(pixjit_graph_parse(context, argv[3], &graph, &error));

    // The first frame determines the format of the graph's input.
    Reader reader;
    AVFrame *frame = av_frame_alloc();
    CHECK_ALLOCATION(frame);
    reader_open(&reader, argv[1], argv[2], NULL);
    CHECK(reader_read(&reader, frame) ? 0 : AVERROR_EOF);
    pixjit_stream stream = reader_describe_stream(&reader, frame);
    CHECK(pixjit_graph_configure(graph, &stream, 1, &error));
    CHECK(pixjit_graph_output(graph, 0, &stream, &error));

    Writer writer;
    writer_open(&writer, argv[4], "null", NULL, stream.frame_rate);
    AVFrame *result = av_frame_alloc();
    CHECK_ALLOCATION(result);
    for (bool has_input = true, ended = false; !ended;) {
        CHECK(pixjit_av_send(context, graph, 0, has_input ? frame : NULL, &error));
        av_frame_unref(frame);
        // The next frame is decoded while the device works on this one.
        has_input = has_input && reader_read(&reader, frame);
        int status;
        while ((status = CHECK(pixjit_av_receive(graph, 0, result, &error))) == PIXJIT_OK) writer_write(&writer, result);
        ended = status == PIXJIT_END;
    }

    writer_close(&writer);
    reader_close(&reader);
    av_frame_free(&result);
    av_frame_free(&frame);
    pixjit_graph_free(&graph);
    pixjit_context_free(&context);
    return 0;
}
