// Passes libavutil's AVFrames to and from pixjit. Header only; C99 or C++; MIT OR Apache-2.0.
// It is compiled with your FFmpeg's headers, so libpixjit itself depends on no version of FFmpeg.
#ifndef PIXJIT_AVFRAME_H
#define PIXJIT_AVFRAME_H

#include <pixjit.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <libavutil/frame.h>
#include <libavutil/hwcontext.h>
#include <libavutil/imgutils.h>
#include <libavutil/mastering_display_metadata.h>
#include <libavutil/pixdesc.h>
#ifdef __cplusplus
}
#endif

// Whether AVFrame has `alpha_mode`, as from FFmpeg 8.1.
#define PIXJIT_AV_HAS_ALPHA_MODE (LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(60, 26, 100))

static inline pixjit_rational pixjit_av_rational(AVRational ratio) {
    pixjit_rational result = {ratio.num, ratio.den};
    return result;
}

// Returns what remains of `length` pixels after cropping both ends, or 0 if the crop is out of range.
static inline uint32_t pixjit_av_get_cropped_length(int length, size_t start, size_t end) {
    return start < (size_t)length && end < (size_t)length - start ? (uint32_t)(length - start - end) : 0;
}

// Fails if the crop_* fields of `frame` leave no pixels.
static inline pixjit_status pixjit_av_check_crop(const AVFrame *frame, pixjit_error **error) {
    if (pixjit_av_get_cropped_length(frame->width, frame->crop_left, frame->crop_right) &&
        pixjit_av_get_cropped_length(frame->height, frame->crop_top, frame->crop_bottom))
        return PIXJIT_OK;
    char message[256];
    snprintf(message, sizeof message,
             "crop_left %zu, crop_right %zu, crop_top %zu and crop_bottom %zu leave no pixels of a %dx%d frame",
             frame->crop_left, frame->crop_right, frame->crop_top, frame->crop_bottom, frame->width, frame->height);
    return pixjit_error_set(PIXJIT_ERROR_USAGE, message, error);
}

// The values of libavcodec's AVFieldOrder that pixjit returns.
enum { PIXJIT_AV_PROGRESSIVE = 1, PIXJIT_AV_TOP_FIRST = 2, PIXJIT_AV_BOTTOM_FIRST = 3 };

// Returns the field order of `frame` after cropping. An odd crop_top exchanges the fields.
static inline int32_t pixjit_av_get_field_order(const AVFrame *frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
    bool is_interlaced = frame->flags & AV_FRAME_FLAG_INTERLACED;
    bool is_top_first = frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
    bool is_interlaced = frame->interlaced_frame;
    bool is_top_first = frame->top_field_first;
#endif
    if (!is_interlaced) return PIXJIT_AV_PROGRESSIVE;
    return is_top_first == (frame->crop_top % 2 == 0) ? PIXJIT_AV_TOP_FIRST : PIXJIT_AV_BOTTOM_FIRST;
}

