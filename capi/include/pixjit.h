// pixjit: FFmpeg's formulas and filter graphs, compiled for CPUs and for Vulkan.
// MIT OR Apache-2.0. Generated from capi/src; do not edit.
//
// Create a context, parse a graph, configure it with its inputs, then filter or send and receive frames.
//
// Errors      A call that can fail returns a pixjit_status, which is negative on failure. Its last argument
//             is NULL or the address of a `pixjit_error *` that starts as NULL and receives the first
//             failure's details. A null argument, an invalid size and a call out of order are
//             PIXJIT_ERROR_USAGE. Results are written only on success.
// Ownership   You own each object returned through `T **`. pixjit_T_free takes the pointer's address, sets
//             it to NULL, and accepts NULL. Free in any order: graphs and frames keep their context alive.
//             No call retains a pointer that you pass unless it says so. Strings are UTF-8.
// Threads     Calls that take an object as `const` may run on it from many threads at once. A call that takes
//             it without `const` needs exclusive access, on any thread. So share a context, and give each
//             thread its own graph.
// Blocking    A call that submits work waits if 16 submissions are in flight, or if memory has run out. Freeing
//             the last of a context's objects waits for all its work. Each call states its other waits.
// Structs     Set a struct's `size` to its sizeof, even to receive a result, and zero the rest: zero is every
//             field's default. Later versions only add fields at the end.

#ifndef PIXJIT_H
#define PIXJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No timestamp; the same as AV_NOPTS_VALUE. A graph then counts frames at its input's rate.
#define PIXJIT_NO_PTS INT64_MIN

// On a GPU, run a new formula in the first tier, a precompiled interpreter kernel, until its own pipeline is
// ready, so that no frame waits for the driver's compiler.
#define PIXJIT_FIRST_TIER_AUTO 0

// Interpret every formula that the first tier supports, for every frame, on any device.
#define PIXJIT_FIRST_TIER_ON 1

// Never interpret.
#define PIXJIT_FIRST_TIER_OFF 2

// The result code of a call. Failures are negative.
typedef enum {
    // Success.
    PIXJIT_OK = 0,
    // The output has no frame yet: send a frame to an input, or flush it.
    PIXJIT_AGAIN = 1,
    // An output has no more frames.
    PIXJIT_END = 2,
    // A graph, option or formula is invalid.
    PIXJIT_ERROR_TEXT = -1,
    // The input exceeds a documented limit, or a memory or time budget.
    PIXJIT_ERROR_LIMIT = -2,
    // A formula failed at run time, such as a loop that exceeded its iteration limit.
    PIXJIT_ERROR_FORMULA = -3,
    // The call had an invalid argument or was out of order.
    PIXJIT_ERROR_USAGE = -4,
    // The device, or this build of the library, does not support the operation.
    PIXJIT_ERROR_UNSUPPORTED = -5,
    // There is no Vulkan device, or it failed.
    PIXJIT_ERROR_DEVICE = -6,
    // Host or device memory ran out.
    PIXJIT_ERROR_MEMORY = -7,
    // A file is unreadable, corrupt or of an unknown version.
    PIXJIT_ERROR_FILE = -8,
    // A bug in pixjit. Free the objects that were passed to the call.
    PIXJIT_ERROR_INTERNAL = -9,
    // `pixjit_cancel_handle_cancel` stopped the frame.
    PIXJIT_ERROR_CANCELLED = -10,
} pixjit_status;

// The severity of a log message.
typedef enum {
    // Invalid use of Vulkan, reported by the validation layers.
    PIXJIT_LOG_ERROR,
    // An operation failed, and pixjit continued without it.
    PIXJIT_LOG_WARNING,
    // The choice of device, and slow steps with their durations.
    PIXJIT_LOG_INFO,
} pixjit_log_level;

// Builds formulas node by node, checking each node's types. They compile exactly as their text would.
typedef struct pixjit_builder pixjit_builder;

// Cancels a graph's frames, while another thread has the graph. It may outlive the graph.
typedef struct pixjit_cancel_handle pixjit_cancel_handle;

// An open device, with the caches and the frame pool that its graphs share.
typedef struct pixjit_context pixjit_context;

