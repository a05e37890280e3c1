// Passes AV_PIX_FMT_VULKAN frames to and from pixjit, on FFmpeg's own device, with no copy through the host.
// Header only; C99 or C++; needs FFmpeg 7.1 or later; MIT OR Apache-2.0.
#ifndef PIXJIT_AVVULKAN_H
#define PIXJIT_AVVULKAN_H

#include <pixjit_avframe.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <libavutil/hwcontext_vulkan.h>
#ifdef __cplusplus
}
#endif

static inline uint32_t pixjit_av_compute_family(const AVVulkanDeviceContext *vulkan) {
    for (int i = 0; i < vulkan->nb_qf; i++)
        if (vulkan->qf[i].flags & VK_QUEUE_COMPUTE_BIT) return vulkan->qf[i].idx;
    return VK_QUEUE_FAMILY_IGNORED;
}

static inline void pixjit_av_lock_queue(void *user, bool lock) {
// FFmpeg 7.1 has the lock but not the macro that announces its removal.
#if LIBAVUTIL_VERSION_MAJOR < 61 || FF_API_VULKAN_SYNC_QUEUES
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    AVHWDeviceContext *device = (AVHWDeviceContext *)user;
    AVVulkanDeviceContext *vulkan = (AVVulkanDeviceContext *)device->hwctx;
    (lock ? vulkan->lock_queue : vulkan->unlock_queue)(device, pixjit_av_compute_family(vulkan), 0);
#pragma GCC diagnostic pop
#else
    (void)user, (void)lock; // FFmpeg's queues are internally synchronized.
#endif
}

// Creates a context on FFmpeg's Vulkan device. Hold a reference to the device until all of pixjit's objects are freed.
static inline pixjit_status pixjit_av_borrow(const AVBufferRef *device, const pixjit_options *options,
                                             pixjit_context **context, pixjit_error **error) {
    const AVVulkanDeviceContext *vulkan = (AVVulkanDeviceContext *)((AVHWDeviceContext *)device->data)->hwctx;
    pixjit_vulkan_device host;
    memset(&host, 0, sizeof host);
    host.size = sizeof host;
    host.get_instance_proc_addr = (void (*)(void))vulkan->get_proc_addr;
    host.instance = vulkan->inst;
    host.physical_device = vulkan->phys_dev;
    host.device = vulkan->act_dev;
    host.features = &vulkan->device_features;
    host.extensions = vulkan->enabled_dev_extensions;
    host.extension_count = vulkan->nb_enabled_dev_extensions;
    host.queue_family = pixjit_av_compute_family(vulkan);
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(60, 32, 100)
    host.queue_flags = vulkan->queue_flags;
#endif
    host.lock_queue = pixjit_av_lock_queue;
    host.lock_user = device->data;
    return pixjit_context_borrow(&host, options, context, error);
}

// Locks a frame, lists its images, and returns their number.
static inline size_t pixjit_av_lock_images(const AVFrame *frame, pixjit_vulkan_image images[AV_NUM_DATA_POINTERS]) {
    AVHWFramesContext *pool = (AVHWFramesContext *)frame->hw_frames_ctx->data;
    AVVkFrame *state = (AVVkFrame *)frame->data[0];
    ((AVVulkanFramesContext *)pool->hwctx)->lock_frame(pool, state);
    memset(images, 0, AV_NUM_DATA_POINTERS * sizeof *images);
    size_t i = 0;
    for (; i < AV_NUM_DATA_POINTERS && state->img[i]; i++) {
        images[i].size = sizeof *images;
        images[i].image = (uint64_t)state->img[i];
        images[i].layout = state->layout[i];
        images[i].queue_family = state->queue_family[i];
        images[i].ready.semaphore = (uint64_t)state->sem[i];
        images[i].ready.value = state->sem_value[i];
    }
    return i;
}

// Stores the states that pixjit left the images in, and unlocks the frame.
static inline void pixjit_av_unlock_images(const AVFrame *frame, const pixjit_vulkan_image *images, size_t count) {
    AVHWFramesContext *pool = (AVHWFramesContext *)frame->hw_frames_ctx->data;
    AVVkFrame *state = (AVVkFrame *)frame->data[0];
    for (size_t i = 0; i < count && images[i].ready.value != state->sem_value[i]; i++) {
        state->layout[i] = (VkImageLayout)images[i].layout;
        state->queue_family[i] = images[i].queue_family;
        state->sem_value[i] = images[i].ready.value;
        state->access[i] = 0; // The semaphore covers every access.
    }
    ((AVVulkanFramesContext *)pool->hwctx)->unlock_frame(pool, state);
}

// Fails unless `pool`, which the message calls `name`, is an AVHWFramesContext of Vulkan images.
static inline pixjit_status pixjit_av_check_vulkan_pool(const AVBufferRef *pool, const char *name,
                                                        pixjit_error **error) {
    if (pool && ((AVHWFramesContext *)pool->data)->format == AV_PIX_FMT_VULKAN) return PIXJIT_OK;
    char message[128];
    snprintf(message, sizeof message, "`%s` is not a pool of AV_PIX_FMT_VULKAN frames", name);
    return pixjit_error_set(PIXJIT_ERROR_USAGE, message, error);
}

