// A host's Vulkan device with one timeline semaphore, for the tests that borrow it.
#include "expect.h"
#include <vulkan/vulkan.h>

#define EXPECT_VK(call) EXPECT((call) >= VK_SUCCESS)

static VkInstance instance;
static VkPhysicalDevice physical_device;
static VkDevice device;
static VkSemaphore semaphore;
static VkPhysicalDeviceVulkan12Features features_1_2 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                        .timelineSemaphore = VK_TRUE};
static VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &features_1_2};
// A device extension to enable, or NULL.
static const char *extension;

// Creates the device with `features` and `extension`, and returns its description for pixjit.
static pixjit_vulkan_device create_device(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    EXPECT_VK(vkCreateInstance(&instance_info, NULL, &instance));
    EXPECT_VK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical_device));
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &features,
                                      .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
                                      .enabledExtensionCount = extension != NULL, .ppEnabledExtensionNames = &extension};
    EXPECT_VK(vkCreateDevice(physical_device, &device_info, NULL, &device));
    VkSemaphoreTypeCreateInfo semaphore_type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE, 0};
    EXPECT_VK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &semaphore_type, 0}, NULL, &semaphore));
    return (pixjit_vulkan_device){.size = sizeof(pixjit_vulkan_device), .instance = instance, .device = device,
                                  .get_instance_proc_addr = (void (*)(void))vkGetInstanceProcAddr,
                                  .physical_device = physical_device, .features = &features,
                                  .extensions = &extension, .extension_count = extension != NULL};
}

static void signal_semaphore(uint64_t value) {
    EXPECT_VK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, semaphore, value}));
}

static void destroy_device(void) {
    vkDestroySemaphore(device, semaphore, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}