// Samples in memory that the device can access, with a timestamp. The device may still be processing a frame: a
// call that accesses its samples waits for the last work on its memory, and not for later work.
typedef struct pixjit_frame pixjit_frame;

// A filter graph. Its inputs and outputs are numbered from 0.
typedef struct pixjit_graph pixjit_graph;

// Your own host memory, registered so that the device can access it.
typedef struct pixjit_memory pixjit_memory;

// A failure. The library allocates it, so it has no `size`; read it and call `pixjit_error_free`.
typedef struct {
    // The status that the call returned.
    pixjit_status code;
    // The cause, in one line.
    const char *message;
    // How to fix it, or an empty string.
    const char *help;
    // The byte offset at which the error's span starts in the text that you passed, or -1.
    ptrdiff_t start;
    // The byte offset just after the span, or -1.
    ptrdiff_t end;
} pixjit_error;

// One of the jobs of a `run_jobs` call.
typedef void (*pixjit_job)(void *argument, size_t index);

// The options of a context.
typedef struct {
    // `sizeof(pixjit_options)`.
    size_t size;
    // "cpu", or a Vulkan device's index or part of its name. The default is the best GPU, or "cpu" if there is none.
    const char *device;
    // A directory in which to store compiled pipelines between runs. By default no file is read or written.
    const char *cache_folder;
    // Receives the context's messages, on any thread, until the context and all objects created from it are freed.
    // It must not call pixjit.
    void (*log)(void *user, pixjit_log_level level, const char *message);
    // Passed to `log`.
    void *log_user;
    // One of `PIXJIT_FIRST_TIER_*`.
    uint32_t first_tier;
    // Runs under the Khronos validation layers, whose messages go to `log`.
    bool validation;
    // The maximum number of entries in each cache: plans, SPIR-V modules and pipelines. The default is 256.
    size_t cache_entries;
    // The maximum total size of the unused buffers retained for later frames. The default is 1 GiB.
    size_t pool_bytes;
    // The maximum bytes in each graph's frames, intermediate results and queues. The default is half of the memory
    // that the process may use.
    size_t memory_budget;
    // The maximum time to compute one output frame, in milliseconds. The default is 60 seconds.
    uint64_t time_budget_milliseconds;
    // The maximum number of threads that compute or copy a frame, including the caller's. With 1, no thread is started
    // for that. The default is one for each core.
    size_t thread_count;
    // Your own thread pool, in place of pixjit's. It must call `job(argument, index)` once for each index below
    // `job_count`, which is at most `thread_count`, in any order and on any threads, and return when every call has.
    // It is called on any thread that uses the context, until the context and all objects created from it are freed.
    void (*run_jobs)(void *user, pixjit_job job, void *argument, size_t job_count);
    // Passed to `run_jobs`.
    void *run_jobs_user;
} pixjit_options;

// The counters of one cache.
typedef struct {
    // Lookups that found an entry.
    uint64_t hits;
    // Lookups that had to create an entry.
    uint64_t misses;
    // Entries evicted because the cache was full.
    uint64_t evictions;
    // The current number of entries.
    uint64_t entries;
    // Time spent creating entries.
    uint64_t nanoseconds;
} pixjit_cache_statistics;

// A context's counters, since its creation.
typedef struct {
    // `sizeof(pixjit_statistics)`.
    size_t size;
    // From a graph's text and inputs to its plan.
    pixjit_cache_statistics plans;
    // From a kernel's structure to its SPIR-V.
    pixjit_cache_statistics modules;
    // From SPIR-V and specialization constants to the driver's pipeline.
    pixjit_cache_statistics pipelines;
    // Pipelines waiting to be compiled in the background now.
    uint64_t queued_compiles;
    // Kernel dispatches on the device.
    uint64_t dispatches;
    // Dispatches that the first tier interpreted.
    uint64_t interpreted;
    // Submissions to the device's queues.
    uint64_t submissions;
    // Vulkan buffers and pools created. It stops growing in the steady state.
    uint64_t allocations;
    // Bytes in the buffers that exist now, used or pooled.
    uint64_t buffer_bytes;
} pixjit_statistics;

// An exact ratio, like AVRational. 0/0 means unspecified.
typedef struct {
    // The numerator.
    int32_t num;
    // The denominator.
    int32_t den;
} pixjit_rational;

