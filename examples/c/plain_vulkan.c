// Runs an emitted header's kernels with plain Vulkan and no pixjit library, using only the header's tables.
// It takes a graph of one stage and one input, raw frames at 25 per second, and the parameters in order.
//   pixjit compile -g GRAPH --raw yuv420p:160x90 --emit c --name graph -o graph.h
//   cc plain_vulkan.c -lvulkan -o plain_vulkan && ./plain_vulkan 1.5 < in.yuv > out.yuv
#include "graph.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define CHECK_VK(call) ((call) >= VK_SUCCESS ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))
#define INFO(type, ...) {.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__}

typedef struct { VkBuffer handle; uint8_t *bytes; } MappedBuffer;

static VkPhysicalDevice physical_device;
static VkDevice device;
static uint32_t queue_family;

static void open_device(VkBool32 float64) {
    VkInstance instance;
    VkApplicationInfo application = INFO(APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
    CHECK_VK(vkCreateInstance(&(VkInstanceCreateInfo)INFO(INSTANCE_CREATE_INFO, .pApplicationInfo = &application), NULL, &instance));
    CHECK_VK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical_device));
    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &(uint32_t){16}, families);
    while (!(families[queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT)) queue_family++;
    VkDeviceQueueCreateInfo queue =
        INFO(DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = queue_family, .queueCount = 1, .pQueuePriorities = &(float){1});
    VkDeviceCreateInfo info = INFO(DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                                   .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderFloat64 = float64});
    CHECK_VK(vkCreateDevice(physical_device, &info, NULL, &device));
}

static MappedBuffer create_mapped_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    MappedBuffer buffer;
    VkMemoryRequirements requirements;
    VkPhysicalDeviceMemoryProperties properties;
    VkDeviceMemory memory;
    CHECK_VK(vkCreateBuffer(device, &(VkBufferCreateInfo)INFO(BUFFER_CREATE_INFO, .size = size, .usage = usage), NULL, &buffer.handle));
    vkGetBufferMemoryRequirements(device, buffer.handle, &requirements);
    vkGetPhysicalDeviceMemoryProperties(physical_device, &properties);
    uint32_t type = 0;
    while (!(requirements.memoryTypeBits >> type & 1 && properties.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkMemoryAllocateInfo info = INFO(MEMORY_ALLOCATE_INFO, .allocationSize = requirements.size, .memoryTypeIndex = type);
    CHECK_VK(vkAllocateMemory(device, &info, NULL, &memory));
    CHECK_VK(vkBindBufferMemory(device, buffer.handle, memory, 0));
    CHECK_VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer.bytes));
    return buffer;
}