// Fails unless the images of `pool` have the format of `stream`, and at least its size.
static inline pixjit_status pixjit_av_check_pool_fits(const AVBufferRef *pool, const pixjit_stream *stream,
                                                      pixjit_error **error) {
    const AVHWFramesContext *frames = (AVHWFramesContext *)pool->data;
    if (frames->sw_format == av_get_pix_fmt(stream->format) && frames->width >= (int)stream->width &&
        frames->height >= (int)stream->height)
        return PIXJIT_OK;
    char message[192];
    snprintf(message, sizeof message, "`pool` has %dx%d %s images, but the output is %ux%u %s", frames->width,
             frames->height, av_get_pix_fmt_name(frames->sw_format), stream->width, stream->height, stream->format);
    return pixjit_error_set(PIXJIT_ERROR_USAGE, message, error);
}

// Copies the cropped picture of a Vulkan frame to a new device frame.
static inline pixjit_status pixjit_av_import_vulkan(const pixjit_context *context, const AVFrame *frame,
                                                    pixjit_frame **result, pixjit_error **error) {
    // pixjit_frame_from_images starts at the images' origin, so the left and top borders are removed afterwards.
    pixjit_stream visible = pixjit_av_stream(frame, av_make_q(0, 0), av_make_q(0, 0)), bordered = visible;
    uint32_t left = (uint32_t)frame->crop_left, top = (uint32_t)frame->crop_top;
    bordered.width += left;
    bordered.height += top;
    pixjit_vulkan_image images[AV_NUM_DATA_POINTERS];
    pixjit_frame *imported = NULL;
    size_t count = pixjit_av_lock_images(frame, images);
    pixjit_status status =
        pixjit_frame_from_images(context, &bordered, images, count, left || top ? &imported : result, error);
    pixjit_av_unlock_images(frame, images, count);
    if (imported) status = pixjit_frame_crop(imported, left, top, visible.width, visible.height, result, error);
    pixjit_frame_free(&imported);
    return status;
}

// Sends a Vulkan frame to one of the graph's inputs, cropped as its crop_* fields specify, without waiting.
// A NULL frame flushes the input.
static inline pixjit_status pixjit_av_send_vulkan(const pixjit_context *context, pixjit_graph *graph, size_t input,
                                                  const AVFrame *frame, pixjit_error **error) {
    if (!frame) return pixjit_graph_flush(graph, input, error);
    pixjit_frame *samples = NULL;
    pixjit_status status = pixjit_av_check_vulkan_pool(frame->hw_frames_ctx, "frame->hw_frames_ctx", error);
    if (status == PIXJIT_OK) status = pixjit_av_check_crop(frame, error);
    if (status == PIXJIT_OK) status = pixjit_av_import_vulkan(context, frame, &samples, error);
    if (status == PIXJIT_OK) status = pixjit_graph_send(graph, input, samples, frame->pts, error);
    pixjit_frame_free(&samples);
    return status;
}

// Makes the empty `frame` an output's next frame, in images from `pool`, without waiting. The pool must have the
// output's format and at least its size; otherwise the call fails and the frame stays in the graph. Call
// pixjit_graph_keep_on_device for the output first. Returns as pixjit_graph_receive does. Receive the pending frames
// before sending a frame that changes the output, unless the new pool can hold them too.
static inline pixjit_status pixjit_av_receive_vulkan(pixjit_graph *graph, size_t output, AVBufferRef *pool,
                                                     AVFrame *frame, pixjit_error **error) {
    pixjit_stream stream;
    stream.size = sizeof stream;
    pixjit_frame *samples = NULL;
    pixjit_status status = pixjit_graph_output(graph, output, &stream, error);
    if (status == PIXJIT_OK) status = pixjit_av_check_vulkan_pool(pool, "pool", error);
    if (status == PIXJIT_OK) status = pixjit_av_check_pool_fits(pool, &stream, error);
    if (status == PIXJIT_OK) status = pixjit_graph_receive(graph, output, &samples, NULL, error);
    // A frame from before an input changed may differ from the output's current description.
    if (status == PIXJIT_OK) status = pixjit_frame_describe(samples, &stream, error);
    if (status == PIXJIT_OK) status = pixjit_av_check_pool_fits(pool, &stream, error);
    if (status == PIXJIT_OK && av_hwframe_get_buffer(pool, frame, 0) < 0)
        status = pixjit_error_set(PIXJIT_ERROR_MEMORY, "FFmpeg cannot allocate a frame from `pool`", error);
    if (status == PIXJIT_OK) {
        pixjit_vulkan_image images[AV_NUM_DATA_POINTERS];
        size_t count = pixjit_av_lock_images(frame, images);
        status = pixjit_frame_to_images(samples, images, count, error);
        pixjit_av_unlock_images(frame, images, count);
        if (status == PIXJIT_OK && !pixjit_av_describe(frame, &stream))
            status = pixjit_error_set(PIXJIT_ERROR_MEMORY, "FFmpeg cannot allocate the AVFrame's side data", error);
        frame->pts = pixjit_frame_pts(samples);
    }
    if (status != PIXJIT_OK) av_frame_unref(frame);
    pixjit_frame_free(&samples);
    return status;
}

#endif