static inline void pixjit_av_set_field_order(AVFrame *frame, int32_t field_order) {
    bool is_top_first = field_order == PIXJIT_AV_TOP_FIRST;
    bool is_interlaced = is_top_first || field_order == PIXJIT_AV_BOTTOM_FIRST;
#ifdef AV_FRAME_FLAG_INTERLACED
    frame->flags &= ~(AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST);
    frame->flags |= (is_interlaced ? AV_FRAME_FLAG_INTERLACED : 0) | (is_top_first ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
#else
    frame->interlaced_frame = is_interlaced;
    frame->top_field_first = is_top_first;
#endif
}

// Returns the contents of the side data of `frame` that has this type, or NULL.
static inline void *pixjit_av_find_side_data(const AVFrame *frame, enum AVFrameSideDataType type) {
    const AVFrameSideData *side_data = av_frame_get_side_data(frame, type);
    return side_data ? side_data->data : NULL;
}

// Copies the light levels from the side data of `frame` to `stream`.
static inline void pixjit_av_read_hdr_metadata(const AVFrame *frame, pixjit_stream *stream) {
    const AVMasteringDisplayMetadata *display =
        (AVMasteringDisplayMetadata *)pixjit_av_find_side_data(frame, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA);
    const AVContentLightMetadata *content =
        (AVContentLightMetadata *)pixjit_av_find_side_data(frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL);
    bool has_peak = display && display->has_luminance && display->max_luminance.num > 0 && display->max_luminance.den > 0;
    stream->mastering_peak = has_peak ? av_q2d(display->max_luminance) : 0;
    stream->max_cll = content ? content->MaxCLL : 0;
}

// Gives `frame` side data for the light levels of `stream`. Side data that it already has is kept, unless the stream
// has neither level. Returns false if FFmpeg is out of memory.
static inline bool pixjit_av_write_hdr_metadata(AVFrame *frame, const pixjit_stream *stream) {
    if (stream->mastering_peak == 0 && stream->max_cll == 0) {
        av_frame_remove_side_data(frame, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA);
        av_frame_remove_side_data(frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL);
    }
    if (stream->mastering_peak > 0 && !av_frame_get_side_data(frame, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA)) {
        AVMasteringDisplayMetadata *display = av_mastering_display_metadata_create_side_data(frame);
        if (!display) return false;
        display->has_luminance = 1;
        display->min_luminance = av_make_q(0, 1);
        display->max_luminance = av_d2q(stream->mastering_peak, INT32_MAX);
    }
    if (stream->max_cll > 0 && !av_frame_get_side_data(frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL)) {
        AVContentLightMetadata *content = av_content_light_metadata_create_side_data(frame);
        if (!content) return false;
        content->MaxCLL = stream->max_cll;
    }
    return true;
}

// Describes the stream that `frame` belongs to, at its cropped size. It may be a software or a hardware frame.
static inline pixjit_stream pixjit_av_stream(const AVFrame *frame, AVRational time_base, AVRational frame_rate) {
    const AVHWFramesContext *pool = frame->hw_frames_ctx ? (AVHWFramesContext *)frame->hw_frames_ctx->data : NULL;
    pixjit_stream stream;
    memset(&stream, 0, sizeof stream);
    stream.size = sizeof stream;
    stream.format = av_get_pix_fmt_name(pool ? pool->sw_format : (enum AVPixelFormat)frame->format);
    stream.width = pixjit_av_get_cropped_length(frame->width, frame->crop_left, frame->crop_right);
    stream.height = pixjit_av_get_cropped_length(frame->height, frame->crop_top, frame->crop_bottom);
    stream.frame_rate = pixjit_av_rational(frame_rate);
    stream.time_base = pixjit_av_rational(time_base);
    stream.pixel_aspect = pixjit_av_rational(frame->sample_aspect_ratio);
    stream.matrix = frame->colorspace;
    stream.range = frame->color_range;
    stream.primaries = frame->color_primaries;
    stream.transfer = frame->color_trc;
    stream.chroma_location = frame->chroma_location;
    stream.field_order = pixjit_av_get_field_order(frame);
#if PIXJIT_AV_HAS_ALPHA_MODE
    stream.alpha_mode = frame->alpha_mode;
#endif
    pixjit_av_read_hdr_metadata(frame, &stream);
    return stream;
}

// Sets the size, time base, colour tags, field order and HDR metadata of `frame` from `stream`, a graph's output.
// Returns false if FFmpeg is out of memory.
static inline bool pixjit_av_describe(AVFrame *frame, const pixjit_stream *stream) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(av_get_pix_fmt(stream->format));
    enum AVColorSpace default_matrix = format && format->flags & AV_PIX_FMT_FLAG_RGB ? AVCOL_SPC_RGB : AVCOL_SPC_UNSPECIFIED;
    frame->width = stream->width;
    frame->height = stream->height;
    frame->time_base = av_make_q(stream->time_base.num, stream->time_base.den);
    frame->sample_aspect_ratio = av_make_q(stream->pixel_aspect.num, stream->pixel_aspect.den);
    frame->colorspace = stream->matrix ? (enum AVColorSpace)stream->matrix : default_matrix;
    frame->color_range = (enum AVColorRange)stream->range;
    frame->color_primaries = stream->primaries ? (enum AVColorPrimaries)stream->primaries : AVCOL_PRI_UNSPECIFIED;
    frame->color_trc = stream->transfer ? (enum AVColorTransferCharacteristic)stream->transfer : AVCOL_TRC_UNSPECIFIED;
    frame->chroma_location = (enum AVChromaLocation)stream->chroma_location;
#if PIXJIT_AV_HAS_ALPHA_MODE
    frame->alpha_mode = (enum AVAlphaMode)stream->alpha_mode;
#endif
    pixjit_av_set_field_order(frame, stream->field_order);
    return pixjit_av_write_hdr_metadata(frame, stream);
}

// Returns the byte offset of the cropped picture in a plane. In a plane with chroma it is rounded down to a sample.
static inline ptrdiff_t pixjit_av_get_crop_offset(const AVFrame *frame, int plane) {
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get((enum AVPixelFormat)frame->format);
    if (!format) return 0;
    bool has_chroma = plane == format->comp[1].plane || plane == format->comp[2].plane;
    int x = (int)frame->crop_left & -(1 << (has_chroma ? format->log2_chroma_w : 0));
    ptrdiff_t row = (ptrdiff_t)frame->crop_top >> (has_chroma ? format->log2_chroma_h : 0);
    return row * frame->linesize[plane] + av_image_get_linesize((enum AVPixelFormat)frame->format, x, plane);
}

