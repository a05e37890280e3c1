// Draws rings, and writes them to standard output as a PGM picture.
//   cc minimal.c $(pkg-config --cflags --libs pixjit) -o minimal && ./minimal > rings.pgm
#include <pixjit.h>
#include <stdio.h>

enum { WIDTH = 320, HEIGHT = 180 };
static uint8_t pixels[HEIGHT][WIDTH];

int main(void) {
    pixjit_stream stream = {.size = sizeof stream, .format = "gray", .width = WIDTH, .height = HEIGHT};
    pixjit_planes planes = {sizeof planes, WIDTH, HEIGHT, {pixels[0]}, {WIDTH}};
    pixjit_context *context = NULL;
    pixjit_graph *graph = NULL;
    pixjit_error *error = NULL;

    bool failed = pixjit_context_new(NULL, &context, &error) ||
                  pixjit_graph_parse(context, "geq='p(X,Y)+128+127*sin(hypot(X-W/2,Y-H/2)/4)'", &graph, &error) ||
                  pixjit_graph_configure(graph, &stream, 1, &error) ||
                  pixjit_graph_filter(graph, &planes, 1, PIXJIT_NO_PTS, &planes, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error->message);
    } else {
        printf("P5 %d %d 255\n", WIDTH, HEIGHT);
        fwrite(pixels, 1, sizeof pixels, stdout);
    }
    pixjit_error_free(&error);
    pixjit_graph_free(&graph);
    pixjit_context_free(&context);
    return failed;
}
