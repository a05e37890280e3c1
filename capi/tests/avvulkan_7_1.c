// Checks that pixjit_avvulkan.h compiles and locks FFmpeg's queue with FFmpeg 7.1's headers.
// So that it needs no second FFmpeg, it hides what later versions added to the headers that it is built with.
#include "expect.h"
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_vulkan.h>

#undef LIBAVUTIL_VERSION_MAJOR
#define LIBAVUTIL_VERSION_MAJOR 59
#undef FF_API_VULKAN_SYNC_QUEUES
#define queue_flags absent_before_ffmpeg_9
#include <pixjit_avvulkan.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { COMPUTE_FAMILY = 2 };

static void lock_queue(AVHWDeviceContext *device, uint32_t family, uint32_t index) {
    EXPECT(family == COMPUTE_FAMILY && index == 0);
    ++*(int *)device->user_opaque;
}

static void unlock_queue(AVHWDeviceContext *device, uint32_t family, uint32_t index) {
    EXPECT(family == COMPUTE_FAMILY && index == 0);
    --*(int *)device->user_opaque;
}

int main(void) {
    int lock_depth = 0;
    AVVulkanDeviceContext vulkan = {.lock_queue = lock_queue, .unlock_queue = unlock_queue, .nb_qf = 1,
                                    .qf = {{.idx = COMPUTE_FAMILY, .num = 1, .flags = VK_QUEUE_COMPUTE_BIT}}};
    AVHWDeviceContext device = {.hwctx = &vulkan, .user_opaque = &lock_depth};
    pixjit_av_lock_queue(&device, true);
    EXPECT(lock_depth == 1);
    pixjit_av_lock_queue(&device, false);
    EXPECT(lock_depth == 0);
    return 0;
}
