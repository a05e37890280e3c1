// The libav code that transcode.c and vulkan.c share: a reader that demuxes, decodes and filters, and a
// writer that filters, encodes and muxes. Any failure exits the program.
#ifndef MEDIA_H
#define MEDIA_H

#include <pixjit_avframe.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <libavcodec/avcodec.h>
#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
#include <libavformat/avformat.h>
#ifdef __cplusplus
}
#endif

// The first failure of any pixjit call.
static pixjit_error *error;

// Exits the program if a pixjit or libav call has failed.
#define CHECK(call) check_result(call, #call)
#define CHECK_ALLOCATION(pointer) check_result((pointer) ? 0 : AVERROR(ENOMEM), #pointer)

static int check_result(int result, const char *call) {
    char cause[AV_ERROR_MAX_STRING_SIZE];
    if (result >= 0) return result;
    if (error) fprintf(stderr, "%s\n%s\n", error->message, error->help);
    else fprintf(stderr, "%s: %s\n", call, av_make_error_string(cause, sizeof cause, result));
    exit(1);
}

// A chain of libavfilter's filters.
typedef struct {
    const char *text;
    AVBufferRef *device; // For hardware filters, or NULL.
    AVFilterGraph *graph;
    AVFilterContext *source, *sink;
} FilterChain;

static void filters_build(FilterChain *filters, const AVFrame *frame, AVRational time_base) {
    CHECK_ALLOCATION(filters->graph = avfilter_graph_alloc());
    CHECK_ALLOCATION(filters->source = avfilter_graph_alloc_filter(filters->graph, avfilter_get_by_name("buffer"), "in"));
    AVBufferSrcParameters *parameters = av_buffersrc_parameters_alloc();
    CHECK_ALLOCATION(parameters);
    parameters->format = frame->format;
    parameters->width = frame->width;
    parameters->height = frame->height;
    parameters->sample_aspect_ratio = frame->sample_aspect_ratio;
    parameters->time_base = time_base;
    parameters->hw_frames_ctx = frame->hw_frames_ctx;
#if LIBAVFILTER_VERSION_MAJOR >= 10
    parameters->color_space = frame->colorspace;
    parameters->color_range = frame->color_range;
#endif
    CHECK(av_buffersrc_parameters_set(filters->source, parameters));
    av_free(parameters);
    CHECK(avfilter_init_str(filters->source, NULL));
    const AVFilter *sink = avfilter_get_by_name("buffersink");
    CHECK(avfilter_graph_create_filter(&filters->sink, sink, "out", NULL, NULL, filters->graph));

    AVFilterInOut *inputs = NULL, *outputs = NULL;
#if LIBAVFILTER_VERSION_MAJOR >= 10
    // Hardware filters need their device before they are initialized.
    AVFilterGraphSegment *segment = NULL;
    CHECK(avfilter_graph_segment_parse(filters->graph, filters->text, 0, &segment));
    CHECK(avfilter_graph_segment_create_filters(segment, 0));
    for (unsigned i = 0; filters->device && i < filters->graph->nb_filters; i++)
        CHECK_ALLOCATION(filters->graph->filters[i]->hw_device_ctx = av_buffer_ref(filters->device));
    CHECK(avfilter_graph_segment_apply(segment, 0, &inputs, &outputs));
    avfilter_graph_segment_free(&segment);
#else
    CHECK(avfilter_graph_parse2(filters->graph, filters->text, &inputs, &outputs));
#endif
    CHECK(inputs && outputs ? avfilter_link(filters->source, 0, inputs->filter_ctx, inputs->pad_idx) : AVERROR(EINVAL));
    CHECK(avfilter_link(outputs->filter_ctx, outputs->pad_idx, filters->sink, 0));
    avfilter_inout_free(&inputs);
    avfilter_inout_free(&outputs);
    CHECK(avfilter_graph_config(filters->graph, NULL));
}

// Sends `frame`, or NULL at the end, to the filters. The graph is built from the first frame's parameters.
static void filters_send(FilterChain *filters, AVFrame *frame, AVRational time_base) {
    if (!filters->graph) {
        CHECK(frame ? 0 : AVERROR_EOF);
        filters_build(filters, frame, time_base);
    }
    CHECK(av_buffersrc_add_frame(filters->source, frame));
}

static int filters_receive(FilterChain *filters, AVFrame *frame) {
    return filters->graph ? av_buffersink_get_frame(filters->sink, frame) : AVERROR(EAGAIN);
}

typedef struct {
    AVFormatContext *format_context;
    AVStream *video_stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    FilterChain filters;
} Reader;

static void reader_open(Reader *reader, const char *path, const char *filters, AVBufferRef *device) {
    const AVCodec *codec = NULL;
    memset(reader, 0, sizeof *reader);
    reader->filters.text = filters;
    reader->filters.device = device;
    CHECK(avformat_open_input(&reader->format_context, path, NULL, NULL));
    CHECK(avformat_find_stream_info(reader->format_context, NULL));
    int stream_index = CHECK(av_find_best_stream(reader->format_context, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0));
    reader->video_stream = reader->format_context->streams[stream_index];
    CHECK_ALLOCATION(reader->packet = av_packet_alloc());
    CHECK_ALLOCATION(reader->decoder = avcodec_alloc_context3(codec));
    CHECK(avcodec_parameters_to_context(reader->decoder, reader->video_stream->codecpar));
    CHECK(avcodec_open2(reader->decoder, codec, NULL));
}

