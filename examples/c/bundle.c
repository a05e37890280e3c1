// Runs a graph that was compiled ahead of time, on raw frames of one plane. libpixjit needs no compiler for this.
//   pixjit compile -g "geq='p(X,Y)*\$gain'" --raw gray:160x90 --emit c-bundle --name bundle -o bundle.h
//   cc bundle.c $(pkg-config --cflags --libs pixjit) -o bundle && ./bundle 1.5 < in.raw > out.raw
#include "bundle.h"
#include <pixjit.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    pixjit_stream stream = {.size = sizeof stream};
    pixjit_context *context = NULL;
    pixjit_graph *graph = NULL;
    pixjit_error *error = NULL;

    bool failed = pixjit_context_new(NULL, &context, &error) ||
                  pixjit_graph_load(context, bundle, sizeof bundle, &graph, &error) ||
                  pixjit_graph_input(graph, 0, &stream, &error) ||
                  pixjit_graph_set_parameter(graph, "gain", argc > 1 ? atof(argv[1]) : 1, &error);
    size_t frame_bytes = (size_t)stream.width * stream.height;
    pixjit_planes planes = {sizeof planes, stream.width, stream.height, {malloc(frame_bytes)}, {stream.width}};
    while (!failed && fread(planes.data[0], frame_bytes, 1, stdin)) {
        failed = pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error) ||
                 !fwrite(planes.data[0], frame_bytes, 1, stdout);
    }
    if (error) fprintf(stderr, "%s\n", error->message);
    free(planes.data[0]);
    pixjit_error_free(&error);
    pixjit_graph_free(&graph);
    pixjit_context_free(&context);
    return failed;
}
