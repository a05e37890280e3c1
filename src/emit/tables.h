#ifndef PIXJIT_TABLES_1
#define PIXJIT_TABLES_1

// Reflection data for a compiled graph. For each frame of a stage, run its dispatches in order, with a barrier between
// passes. Descriptor set 0 has the uniform block at binding 0 and storage buffers from binding 1.

typedef enum {
    PIXJIT_ROLE_INPUT,    // A plane of one of the stage's inputs.
    PIXJIT_ROLE_COMPUTED, // Written for each frame.
    PIXJIT_ROLE_TABLE,    // A lookup table, computed only from uniforms and other tables.
    PIXJIT_ROLE_STATUS    // Zero it before each frame. A non-zero first word means that a loop exceeded its limit.
} pixjit_role;

typedef enum { PIXJIT_TYPE_I32, PIXJIT_TYPE_F32, PIXJIT_TYPE_F64 } pixjit_type;

typedef enum {
    PIXJIT_SOURCE_ZERO,
    PIXJIT_SOURCE_TIME,      // The frame's time in seconds.
    PIXJIT_SOURCE_INDEX,     // The frame's index, from 0.
    PIXJIT_SOURCE_CONSUMED,  // The number of frames consumed from the stage's first input, including this one.
    PIXJIT_SOURCE_PROGRESS,  // A transition's progress, from 1 down to 0.
    PIXJIT_SOURCE_PRESENT,   // 1 if the stage's input `index` has a frame, else 0.
    PIXJIT_SOURCE_CLOCK,     // Unix time in seconds.
    PIXJIT_SOURCE_PARAMETER, // The graph's parameter `index`.
    PIXJIT_SOURCE_STRIDE     // The row stride of the stage's buffer `index`, in bytes.
} pixjit_source;

typedef struct { const char *format; uint32_t width, height; } pixjit_stream_info;
typedef struct { uint32_t stream, plane_count, planes[4]; } pixjit_output_info;
// A table or a buffer over 128 MiB must use `stride`. Others may use any multiple of 16 from `least_stride` up.
typedef struct { pixjit_role role; uint32_t input, plane, row_bytes, least_stride, stride, rows; } pixjit_buffer_info;
typedef struct { uint32_t id; const char *name; int32_t value; } pixjit_constant_info;
typedef struct { uint32_t offset; pixjit_type type; pixjit_source source; uint32_t index; } pixjit_uniform_info;
typedef struct { uint32_t binding, buffer; uint64_t offset; uint32_t bytes, writes; } pixjit_binding_info;

typedef struct {
    const char *label, *entry_point;
    uint32_t pass, groups[2], workgroup[2];
    uint32_t float64; // 1 if the kernel requires shaderFloat64.
    uint32_t uniform_bytes;
    size_t constant_count; const pixjit_constant_info *constants;
    size_t uniform_count; const pixjit_uniform_info *uniforms;
    size_t binding_count; const pixjit_binding_info *bindings;
} pixjit_dispatch_info;

typedef struct {
    const char *timing; // How the stage selects its input frames: each, source, previous, sync or transition.
    size_t input_count; const uint32_t *inputs; // Indices into the graph's `streams`.
    size_t output_count; const pixjit_output_info *outputs;
    size_t buffer_count; const pixjit_buffer_info *buffers;
    size_t dispatch_count; const pixjit_dispatch_info *dispatches;
} pixjit_stage_info;

typedef struct {
    size_t spirv_words; const uint32_t *spirv;
    size_t parameter_count; const char *const *parameters;
    size_t stream_count; const pixjit_stream_info *streams;
    size_t input_count; // The graph's inputs are the first `input_count` streams.
    size_t output_count; const uint32_t *outputs; // Indices into the graph's `streams`.
    size_t stage_count; const pixjit_stage_info *stages;
} pixjit_graph_info;

#endif