// Builds a dispatch's pipeline and descriptors, and records it.
static void record_dispatch(VkCommandBuffer commands, VkShaderModule module, const pixjit_dispatch_info *dispatch,
                   const MappedBuffer *buffers, MappedBuffer uniform_block) {
    const VkDescriptorType uniform = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    uint32_t binding_count = 1 + dispatch->binding_count;
    VkDescriptorSetLayoutBinding bindings[binding_count];
    VkDescriptorBufferInfo ranges[binding_count];
    bindings[0] = (VkDescriptorSetLayoutBinding){0, uniform, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    ranges[0] = (VkDescriptorBufferInfo){uniform_block.handle, 0, VK_WHOLE_SIZE};
    for (uint32_t i = 1; i < binding_count; i++) {
        pixjit_binding_info binding = dispatch->bindings[i - 1];
        bindings[i] = (VkDescriptorSetLayoutBinding){binding.binding, storage, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        ranges[i] = (VkDescriptorBufferInfo){buffers[binding.buffer].handle, binding.offset, binding.bytes};
    }
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VkDescriptorSetLayoutCreateInfo set_layout_info = INFO(DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = binding_count, .pBindings = bindings);
    CHECK_VK(vkCreateDescriptorSetLayout(device, &set_layout_info, NULL, &set_layout));
    VkDescriptorPoolSize sizes[] = {{uniform, 1}, {storage, binding_count}};
    VkDescriptorPoolCreateInfo pool_info = INFO(DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes);
    CHECK_VK(vkCreateDescriptorPool(device, &pool_info, NULL, &pool));
    VkDescriptorSetAllocateInfo set_info =
        INFO(DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout);
    CHECK_VK(vkAllocateDescriptorSets(device, &set_info, &set));
    for (uint32_t i = 0; i < binding_count; i++) {
        VkWriteDescriptorSet write = INFO(WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = bindings[i].binding, .descriptorCount = 1,
                                          .descriptorType = bindings[i].descriptorType, .pBufferInfo = &ranges[i]);
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }

    VkSpecializationMapEntry entries[dispatch->constant_count + 1];
    int32_t values[dispatch->constant_count + 1];
    for (uint32_t i = 0; i < dispatch->constant_count; i++) {
        entries[i] = (VkSpecializationMapEntry){dispatch->constants[i].id, 4 * i, 4};
        values[i] = dispatch->constants[i].value;
    }
    VkSpecializationInfo constants = {dispatch->constant_count, entries, sizeof values, values};
    VkPipelineLayoutCreateInfo layout_info = INFO(PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout);
    VkComputePipelineCreateInfo info = INFO(COMPUTE_PIPELINE_CREATE_INFO,
        .stage = INFO(PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module,
                      .pName = dispatch->entry_point, .pSpecializationInfo = &constants));
    VkPipeline pipeline;
    CHECK_VK(vkCreatePipelineLayout(device, &layout_info, NULL, &info.layout));
    CHECK_VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));

    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, info.layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, dispatch->groups[0], dispatch->groups[1], 1);
    VkMemoryBarrier barrier = INFO(MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                   .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
    VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    vkCmdPipelineBarrier(commands, compute, compute | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static void set_uniform(uint8_t *uniform_block, pixjit_uniform_info uniform, int frame_index, char **parameters) {
    double value = 0;
    switch (uniform.source) {
    case PIXJIT_SOURCE_TIME: value = frame_index * (1 / 25.0); break;
    case PIXJIT_SOURCE_INDEX: value = frame_index; break;
    case PIXJIT_SOURCE_CONSUMED: value = frame_index + 1; break;
    case PIXJIT_SOURCE_PRESENT: value = 1; break;
    case PIXJIT_SOURCE_CLOCK: value = time(NULL); break;
    case PIXJIT_SOURCE_PARAMETER: value = atof(parameters[uniform.index]); break;
    case PIXJIT_SOURCE_STRIDE: value = graph.stages[0].buffers[uniform.index].stride; break;
    default: break;
    }
    switch (uniform.type) {
    case PIXJIT_TYPE_I32: memcpy(uniform_block + uniform.offset, &(int32_t){value}, 4); break;
    case PIXJIT_TYPE_F32: memcpy(uniform_block + uniform.offset, &(float){value}, 4); break;
    case PIXJIT_TYPE_F64: memcpy(uniform_block + uniform.offset, &value, 8); break;
    }
}

int main(int argc, char **argv) {
    const pixjit_stage_info *stage = &graph.stages[0];
    if (graph.stage_count != 1 || stage->input_count != 1 || (size_t)argc != 1 + graph.parameter_count) {
        fprintf(stderr, "expected a graph of one stage and one input, and %zu parameter values\n", graph.parameter_count);
        return 2;
    }
    VkBool32 float64 = VK_FALSE;
    for (size_t i = 0; i < stage->dispatch_count; i++) float64 |= stage->dispatches[i].float64;
    open_device(float64);

    MappedBuffer buffers[stage->buffer_count], uniform_blocks[stage->dispatch_count];
    for (size_t i = 0; i < stage->buffer_count; i++)
        buffers[i] = create_mapped_buffer((VkDeviceSize)stage->buffers[i].stride * stage->buffers[i].rows, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    VkShaderModule module;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    VkShaderModuleCreateInfo code = INFO(SHADER_MODULE_CREATE_INFO, .codeSize = 4 * graph.spirv_words, .pCode = graph.spirv);
    CHECK_VK(vkCreateShaderModule(device, &code, NULL, &module));
    CHECK_VK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo)INFO(COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = queue_family), NULL, &pool));
    VkCommandBufferAllocateInfo commands_info = INFO(COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1);
    CHECK_VK(vkAllocateCommandBuffers(device, &commands_info, &commands));
    CHECK_VK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo)INFO(COMMAND_BUFFER_BEGIN_INFO, .flags = 0)));
    for (size_t i = 0; i < stage->dispatch_count; i++) {
        uniform_blocks[i] = create_mapped_buffer(stage->dispatches[i].uniform_bytes, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
        record_dispatch(commands, module, &stage->dispatches[i], buffers, uniform_blocks[i]);
    }
    CHECK_VK(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(device, queue_family, 0, &queue);

    for (int frame_index = 0;; frame_index++) {
        for (size_t i = 0; i < stage->buffer_count; i++) {
            pixjit_buffer_info buffer_info = stage->buffers[i];
            if (buffer_info.role == PIXJIT_ROLE_STATUS) memset(buffers[i].bytes, 0, buffer_info.row_bytes);
            for (size_t row = 0; buffer_info.role == PIXJIT_ROLE_INPUT && row < buffer_info.rows; row++)
                if (!fread(buffers[i].bytes + row * buffer_info.stride, buffer_info.row_bytes, 1, stdin)) return 0;
        }
        for (size_t i = 0; i < stage->dispatch_count; i++)
            for (size_t uniform = 0; uniform < stage->dispatches[i].uniform_count; uniform++)
                set_uniform(uniform_blocks[i].bytes, stage->dispatches[i].uniforms[uniform], frame_index, argv + 1);
        CHECK_VK(vkQueueSubmit(queue, 1, &(VkSubmitInfo)INFO(SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), VK_NULL_HANDLE));
        CHECK_VK(vkQueueWaitIdle(queue));
        for (size_t plane = 0; plane < stage->outputs[0].plane_count; plane++) {
            uint32_t i = stage->outputs[0].planes[plane];
            for (size_t row = 0; row < stage->buffers[i].rows; row++)
                fwrite(buffers[i].bytes + row * stage->buffers[i].stride, stage->buffers[i].row_bytes, 1, stdout);
        }
    }
}