// The description of a graph's input or output.
//
// The colour tags are the numbers of FFmpeg's enumerations. 0, FFmpeg's "unspecified" and values that pixjit
// does not know all mean unspecified; matrix, range and chroma location are then inferred as players infer them.
// pixjit knows every value of ITU-T H.273. A matrix that it cannot convert, such as YCgCo, passes through.
typedef struct {
    // `sizeof(pixjit_stream)`.
    size_t size;
    // FFmpeg's name for the pixel format, such as "yuv420p". The names that pixjit returns are static.
    const char *format;
    // The width in pixels.
    uint32_t width;
    // The height in pixels.
    uint32_t height;
    // Frames per second. The default is 25.
    pixjit_rational frame_rate;
    // The unit of timestamps, in seconds. The default is one frame.
    pixjit_rational time_base;
    // A pixel's width over its height. The default is square, and 0/1 is unknown.
    pixjit_rational pixel_aspect;
    // An AVColorSpace.
    int32_t matrix;
    // An AVColorRange.
    int32_t range;
    // An AVColorPrimaries.
    int32_t primaries;
    // An AVColorTransferCharacteristic.
    int32_t transfer;
    // An AVChromaLocation.
    int32_t chroma_location;
    // The peak luminance of the mastering display in cd/m², or 0 if unknown. It is rounded to an integer.
    double mastering_peak;
    // The maximum content light level (MaxCLL) in cd/m², or 0 if unknown.
    uint32_t max_cll;
    // An AVFieldOrder. As in FFmpeg's muxers, TT and TB mean top field first, and BB and BT bottom field first.
    // 0 means progressive. pixjit returns PROGRESSIVE, TT or BB.
    int32_t field_order;
    // An AVAlphaMode: 1 if colour is premultiplied by alpha. Any other value means straight, and pixjit returns 0.
    int32_t alpha_mode;
} pixjit_stream;

// A frame's samples in host memory, as in an AVFrame.
typedef struct {
    // `sizeof(pixjit_planes)`.
    size_t size;
    // The width in pixels.
    uint32_t width;
    // The height in pixels.
    uint32_t height;
    // Each plane's top row, at any alignment.
    uint8_t *data[4];
    // Bytes from each row to the one below it, which may be negative. The bytes between rows are not modified.
    ptrdiff_t stride[4];
} pixjit_planes;

// A callback that runs once, on any thread, when pixjit has finished with a frame's memory. It is called during a
// later call on the context or its objects, or immediately if the frame cannot be created. It may be NULL, and must not call
// pixjit.
typedef void (*pixjit_release)(void *user);

// A Vulkan device that the host created, with one of its queues.
typedef struct {
    // `sizeof(pixjit_vulkan_device)`.
    size_t size;
    // The host's PFN_vkGetInstanceProcAddr, cast.
    void (*get_instance_proc_addr)(void);
    // The VkInstance, created for Vulkan 1.2 or later.
    void *instance;
    // The VkPhysicalDevice.
    void *physical_device;
    // The VkDevice.
    void *device;
    // The VkPhysicalDeviceFeatures2, with its chain, that the device was created with. pixjit needs
    // timelineSemaphore, and shaderFloat64 for most of FFmpeg's formulas; an error names what is missing.
    const void *features;
    // The names of the device's enabled extensions.
    const char *const *extensions;
    // The number of entries in `extensions`.
    size_t extension_count;
    // A queue family with VK_QUEUE_COMPUTE_BIT.
    uint32_t queue_family;
    // The queue's index in its family.
    uint32_t queue_index;
    // The VkDeviceQueueCreateFlags that the queue was created with.
    uint32_t queue_flags;
    // If others submit to the queue: called with true before each submission and false after it, on any
    // thread, until the context and all objects created from it are freed.
    void (*lock_queue)(void *user, bool lock);
    // Passed to `lock_queue`.
    void *lock_user;
} pixjit_vulkan_device;

// A value of a timeline semaphore.
typedef struct {
    // The VkSemaphore, or 0 for none.
    uint64_t semaphore;
    // The value.
    uint64_t value;
} pixjit_vulkan_timeline;