// Fills the empty `frame` with the next filtered frame, or returns false at the end.
static bool reader_read(Reader *reader, AVFrame *frame) {
    int result;
    while ((result = filters_receive(&reader->filters, frame)) == AVERROR(EAGAIN)) {
        while ((result = avcodec_receive_frame(reader->decoder, frame)) == AVERROR(EAGAIN)) {
            result = av_read_frame(reader->format_context, reader->packet);
            if (result == AVERROR_EOF) CHECK(avcodec_send_packet(reader->decoder, NULL));
            else if (CHECK(result), reader->packet->stream_index == reader->video_stream->index)
                CHECK(avcodec_send_packet(reader->decoder, reader->packet));
            av_packet_unref(reader->packet);
        }
        frame->pts = frame->best_effort_timestamp;
        filters_send(&reader->filters, result == AVERROR_EOF ? NULL : (CHECK(result), frame), reader->video_stream->time_base);
    }
    return result != AVERROR_EOF && CHECK(result) >= 0;
}

// Describes the reader's output stream, given one of its frames.
static pixjit_stream reader_describe_stream(Reader *reader, const AVFrame *frame) {
    AVRational rate = av_guess_frame_rate(reader->format_context, reader->video_stream, NULL);
    return pixjit_av_stream(frame, av_buffersink_get_time_base(reader->filters.sink), rate);
}

static void reader_close(Reader *reader) {
    avfilter_graph_free(&reader->filters.graph);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    avformat_close_input(&reader->format_context);
}

typedef struct {
    AVFormatContext *format_context;
    AVCodecContext *encoder;
    AVFrame *frame;
    AVPacket *packet;
    AVRational frame_rate;
    FilterChain filters;
} Writer;

static void writer_open(Writer *writer, const char *path, const char *filters, AVBufferRef *device, pixjit_rational rate) {
    memset(writer, 0, sizeof *writer);
    writer->filters.text = filters;
    writer->filters.device = device;
    writer->frame_rate = av_make_q(rate.num, rate.den);
    CHECK_ALLOCATION(writer->frame = av_frame_alloc());
    CHECK_ALLOCATION(writer->packet = av_packet_alloc());
    CHECK(avformat_alloc_output_context2(&writer->format_context, NULL, NULL, path));
    CHECK(avio_open(&writer->format_context->pb, path, AVIO_FLAG_WRITE));
}

// Opens the container's default encoder with the parameters of `frame`.
static void writer_start(Writer *writer, const AVFrame *frame) {
    const AVCodec *codec = avcodec_find_encoder(writer->format_context->oformat->video_codec);
    CHECK(codec ? 0 : AVERROR_ENCODER_NOT_FOUND);
    AVCodecContext *encoder = writer->encoder = avcodec_alloc_context3(codec);
    AVStream *video_stream = avformat_new_stream(writer->format_context, NULL);
    CHECK_ALLOCATION(encoder && video_stream);
    encoder->pix_fmt = (enum AVPixelFormat)frame->format;
    encoder->width = frame->width;
    encoder->height = frame->height;
    encoder->sample_aspect_ratio = video_stream->sample_aspect_ratio = frame->sample_aspect_ratio;
    encoder->time_base = video_stream->time_base = av_buffersink_get_time_base(writer->filters.sink);
    encoder->framerate = writer->frame_rate;
    encoder->colorspace = frame->colorspace;
    encoder->color_range = frame->color_range;
    encoder->color_primaries = frame->color_primaries;
    encoder->color_trc = frame->color_trc;
    if (writer->format_context->oformat->flags & AVFMT_GLOBALHEADER) encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    CHECK(avcodec_open2(encoder, codec, NULL));
    CHECK(avcodec_parameters_from_context(video_stream->codecpar, encoder));
    CHECK(avformat_write_header(writer->format_context, NULL));
}

static void writer_encode(Writer *writer, const AVFrame *frame) {
    int result;
    CHECK(avcodec_send_frame(writer->encoder, frame));
    while ((result = avcodec_receive_packet(writer->encoder, writer->packet)) >= 0) {
        av_packet_rescale_ts(writer->packet, writer->encoder->time_base, writer->format_context->streams[0]->time_base);
        CHECK(av_interleaved_write_frame(writer->format_context, writer->packet));
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) CHECK(result);
}

// Filters and encodes `frame`, taking its references. Its time_base must be set. NULL marks the end.
static void writer_write(Writer *writer, AVFrame *frame) {
    int result;
    filters_send(&writer->filters, frame, frame ? frame->time_base : av_make_q(0, 1));
    while ((result = filters_receive(&writer->filters, writer->frame)) >= 0) {
        if (!writer->encoder) writer_start(writer, writer->frame);
        writer_encode(writer, writer->frame);
        av_frame_unref(writer->frame);
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) CHECK(result);
}

static void writer_close(Writer *writer) {
    writer_write(writer, NULL);
    CHECK(writer->encoder ? 0 : AVERROR_EOF);
    writer_encode(writer, NULL);
    CHECK(av_write_trailer(writer->format_context));
    CHECK(avio_closep(&writer->format_context->pb));
    avfilter_graph_free(&writer->filters.graph);
    av_packet_free(&writer->packet);
    av_frame_free(&writer->frame);
    avcodec_free_context(&writer->encoder);
    avformat_free_context(writer->format_context);
}

#endif