// Returns a software frame's planes, cropped as its crop_* fields specify.
static inline pixjit_planes pixjit_av_planes(const AVFrame *frame) {
    pixjit_planes planes;
    memset(&planes, 0, sizeof planes);
    planes.size = sizeof planes;
    planes.width = pixjit_av_get_cropped_length(frame->width, frame->crop_left, frame->crop_right);
    planes.height = pixjit_av_get_cropped_length(frame->height, frame->crop_top, frame->crop_bottom);
    for (int i = 0; i < 4 && frame->data[i]; i++) {
        planes.data[i] = frame->data[i] + pixjit_av_get_crop_offset(frame, i);
        planes.stride[i] = frame->linesize[i];
    }
    return planes;
}

// Sends a software frame to one of the graph's inputs, and keeps no reference to it. A NULL frame flushes the input. If
// the frame's format, size or tags have changed, the graph is reconfigured.
static inline pixjit_status pixjit_av_send(const pixjit_context *context, pixjit_graph *graph, size_t input,
                                           const AVFrame *frame, pixjit_error **error) {
    (void)context;
    if (!frame) return pixjit_graph_flush(graph, input, error);
    pixjit_stream stream = pixjit_av_stream(frame, av_make_q(0, 0), av_make_q(0, 0));
    pixjit_planes planes = pixjit_av_planes(frame);
    pixjit_status status = pixjit_av_check_crop(frame, error);
    return status == PIXJIT_OK ? pixjit_graph_send_planes(graph, input, &stream, &planes, frame->pts, error) : status;
}

static inline void pixjit_av_release(void *opaque, uint8_t *data) {
    pixjit_frame *frame = (pixjit_frame *)opaque;
    (void)data;
    pixjit_frame_free(&frame);
}

static inline void pixjit_av_release_plane(void *opaque, uint8_t *data) {
    AVBufferRef *owner = (AVBufferRef *)opaque;
    (void)data;
    av_buffer_unref(&owner);
}

// Points `frame`, whose format and height are set, at the `planes` of `source`, and takes ownership of `source`.
// The planes are separate allocations, so each needs its own buffer; the buffers of the later planes hold a reference
// to buf[0], which frees `source`. Returns false if FFmpeg is out of memory.
static inline bool pixjit_av_attach_planes(AVFrame *frame, pixjit_frame *source, const pixjit_planes *planes) {
    size_t sizes[4];
    if (av_image_fill_plane_sizes(sizes, (enum AVPixelFormat)frame->format, frame->height, planes->stride) == 0)
        frame->buf[0] = av_buffer_create(planes->data[0], sizes[0], pixjit_av_release, source, AV_BUFFER_FLAG_READONLY);
    if (!frame->buf[0]) {
        pixjit_frame_free(&source);
        return false;
    }
    for (int i = 1; i < 4 && planes->data[i]; i++) {
        AVBufferRef *owner = av_buffer_ref(frame->buf[0]);
        if (!owner) return false;
        frame->buf[i] =
            av_buffer_create(planes->data[i], sizes[i], pixjit_av_release_plane, owner, AV_BUFFER_FLAG_READONLY);
        if (!frame->buf[i]) {
            av_buffer_unref(&owner);
            return false;
        }
    }
    for (int i = 0; i < 4; i++) {
        frame->data[i] = planes->data[i];
        frame->linesize[i] = (int)planes->stride[i];
    }
    return true;
}

// Waits for an output's next frame, and makes the empty `frame` a read-only reference to it, with no copy.
// Returns as pixjit_graph_receive does.
static inline pixjit_status pixjit_av_receive(pixjit_graph *graph, size_t output, AVFrame *frame,
                                              pixjit_error **error) {
    pixjit_stream stream;
    pixjit_planes planes;
    stream.size = sizeof stream;
    planes.size = sizeof planes;
    pixjit_frame *result = NULL;
    pixjit_status status = pixjit_graph_output(graph, output, &stream, error);
    if (status == PIXJIT_OK) status = pixjit_graph_receive(graph, output, &result, NULL, error);
    if (status == PIXJIT_OK) status = pixjit_frame_describe(result, &stream, error);
    if (status == PIXJIT_OK) status = pixjit_frame_map(result, &planes, error);
    if (status != PIXJIT_OK) {
        pixjit_frame_free(&result);
        return status;
    }
    bool is_described = pixjit_av_describe(frame, &stream);
    frame->format = av_get_pix_fmt(stream.format);
    frame->pts = pixjit_frame_pts(result);
    if (pixjit_av_attach_planes(frame, result, &planes) && is_described) return PIXJIT_OK;
    av_frame_unref(frame);
    return pixjit_error_set(PIXJIT_ERROR_MEMORY, "FFmpeg cannot allocate the AVFrame's buffers or side data", error);
}

#endif