// A host's image and its state. A call that succeeds updates `layout`, `queue_family` and `ready.value`.
typedef struct {
    // `sizeof(pixjit_vulkan_image)`.
    size_t size;
    // The VkImage: two-dimensional, at least as large as its planes, with texels laid out as the pixel format's
    // are, and with TRANSFER_SRC usage to be read or TRANSFER_DST usage to be written.
    uint64_t image;
    // Its VkImageLayout.
    int32_t layout;
    // The queue family that owns it, or VK_QUEUE_FAMILY_IGNORED if it is concurrent.
    //
    // If that is not pixjit's family, pixjit records only the acquire half of the ownership transfer. The host must
    // submit the release barrier before it signals `ready`: from this family to pixjit's, and from `layout` to
    // TRANSFER_SRC_OPTIMAL for an image that is read or TRANSFER_DST_OPTIMAL for one that is written. pixjit's
    // family then owns the image, and pixjit records no release.
    uint32_t queue_family;
    // pixjit waits for this value and signals the next. Keep the image alive until then.
    pixjit_vulkan_timeline ready;
} pixjit_vulkan_image;

// A plane in a host's buffer.
typedef struct {
    // `sizeof(pixjit_vulkan_buffer)`.
    size_t size;
    // The VkBuffer, with STORAGE_BUFFER, TRANSFER_SRC and TRANSFER_DST usage.
    uint64_t buffer;
    // The size of the buffer in bytes.
    size_t length;
    // The byte offset of the first row.
    size_t offset;
    // Bytes from row to row.
    size_t stride;
} pixjit_vulkan_buffer;

// A scalar or vector expression, valid in the builder that created it. It may be used many times.
typedef uint32_t pixjit_node;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Frees an error and its strings.
void pixjit_error_free(pixjit_error **error);

// Fails with `code`, one of `PIXJIT_ERROR_*`, and a copy of `message`. With it a wrapper around this API, such as
// pixjit_avframe.h, reports its own failures as pixjit does.
pixjit_status pixjit_error_set(int32_t code,
                               const char *message,
                               pixjit_error **error);

// The library's version, such as "0.1.0". The string is static.
const char *pixjit_version(void);

// Opens a device. `options` may be NULL. Opening a GPU is slow, so create one context and share it.
pixjit_status pixjit_context_new(const pixjit_options *options,
                                 pixjit_context **context,
                                 pixjit_error **error);

// Releases the context. The device closes when its graphs and frames are freed too.
void pixjit_context_free(pixjit_context **context);

// The device's name, valid until `context` is freed; NULL if `context` is NULL.
const char *pixjit_context_device_name(const pixjit_context *context);

// Fills `statistics` with the counters of the context and all its graphs.
pixjit_status pixjit_context_statistics(const pixjit_context *context,
                                        pixjit_statistics *statistics,
                                        pixjit_error **error);

// Like `pixjit_context_new`, for a job whose frames start and end in host memory: `frame_count` frames of the graph
// `text` with these `inputs`, or a long job if `frame_count` is 0. Unless `options` names a device, it opens "cpu" if
// that is estimated to finish first. `text` cannot import anything, as the context has no library yet.
pixjit_status pixjit_context_new_for_host_frames(const pixjit_options *options,
                                                 const char *text,
                                                 const pixjit_stream *inputs,
                                                 size_t input_count,
                                                 uint64_t frame_count,
                                                 pixjit_context **context,
                                                 pixjit_error **error);

// Parses a graph in the syntax of `ffmpeg -filter_complex`. Configure it next.
pixjit_status pixjit_graph_parse(const pixjit_context *context,
                                 const char *text,
                                 pixjit_graph **graph,
                                 pixjit_error **error);

// Compiles a parsed graph for `inputs`, which describes each of its inputs. It is an error to configure a graph
// twice: if its inputs change, send the new frames or call `pixjit_graph_reconfigure`.
pixjit_status pixjit_graph_configure(pixjit_graph *graph,
                                     const pixjit_stream *inputs,
                                     size_t input_count,
                                     pixjit_error **error);

