// Checks templates, imports and built formulas from C. Its argument is a directory that contains bilateral.module.
#include "expect.h"

static const uint8_t *resolve_import(void *call_count, const char *name, size_t *byte_count) {
    static const char text[] = "let twice(x) = 2*x;";
    ++*(int *)call_count;
    *byte_count = sizeof text - 1;
    return strcmp(name, "twice") ? NULL : (const uint8_t *)text;
}

static void expect_row(pixjit_context *context, const char *text, const uint8_t expected[4]) {
    uint8_t row[4] = {0, 30, 90, 0};
    pixjit_stream stream = {.size = sizeof stream, .format = "gray", .width = 4, .height = 1};
    pixjit_planes planes = {sizeof planes, 4, 1, {row}, {4}};
    pixjit_graph *graph = NULL;
    EXPECT_OK(pixjit_graph_parse(context, text, &graph, &error));
    EXPECT_OK(pixjit_graph_configure(graph, &stream, 1, &error));
    if (strchr(text, '@')) EXPECT_OK(pixjit_graph_set_parameter(graph, "lift", 5, &error));
    EXPECT_OK(pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error));
    EXPECT(!memcmp(row, expected, sizeof row));
    pixjit_graph_free(&graph);
}

int main(int argc, char **argv) {
    pixjit_context *context = NULL;
    pixjit_graph *graph = NULL;
    int call_count = 0;
    EXPECT(argc == 2);
    EXPECT_OK(pixjit_context_new(NULL, &context, &error));

    const char *blur = "template=bilateral.module:RADIUS=1:weight=1", *half = "fn half(x: f32) -> f32 { return x / 2; }";
    EXPECT_ERROR(pixjit_graph_parse(context, blur, &graph, &error), PIXJIT_ERROR_FILE, "cannot find");
    EXPECT_OK(pixjit_context_add_folder(context, argv[1], &error));
    expect_row(context, blur, (uint8_t[]){10, 40, 40, 30});

    EXPECT_ERROR(pixjit_context_add_import(context, "half.wgsl", (const uint8_t *)half, 9, &error), PIXJIT_ERROR_TEXT, "half.wgsl:1:");
    EXPECT_OK(pixjit_context_add_import(context, "half.wgsl", (const uint8_t *)half, strlen(half), &error));
    EXPECT_OK(pixjit_context_add_resolver(context, resolve_import, &call_count, &error));
    expect_row(context, "geq='import half.wgsl; import twice; half(p(X,Y)) + twice(X)'", (uint8_t[]){0, 17, 49, 6});

    pixjit_builder *builder = NULL;
    pixjit_node position[2], terms[2], sum;
    EXPECT_OK(pixjit_builder_new(context, (const char *[]){"twice"}, 1, &builder, &error));
    EXPECT_OK(pixjit_builder_variable(builder, "X", 1, &position[0], &error));
    EXPECT_OK(pixjit_builder_number(builder, 0, &position[1], &error));
    EXPECT_OK(pixjit_builder_sample(builder, "p", position, 2, 1, &terms[0], &error));
    EXPECT_OK(pixjit_builder_apply(builder, "twice", terms, 1, &terms[0], &error));
    EXPECT_OK(pixjit_builder_parameter(builder, "lift", &terms[1], &error));
    EXPECT_ERROR(pixjit_builder_apply(builder, "sin", terms, 2, &sum, &error), PIXJIT_ERROR_TEXT, "expects 1 argument");
    EXPECT_OK(pixjit_builder_apply(builder, "+", terms, 2, &sum, &error));
    EXPECT_ERROR(pixjit_builder_define(builder, "built", 99, &error), PIXJIT_ERROR_USAGE, "no node 99");
    EXPECT_OK(pixjit_builder_define(builder, "built", sum, &error));
    pixjit_builder_free(&builder);
    expect_row(context, "geq=@built", (uint8_t[]){5, 65, 185, 5});
    EXPECT(call_count == 1);

    EXPECT_ERROR(pixjit_graph_load(context, (const uint8_t *)half, strlen(half), &graph, &error), PIXJIT_ERROR_FILE, "not a pixjit bundle");
    pixjit_context_free(&context);
    return 0;
}
