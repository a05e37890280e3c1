// Times shaderc and Slang from text to SPIR-V, on the kernel and the six-term formula of the `frames` benchmark's
// `front-end` suite. It prints each name and its median microseconds.

#include <shaderc/shaderc.hpp>
#include <slang.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

static void require(bool condition, const char *description) {
    if (!condition) std::fprintf(stderr, "failed: %s\n", description), std::exit(1);
}

// The formula, with a different last literal for each `call`.
static std::string make_formula(int call) {
    return "double formula(double p, double X, double Y, double T) {"
           "return p*0.8 + X*Y*0.001 + X*0.02 - Y*0.03 + T*4 + " + std::to_string(16 + call) + "; }\n";
}

static const std::string BODY = R"({
    if (id.x >= group_count || id.y >= row_count) return;
    uint word = source[id.y * stride + id.x], result = 0;
    for (uint lane = 0; lane < 4; lane++) {
        double value = formula(double((word >> 8 * lane) & 255), double(4 * id.x + lane), double(id.y), time);
        result |= (uint(int(value)) & 255) << 8 * lane;
    }
    target[id.y * stride + id.x] = result;
})";

static const std::string GLSL = R"(#version 450
layout(local_size_x = 64, local_size_y = 4) in;
layout(binding = 0) uniform Block { double time; uint group_count, row_count, stride; };
layout(binding = 1) readonly buffer Source { uint source[]; };
layout(binding = 2) buffer Target { uint target[]; };
#define id gl_GlobalInvocationID
)";

static const std::string SLANG = R"(
cbuffer Block { double time; uint group_count, row_count, stride; };
StructuredBuffer<uint> source;
RWStructuredBuffer<uint> target;
extern double formula(double p, double X, double Y, double T);
[shader("compute")] [numthreads(64, 4, 1)] void run(uint3 id : SV_DispatchThreadID)
)";

template <typename Operation> static void print_median_time(const char *name, int call_count, Operation operation) {
    std::vector<double> times;
    for (int call = 0; call < call_count; call++) {
        auto start = std::chrono::steady_clock::now();
        operation(call);
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    std::printf("%s\t%f\n", name, times[call_count / 2]);
}

static void time_shaderc(const char *name, shaderc_optimization_level level) {
    shaderc::Compiler compiler;
    shaderc::CompileOptions options;
    options.SetTargetEnvironment(shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
    options.SetOptimizationLevel(level);
    print_median_time(name, 201, [&](int call) {
        auto text = GLSL + make_formula(call) + "void main()" + BODY;
        auto result = compiler.CompileGlslToSpv(text, shaderc_compute_shader, "kernel", options);
        require(result.GetNumErrors() == 0, result.GetErrorMessage().c_str());
    });
}

// The kernel is loaded once. Each formula is a module that is linked into it.
static void time_slang() {
    slang::IGlobalSession *global;
    require(SLANG_SUCCEEDED(slang::createGlobalSession(&global)), "opening Slang");
    slang::TargetDesc target;
    target.format = SLANG_SPIRV;
    slang::SessionDesc session_description;
    session_description.targets = &target;
    session_description.targetCount = 1;
    slang::ISession *session;
    require(SLANG_SUCCEEDED(global->createSession(session_description, &session)), "creating a session");
    auto *kernel = session->loadModuleFromSourceString("kernel", "kernel.slang", (SLANG + BODY).c_str());
    slang::IEntryPoint *entry;
    require(kernel && SLANG_SUCCEEDED(kernel->findEntryPointByName("run", &entry)), "loading the kernel");
    print_median_time("Slang, linked into a loaded module", 41, [&](int call) {
        auto name = "formula" + std::to_string(call), text = "export " + make_formula(call);
        auto *formula_module = session->loadModuleFromSourceString(name.c_str(), name.c_str(), text.c_str());
        slang::IComponentType *parts[] = {kernel, entry, formula_module};
        slang::IComponentType *composite, *linked;
        slang::IBlob *code;
        require(formula_module && SLANG_SUCCEEDED(session->createCompositeComponentType(parts, 3, &composite)) &&
                    SLANG_SUCCEEDED(composite->link(&linked)) &&
                    SLANG_SUCCEEDED(linked->getEntryPointCode(0, 0, &code)),
                "linking a formula");
        code->release(), linked->release(), composite->release();
    });
}

int main() {
    time_shaderc("shaderc, unoptimised", shaderc_optimization_level_zero);
    time_shaderc("shaderc, optimised", shaderc_optimization_level_performance);
    time_slang();
}