// Compiles a configured graph again, for inputs with exactly the formats, sizes and tags of `inputs`. Their frame
// rates and time bases are ignored. `pixjit_graph_send` does so when a frame differs from its input; call this to
// change several inputs together, to remove a tag, or before `pixjit_graph_filter`. Parameters, frame counts and
// queued frames are kept, and provided frames that no longer fit are freed. On an error the graph is unchanged.
pixjit_status pixjit_graph_reconfigure(pixjit_graph *graph,
                                       const pixjit_stream *inputs,
                                       size_t input_count,
                                       pixjit_error **error);

// Changes one option of one filter, such as a formula, for the frames computed from now on. `filter` is named as
// in the text: "geq" or "geq@name". On an error the graph is unchanged. The span of an error, from this call or
// from a later frame, is in `value`, or is -1 if the error is elsewhere in the graph.
pixjit_status pixjit_graph_set_option(pixjit_graph *graph,
                                      const char *filter,
                                      const char *option,
                                      const char *value,
                                      pixjit_error **error);

// Replaces the graph with `text`, which must have the same outputs and frame timing. On an error the graph is unchanged.
pixjit_status pixjit_graph_replace(pixjit_graph *graph,
                                   const char *text,
                                   pixjit_error **error);

// Creates a configured graph from the output of `pixjit compile --emit bundle` or `--emit c-bundle`. A library
// built without the compiler has no other way to create a graph. A corrupt bundle is an error, but its kernels go
// to the driver unvalidated, so trust it as you would an executable.
pixjit_status pixjit_graph_load(const pixjit_context *context,
                                const uint8_t *bundle,
                                size_t byte_count,
                                pixjit_graph **graph,
                                pixjit_error **error);

// Fills `stream` with the description of a configured graph's input.
pixjit_status pixjit_graph_input(const pixjit_graph *graph,
                                 size_t input,
                                 pixjit_stream *stream,
                                 pixjit_error **error);

// Frees a graph and the frames queued in it.
void pixjit_graph_free(pixjit_graph **graph);

// The number of inputs, configured or not; 0 if `graph` is NULL.
size_t pixjit_graph_input_count(const pixjit_graph *graph);

// The number of outputs, configured or not; 0 if `graph` is NULL.
size_t pixjit_graph_output_count(const pixjit_graph *graph);

// Fills `stream` with the description of a configured graph's output. After an input has changed, earlier frames may
// still have another format, size or colour: `pixjit_frame_describe` gives a frame's own.
pixjit_status pixjit_graph_output(const pixjit_graph *graph,
                                  size_t output,
                                  pixjit_stream *stream,
                                  pixjit_error **error);

// Filters one frame synchronously: reads a frame from each of `inputs`, waits, and writes the result to `output`,
// which may be an input's memory. The graph must have one output, which produces one frame for each input frame.
// Calls may have `pts` in any order; a graph without inputs generates its frame at `pts`. If the inputs have a new
// size, the graph is reconfigured, and `output` must have the new output's size.
//
// A Vulkan device copies the planes. "cpu" accesses them in place, at any alignment. It copies only a frame with a
// negative stride, an input that the graph holds for a later frame, and an output that overlaps an input or has a
// formula that can fail. After a cancellation or a timeout, the samples of `output` are unspecified.
pixjit_status pixjit_graph_filter(pixjit_graph *graph,
                                  const pixjit_planes *inputs,
                                  size_t input_count,
                                  int64_t pts,
                                  const pixjit_planes *output,
                                  pixjit_error **error);

// Sends an input its next frame, at `pts` in the input's time base, and submits the work that is then ready.
// You still own the frame, and may free it at once. It waits only for a kernel's compile, for work that may run
// long (as a formula with a loop may), or as stated under "Blocking". So submit the signal for the `wait` of
// `pixjit_context_synchronize` before sending, or from another thread.
//
// If the frame's format, size or tags differ from the input's, the graph is reconfigured as by
// `pixjit_graph_reconfigure`; a graph from a bundle returns an error. A tag that the frame leaves unspecified keeps
// its value, unless the format changes.
pixjit_status pixjit_graph_send(pixjit_graph *graph,
                                size_t input,
                                const pixjit_frame *frame,
                                int64_t pts,
                                pixjit_error **error);

// Like `pixjit_graph_send`, for a frame in your `planes` that has the format, size and colour of `stream`. They are
// copied as for `pixjit_graph_filter`, and are not accessed after the call.
pixjit_status pixjit_graph_send_planes(pixjit_graph *graph,
                                       size_t input,
                                       const pixjit_stream *stream,
                                       const pixjit_planes *planes,
                                       int64_t pts,
                                       pixjit_error **error);

