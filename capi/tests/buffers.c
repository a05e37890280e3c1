// Checks a borrowed device and a host's VkBuffer from C, with plain Vulkan.
#include "vulkan_fixtures.h"

enum { DIMENSION = 64, FRAME_BYTES = DIMENSION * DIMENSION };

static void count_locks(void *counts, bool lock) { ((int *)counts)[lock]++; }

int main(void) {
    pixjit_vulkan_device host = create_device();

    // One mapped buffer holds the input and then the output.
    VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 2 * FRAME_BYTES};
    buffer_info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBuffer buffer;
    VkMemoryRequirements requirements;
    VkPhysicalDeviceMemoryProperties properties;
    EXPECT_VK(vkCreateBuffer(device, &buffer_info, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &requirements);
    vkGetPhysicalDeviceMemoryProperties(physical_device, &properties);
    uint32_t type = 0;
    while (!(requirements.memoryTypeBits >> type & 1 && properties.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, requirements.size, type};
    VkDeviceMemory memory;
    uint8_t *bytes;
    EXPECT_VK(vkAllocateMemory(device, &allocation, NULL, &memory));
    EXPECT_VK(vkBindBufferMemory(device, buffer, memory, 0));
    EXPECT_VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&bytes));

    int lock_counts[2] = {0, 0};
    host.lock_queue = count_locks;
    host.lock_user = lock_counts;
    pixjit_context *context = NULL;
    features.pNext = NULL;
    EXPECT_ERROR(pixjit_context_borrow(&host, NULL, &context, &error), PIXJIT_ERROR_UNSUPPORTED, "timelineSemaphore");
    features.pNext = &features_1_2;
    EXPECT_OK(pixjit_context_borrow(&host, NULL, &context, &error));

    pixjit_stream stream = {.size = sizeof stream, .format = "gray", .width = DIMENSION, .height = DIMENSION};
    pixjit_vulkan_buffer source = {sizeof source, (uint64_t)buffer, 2 * FRAME_BYTES, 0, DIMENSION}, destination = source;
    pixjit_vulkan_timeline none = {0, 0}, written = {(uint64_t)semaphore, 1}, done = {(uint64_t)semaphore, 2};
    pixjit_graph *graph = NULL;
    pixjit_frame *in = NULL, *out = NULL;
    destination.offset = FRAME_BYTES;
    EXPECT_OK(pixjit_graph_parse(context, "negate", &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &stream, 1, &error));
    EXPECT_OK(pixjit_frame_from_buffers(context, &stream, &source, 1, NULL, NULL, &in, &error));
    EXPECT_OK(pixjit_frame_from_buffers(context, &stream, &destination, 1, NULL, NULL, &out, &error));
    EXPECT_OK(pixjit_graph_provide(graph, 0, &out, &error));
    EXPECT_OK(pixjit_context_synchronize(context, written, none, &error));
    EXPECT_OK(pixjit_graph_send(graph, 0, in, 0, &error));
    EXPECT_OK(pixjit_context_synchronize(context, none, done, &error));

    // The input is written only now, after its work has been submitted.
    memset(bytes, 55, FRAME_BYTES);
    signal_semaphore(written.value);
    EXPECT_VK(vkWaitSemaphores(device, &(VkSemaphoreWaitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &semaphore, &done.value}, UINT64_MAX));
    EXPECT(bytes[FRAME_BYTES] == 200 && bytes[2 * FRAME_BYTES - 1] == 200);
    pixjit_frame_free(&in), pixjit_graph_free(&graph), pixjit_context_free(&context);
    EXPECT(lock_counts[true] > 0 && lock_counts[true] == lock_counts[false]);

    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
    destroy_device();
    return 0;
}