// Marks the end of an input, so that the graph outputs the frames that it has buffered.
pixjit_status pixjit_graph_flush(pixjit_graph *graph, size_t input, pixjit_error **error);

// Receives an output's next frame, which you then own. Returns `PIXJIT_END` when there are no more frames, and
// `PIXJIT_AGAIN` when an input needs a frame or a flush; `needed_input`, unless it is NULL, is then set to its
// index.
//
// It waits for the device only if a formula can fail at run time, as a loop can, and as `pixjit_graph_send` does.
// To keep several frames in flight, read each one a few frames after you receive it. After an error in a frame, the
// next call continues with the next frame.
pixjit_status pixjit_graph_receive(pixjit_graph *graph,
                                   size_t output,
                                   pixjit_frame **frame,
                                   size_t *needed_input,
                                   pixjit_error **error);

// Supplies `*frame` as the destination of an output's next frame, which `pixjit_graph_receive` then returns. The
// graph takes ownership and sets `*frame` to NULL, even on failure. Call it before sending the input frames that
// the output frame depends on.
pixjit_status pixjit_graph_provide(pixjit_graph *graph,
                                   size_t output,
                                   pixjit_frame **frame,
                                   pixjit_error **error);

// Chooses whether an output's frames stay in the device's memory from now on, for sending to another graph.
// By default they go to the host.
pixjit_status pixjit_graph_keep_on_device(pixjit_graph *graph,
                                          size_t output,
                                          bool on_device,
                                          pixjit_error **error);

// Sets the parameter `$name` of a configured graph, for the frames computed from now on. Nothing is compiled.
pixjit_status pixjit_graph_set_parameter(pixjit_graph *graph,
                                         const char *name,
                                         double value,
                                         pixjit_error **error);

// Waits until the graph's own pipelines have replaced the first tier, as a benchmark should.
pixjit_status pixjit_graph_wait_compiled(pixjit_graph *graph, pixjit_error **error);

// Creates a handle for a configured graph.
pixjit_status pixjit_cancel_handle_new(pixjit_graph *graph,
                                       pixjit_cancel_handle **handle,
                                       pixjit_error **error);

// Stops the frame that the graph is computing or, if there is none, the next one, without waiting. The call that
// computes it returns `PIXJIT_ERROR_CANCELLED`, and the graph continues with the frame after it. `handle` may be NULL.
void pixjit_cancel_handle_cancel(const pixjit_cancel_handle *handle);

// Withdraws a cancellation that has not stopped a frame yet. `handle` may be NULL.
void pixjit_cancel_handle_reset(const pixjit_cancel_handle *handle);

// Frees a handle.
void pixjit_cancel_handle_free(pixjit_cancel_handle **handle);

// Allocates a frame of the stream's format, size and colour from the context's pool. It is in host memory that the
// device reads in place, so decoding into `pixjit_frame_map_write`'s planes costs no copy.
pixjit_status pixjit_frame_new(const pixjit_context *context,
                               const pixjit_stream *stream,
                               pixjit_frame **frame,
                               pixjit_error **error);

// Releases a frame, without waiting for its work. A graph that still needs its samples retains them.
void pixjit_frame_free(pixjit_frame **frame);

// Sets the format, size, pixel aspect and colour tags of `stream` to the frame's. Its frame rate and time base are
// not changed.
pixjit_status pixjit_frame_describe(const pixjit_frame *frame,
                                    pixjit_stream *stream,
                                    pixjit_error **error);

// A received frame's timestamp, in its output's time base, which a crop of it keeps; otherwise `PIXJIT_NO_PTS`.
int64_t pixjit_frame_pts(const pixjit_frame *frame);

// Sets the frame's index in its stream, which formulas read as N, for a host that starts mid-stream. By default
// the index is that of the previous frame plus one.
pixjit_status pixjit_frame_set_index(pixjit_frame *frame,
                                     uint64_t index,
                                     pixjit_error **error);

// Points `planes` at a host frame's samples, for reading only, until the frame is freed or written.
pixjit_status pixjit_frame_map(const pixjit_frame *frame, pixjit_planes *planes, pixjit_error **error);

// Points `planes` at a host frame's samples, for writing, until the frame is sent or freed. Samples that a
// graph still needs are copied first, so it is fastest to allocate a new frame for each picture.
pixjit_status pixjit_frame_map_write(pixjit_frame *frame, pixjit_planes *planes, pixjit_error **error);

// Copies your planes into a host frame, on several threads if they are large.
pixjit_status pixjit_frame_write(pixjit_frame *frame, const pixjit_planes *planes, pixjit_error **error);

// Copies a frame, from the host or the device, into your planes.
pixjit_status pixjit_frame_read(const pixjit_frame *frame, const pixjit_planes *planes, pixjit_error **error);

// Returns `PIXJIT_OK` if the device has finished with the frame, and `PIXJIT_AGAIN` if not.
pixjit_status pixjit_frame_poll(const pixjit_frame *frame, pixjit_error **error);

// Waits until the device has finished with the frame.
pixjit_status pixjit_frame_wait(const pixjit_frame *frame, pixjit_error **error);

// Creates a frame from the `width` by `height` pixels of `frame` whose top left corner is at `x`, `y`. In subsampled
// chroma planes the corner is rounded down. The copy runs on the device, and is not waited for. A library built
// without the compiler returns `PIXJIT_ERROR_UNSUPPORTED`.
pixjit_status pixjit_frame_crop(const pixjit_frame *frame,
                                uint32_t x,
                                uint32_t y,
                                uint32_t width,
                                uint32_t height,
                                pixjit_frame **cropped,
                                pixjit_error **error);

// Lets the device access the `length` readable and writable bytes at `start`, which must outlive `memory`. On
// "cpu" this costs nothing. On Vulkan it takes about as long as copying them, so register a buffer once and use it
// for many frames. A device that cannot import host memory returns `PIXJIT_ERROR_UNSUPPORTED`; use
// `pixjit_frame_write` and `pixjit_frame_read` there.
pixjit_status pixjit_memory_register(const pixjit_context *context,
                                     void *start,
                                     size_t length,
                                     pixjit_memory **memory,
                                     pixjit_error **error);

// Waits for the work in flight and ends a registration. First free its frames and the graphs that received them.
void pixjit_memory_free(pixjit_memory **memory);

// Creates a frame from planes inside the registered `memories`, with no copy. Send it, or provide it for an
// output. Strides must be positive. "cpu" uses any rows in place; a Vulkan device does if they are aligned to 64
// bytes, and copies others.
//
// Do not write the planes until `release` is called. If the frame is provided for an output, do not read them
// either until `pixjit_frame_wait` has returned on the received frame.
pixjit_status pixjit_frame_wrap(const pixjit_memory *const *memories,
                                size_t memory_count,
                                const pixjit_stream *stream,
                                const pixjit_planes *planes,
                                pixjit_release release,
                                void *user,
                                pixjit_frame **frame,
                                pixjit_error **error);

// Creates a context on the host's device, which must outlive the context and all objects created from it. pixjit
// never destroys the host's handles, and waits only for its own work. `options` may be NULL; its `device` and
// `validation` are ignored.
pixjit_status pixjit_context_borrow(const pixjit_vulkan_device *device,
                                    const pixjit_options *options,
                                    pixjit_context **context,
                                    pixjit_error **error);

// Creates a device frame from the samples in `images`: one image for each plane, or a single multi-plane image.
// Nothing is copied to host memory. The work is submitted before the call returns, and is not waited for.
pixjit_status pixjit_frame_from_images(const pixjit_context *context,
                                       const pixjit_stream *stream,
                                       pixjit_vulkan_image *images,
                                       size_t image_count,
                                       pixjit_frame **frame,
                                       pixjit_error **error);

// Copies a frame to `images`, which are as for `pixjit_frame_from_images`. To avoid a copy through host memory,
// call `pixjit_graph_keep_on_device` on the graph that produces the frame.
pixjit_status pixjit_frame_to_images(const pixjit_frame *frame,
                                     pixjit_vulkan_image *images,
                                     size_t image_count,
                                     pixjit_error **error);

// Creates a device frame from the host's buffers, one entry for each plane, with no copy. Send it, or provide it for
// an output, and order that work against your own with `pixjit_context_synchronize`. The buffers must live until
// `release` is called.
pixjit_status pixjit_frame_from_buffers(const pixjit_context *context,
                                        const pixjit_stream *stream,
                                        const pixjit_vulkan_buffer *buffers,
                                        size_t buffer_count,
                                        pixjit_release release,
                                        void *user,
                                        pixjit_frame **frame,
                                        pixjit_error **error);

// Orders a borrowed device's work against the host's, without waiting for either: work that pixjit submits from now on waits
// for `wait`, and `signal` is signalled after all the work that it has submitted. The semaphores must outlive that
// work.
pixjit_status pixjit_context_synchronize(const pixjit_context *context,
                                         pixjit_vulkan_timeline wait,
                                         pixjit_vulkan_timeline signal,
                                         pixjit_error **error);

// Registers `contents` under `name`, replacing any earlier contents, for `template=name` and `import name;`. The
// contents are a module file from `pixjit module`, SPIR-V, WGSL if `name` ends in ".wgsl", or else formula
// functions.
pixjit_status pixjit_context_add_import(const pixjit_context *context,
                                        const char *name,
                                        const uint8_t *contents,
                                        size_t byte_count,
                                        pixjit_error **error);

// Lets graphs import the files in `directory` and its subdirectories. By default they can read no file.
pixjit_status pixjit_context_add_folder(const pixjit_context *context,
                                        const char *directory,
                                        pixjit_error **error);

// Lets graphs import through a callback. `resolve` returns the contents of `name` and sets `*byte_count`, or
// returns NULL if the name is unknown. The contents must stay valid until `resolve` is called again or the pixjit
// call that needed them returns. It runs on the thread of that call, one call at a time, until the context and all
// objects created from it are freed. It must not call pixjit.
pixjit_status pixjit_context_add_resolver(const pixjit_context *context,
                                          const uint8_t *(*resolve)(void *user,
                                                                    const char *name,
                                                                    size_t *byte_count),
                                          void *user,
                                          pixjit_error **error);

// Creates a builder for a context. Its formulas can use the functions of the named imports, if any.
pixjit_status pixjit_builder_new(const pixjit_context *context,
                                 const char *const *imports,
                                 size_t import_count,
                                 pixjit_builder **builder,
                                 pixjit_error **error);

// Frees a builder. The formulas that it has defined remain valid.
void pixjit_builder_free(pixjit_builder **builder);

// Adds a number. It is passed to the kernel as data, so a different `value` needs no new compilation.
pixjit_status pixjit_builder_number(pixjit_builder *builder,
                                    double value,
                                    pixjit_node *node,
                                    pixjit_error **error);

// Adds a reference to the graph's parameter `$name`.
pixjit_status pixjit_builder_parameter(pixjit_builder *builder,
                                       const char *name,
                                       pixjit_node *node,
                                       pixjit_error **error);

// Adds a variable of the filter, such as "X", or a constant such as "PI". `components` is 1 to 4.
pixjit_status pixjit_builder_variable(pixjit_builder *builder,
                                      const char *name,
                                      size_t components,
                                      pixjit_node *node,
                                      pixjit_error **error);

// Adds a call of a function that the filter provides, such as geq's "p". Its result has `components` components.
pixjit_status pixjit_builder_sample(pixjit_builder *builder,
                                    const char *name,
                                    const pixjit_node *operands,
                                    size_t operand_count,
                                    size_t components,
                                    pixjit_node *node,
                                    pixjit_error **error);

// Adds an operator, a built-in function or an imported function, named as in formula text: "+", "&&", "sin", "if",
// "vec3". "-" also negates, ";" evaluates its operands in order, and ".xy" selects components.
pixjit_status pixjit_builder_apply(pixjit_builder *builder,
                                   const char *name,
                                   const pixjit_node *operands,
                                   size_t operand_count,
                                   pixjit_node *node,
                                   pixjit_error **error);

// Defines the option value `@name` as the formula whose root is `result`, for the context's graphs that are
// configured or changed from now on.
pixjit_status pixjit_builder_define(const pixjit_builder *builder,
                                    const char *name,
                                    pixjit_node result,
                                    pixjit_error **error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PIXJIT_H */
