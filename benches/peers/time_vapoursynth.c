// Times the CPU back end beside akarin's Expr in binary32, and beside zimg: all from C, on the same frames and cores.
//
//   taskset -c CORES time_vapoursynth AKARIN_SO DEVICE WIDTH HEIGHT [NAME]
//
// VapourSynth computes one frame on each thread, so pixjit runs one graph on each thread. "Sliced" is one graph whose
// frames all threads share. Times are microseconds per frame, the best of several rounds that alternate between the
// programs. It fails if a formula's pixels differ by more than rounding.
#define _GNU_SOURCE
#include <VapourSynth4.h>
#include <math.h>
#include <pixjit.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SOURCE_COUNT = 4, ROUND_COUNT = 3, MAX_THREADS = 256, TEXT_BYTES = 1024 };
static const double ROUND_MICROSECONDS = 25e3;

// `M` stands for the peak value. A formula with `B` has two inputs.
static const struct {
    const char *name, *infix, *postfix;
} FORMULAS[] = {
    {"linear", "p(X,Y)*0.7+M*0.08", "x 0.7 * M 0.08 * +"},
    {"power", "M*(p(X,Y)/M)^0.45", "x M / 0.45 pow M *"},
    {"sigmoid", "M/(1+exp(4-p(X,Y)*(8/M)))", "M 1 4 x 8 M / * - exp + /"},
    {"vignette", "p(X,Y)*cos(hypot(X-W/2,Y-H/2)/(2400+N))",
     "X width 2 / - dup * Y height 2 / - dup * + sqrt 2400 N + / cos x *"},
    {"waves", "p(X,Y)*(0.75+0.125*sin(X/23+N/25)+0.125*cos(Y/19))",
     "X 23 / N 25 / + sin 0.125 * 0.75 + Y 19 / cos 0.125 * + x *"},
    {"warp", "p(X+9*sin(Y/23+N/25)+0.5,Y+7*cos(X/19+N/25)+0.5)",
     "Y 23 / N 25 / + sin 9 * X + X 19 / N 25 / + cos 7 * Y + x[]"},
    {"3x3 edge", "abs(p(X-1,Y-1)+2*p(X-1,Y)+p(X-1,Y+1)-p(X+1,Y-1)-2*p(X+1,Y)-p(X+1,Y+1))",
     "x[-1,-1] x[-1,0] 2 * + x[-1,1] + x[1,-1] - x[1,0] 2 * - x[1,1] - abs"},
    {"3x3 mean", "(p(X-1,Y-1)+p(X,Y-1)+p(X+1,Y-1)+p(X-1,Y)+p(X,Y)+p(X+1,Y)+p(X-1,Y+1)+p(X,Y+1)+p(X+1,Y+1))/9",
     "x[-1,-1] x[0,-1] + x[1,-1] + x[-1,0] + x + x[1,0] + x[-1,1] + x[0,1] + x[1,1] + 9 /"},
    {"min/max", "max(min(p(X,Y),max(p(X-1,Y),p(X+1,Y))),min(p(X,Y-1),p(X,Y+1)))",
     "x x[-1,0] x[1,0] max min x[0,-1] x[0,1] min max"},
    {"conditional", "if(gt(p(X,Y),M/2),M-p(X,Y),p(X,Y)+p(X,Y))", "x M 2 / > M x - x x + ?"},
    {"two-clip mix", "A*0.3+B*0.7", "x 0.3 * y 0.7 * +"},
    {"two-clip limit", "if(gt(abs(A-B),M/16),A,B)", "x y - abs M 16 / > x y ?"},
};

typedef struct {
    const char *name, *peak;
    int id, sample_bytes;
} Format;
static const Format FORMATS[] = {{"gray", "255", pfGray8, 1}, {"gray16le", "65535", pfGray16, 2}, {"grayf32le", "1", pfGrayS, 4}};
static const Format YUV_FORMATS[] = {{"yuv420p", "255", pfYUV420P8, 1}, {"yuv420p16le", "65535", pfYUV420P16, 2}};

// On 4:2:0 frames. Sizes are in percent.
static const struct {
    const char *name, *graph, *kernel;
    int size, is_rgb;
} CONVERSIONS[] = {
    {"Lanczos to half", "scale=iw/2:ih/2:flags=lanczos", "Lanczos", 50},
    {"Lanczos to 70%", "scale=iw*70/100:ih*70/100:flags=lanczos", "Lanczos", 70},
    {"Lanczos to double", "scale=iw*2:ih*2:flags=lanczos", "Lanczos", 200},
    {"to RGB", "format=gbrp", "Bicubic", 100, 1},
};

static const VSAPI *vs;
static VSCore *core;
static sem_t free_slots;
static pixjit_error *error;
static int thread_count, width, height;
static pixjit_stream stream;
// The first context has one thread, and the second all of them.
static pixjit_context *contexts[2];
static pixjit_frame *sources[2][SOURCE_COUNT];
// The second clip is the first, one frame later.
static VSFrame *source_frames[SOURCE_COUNT + 1];
static VSNode *clips[2];

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) ((call) < 0 ? fprintf(stderr, "%s\n", error->message), exit(1) : (void)0)

static double read_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void substitute_peak(char *output, const char *text, const char *peak) {
    for (; *text; text++) output += *text == 'M' ? sprintf(output, "%s", peak) : sprintf(output, "%c", *text);
}

// ---- VapourSynth

static VSNode *invoke(const char *plugin, const char *name, VSMap *arguments) {
    VSMap *result = vs->invoke(vs->getPluginByNamespace(plugin, core), name, arguments);
    if (vs->mapGetError(result)) fprintf(stderr, "%s\n", vs->mapGetError(result)), exit(1);
    VSNode *node = vs->mapGetNode(result, "clip", 0, NULL);
    vs->freeMap(arguments), vs->freeMap(result);
    return node;
}

static const VSFrame *VS_CC get_source_frame(int index, int reason, void *frames, void **data, VSFrameContext *context,
                                             VSCore *core, const VSAPI *api) {
    return api->addFrameRef(((const VSFrame **)frames)[index % SOURCE_COUNT]);
}

static void VS_CC finish_frame(void *user, const VSFrame *frame, int index, VSNode *node, const char *message) {
    if (!frame) fprintf(stderr, "%s\n", message), exit(1);
    vs->freeFrame(frame);
    sem_post(&free_slots);
}

static double time_node(VSNode *node, int frame_count) {
    static int next_index = 1;
    sem_init(&free_slots, 0, 2 * thread_count);
    double start = read_clock();
    for (int count = 0; count < frame_count; count++)
        sem_wait(&free_slots), vs->getFrameAsync(next_index++, node, finish_frame, NULL);
    for (int slot = 0; slot < 2 * thread_count; slot++) sem_wait(&free_slots);
    return (read_clock() - start) / frame_count;
}

// ---- pixjit

typedef struct {
    pixjit_graph *graph;
    pixjit_frame **sources;
    int frame_count, next_index;
} Job;

static pixjit_frame *pull_frame(Job *job) {
    pixjit_frame *output = NULL;
    pixjit_status status;
    size_t input;
    while ((status = pixjit_graph_receive(job->graph, 0, &output, &input, &error)) == PIXJIT_AGAIN) {
        pixjit_frame *source = job->sources[(job->next_index + input) % SOURCE_COUNT];
        CHECK(pixjit_graph_send(job->graph, input, source, PIXJIT_NO_PTS, &error));
    }
    CHECK(status);
    job->next_index++;
    return output;
}

static void *run_job(void *job) {
    for (int count = 0; count < ((Job *)job)->frame_count; count++) {
        pixjit_frame *output = pull_frame(job);
        pixjit_frame_free(&output);
    }
    return NULL;
}

static double time_jobs(Job *jobs, int job_count, int frame_count) {
    pthread_t threads[MAX_THREADS];
    double start = read_clock();
    for (int index = 0; index < job_count; index++) {
        jobs[index].frame_count = frame_count / job_count;
        pthread_create(&threads[index], NULL, run_job, &jobs[index]);
    }
    for (int index = 0; index < job_count; index++) pthread_join(threads[index], NULL);
    return (read_clock() - start) / frame_count;
}

static Job create_job(pixjit_context *context, const char *text, pixjit_frame **sources) {
    Job job = {.sources = sources};
    pixjit_stream streams[] = {stream, stream};
    CHECK(pixjit_graph_parse(context, text, &job.graph, &error));
    CHECK(pixjit_graph_configure(job.graph, streams, pixjit_graph_input_count(job.graph), &error));
    return job;
}

// ---- Both

static double read_sample(const uint8_t *row, int x, int sample_bytes) {
    return sample_bytes == 1 ? row[x] : sample_bytes == 2 ? ((const uint16_t *)row)[x] : ((const float *)row)[x];
}

// Ramps with noise.
static void fill_plane(uint8_t *rows, ptrdiff_t stride, int subsampling, int seed, int sample_bytes) {
    uint32_t noise = seed + 1;
    for (int y = 0; y < height >> subsampling; y++, rows += stride)
        for (int x = 0; x < width >> subsampling; x++) {
            int sample = (x * 29 + y * 17 + seed * 9000 + ((noise = noise * 1664525 + 1013904223) >> 20)) % 65536;
            if (sample_bytes == 1) rows[x] = sample >> 8;
            if (sample_bytes == 2) ((uint16_t *)rows)[x] = sample;
            if (sample_bytes == 4) ((float *)rows)[x] = sample / 65535.0f;
        }
}

// A warp may round a coordinate differently, so a few samples are allowed to differ.
static void compare_first_frames(const char *name, Job *job, VSNode *node, int sample_bytes) {
    pixjit_frame *actual = pull_frame(job);
    const VSFrame *expected = vs->getFrame(0, node, NULL, 0);
    pixjit_planes planes = {.size = sizeof planes};
    CHECK(pixjit_frame_map(actual, &planes, &error));
    long mismatch_count = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            double ours = read_sample((const uint8_t *)planes.data[0] + y * planes.stride[0], x, sample_bytes);
            double theirs = read_sample(vs->getReadPtr(expected, 0) + y * vs->getStride(expected, 0), x, sample_bytes);
            mismatch_count += !(fabs(ours - theirs) <= (sample_bytes == 4 ? 1e-4 : 1));
        }
    if (mismatch_count > width * height / 200) fprintf(stderr, "%s: %ld samples differ\n", name, mismatch_count), exit(1);
    vs->freeFrame(expected), pixjit_frame_free(&actual);
}

static void create_sources(const Format *format) {
    stream = (pixjit_stream){.size = sizeof stream, .format = format->name, .width = width, .height = height};
    VSVideoInfo info = {.fpsNum = 25, .fpsDen = 1, .width = width, .height = height, .numFrames = INT32_MAX};
    vs->getVideoFormatByID(&info.format, format->id, core);
    for (int index = 0; index < SOURCE_COUNT; index++) {
        vs->freeFrame(source_frames[index]);
        VSFrame *frame = source_frames[index] = vs->newVideoFrame(&info.format, width, height, NULL, core);
        pixjit_planes planes[2] = {{.size = sizeof *planes}, {.size = sizeof *planes}};
        for (int context = 0; context < 2; context++) {
            pixjit_frame_free(&sources[context][index]);
            CHECK(pixjit_frame_new(contexts[context], &stream, &sources[context][index], &error));
            CHECK(pixjit_frame_map_write(sources[context][index], &planes[context], &error));
        }
        for (int plane = 0; plane < info.format.numPlanes; plane++) {
            int sample_bytes = format->sample_bytes;
            fill_plane(vs->getWritePtr(frame, plane), vs->getStride(frame, plane), plane > 0, index, sample_bytes);
            for (pixjit_planes *ours = planes; ours < planes + 2; ours++)
                fill_plane(ours->data[plane], ours->stride[plane], plane > 0, index, sample_bytes);
        }
    }
    source_frames[SOURCE_COUNT] = source_frames[0];
    for (int input = 0; input < 2; input++) {
        vs->freeNode(clips[input]);
        void *frames = source_frames + input;
        clips[input] = vs->createVideoFilter2("source", &info, get_source_frame, NULL, fmParallel, NULL, 0, frames, core);
        vs->setCacheMode(clips[input], cmForceDisable);
    }
}

// The speed-ups of some jobs: with one graph on each thread, and sliced.
typedef struct {
    double log_sums[2], min;
    int count;
} Summary;

// Times a graph and the node that does the same, and frees the node.
static void time_job(const char *name, const char *text, VSNode *node, Summary *summary) {
    vs->setCacheMode(node, cmForceDisable);
    Job jobs[MAX_THREADS], sliced = create_job(contexts[1], text, sources[1]);
    for (int index = 0; index < thread_count; index++) jobs[index] = create_job(contexts[0], text, sources[0]);
    double times[] = {INFINITY, INFINITY, INFINITY};
    for (int round = 0; round <= ROUND_COUNT; round++)
        for (int program = 0; program < 3; program++) {
            int frame_count = thread_count * (2 + (int)(ROUND_MICROSECONDS / times[program] / thread_count));
            double time = program == 0   ? time_node(node, frame_count)
                          : program == 1 ? time_jobs(jobs, thread_count, frame_count)
                                         : time_jobs(&sliced, 1, frame_count);
            times[program] = fmin(times[program], time);
        }
    for (int index = 0; index < thread_count; index++) pixjit_graph_free(&jobs[index].graph);
    pixjit_graph_free(&sliced.graph), vs->freeNode(node);
    double ratio = times[0] / times[1];
    printf("%s\t%s\t%.0f\t%.0f\t%.0f\t%.2f\n", stream.format, name, times[0], times[1], times[2], ratio);
    summary->log_sums[0] += log(ratio), summary->log_sums[1] += log(times[0] / times[2]);
    summary->min = summary->count++ ? fmin(summary->min, ratio) : ratio;
}

static void time_formula(size_t formula, const Format *format, Summary *summary) {
    char infix[TEXT_BYTES], postfix[TEXT_BYTES], rounded[2 * TEXT_BYTES], text[3 * TEXT_BYTES];
    substitute_peak(infix, FORMULAS[formula].infix, format->peak);
    substitute_peak(postfix, FORMULAS[formula].postfix, format->peak);
    int input_count = strchr(infix, 'B') ? 2 : 1;
    // Expr rounds and saturates integer results, where FFmpeg's formulas truncate and wrap.
    sprintf(rounded, format->sample_bytes == 4 ? "%s" : "clip(%s+0.5,0,%s)", infix, format->peak);
    sprintf(text, input_count == 2 ? "blend=all_expr='%s':precision=fast" : "geq='%s':i=nearest:precision=fast", rounded);

    VSMap *arguments = vs->createMap();
    for (int input = 0; input < input_count; input++) vs->mapSetNode(arguments, "clips", clips[input], maAppend);
    vs->mapSetData(arguments, "expr", postfix, -1, dtUtf8, maAppend);
    VSNode *node = invoke("akarin", "Expr", arguments);
    Job job = create_job(contexts[1], text, sources[1]);
    compare_first_frames(FORMULAS[formula].name, &job, node, format->sample_bytes);
    pixjit_graph_free(&job.graph);
    time_job(FORMULAS[formula].name, text, node, summary);
}

static void time_conversion(size_t conversion, Summary *summary) {
    VSMap *arguments = vs->createMap();
    vs->mapSetNode(arguments, "clip", clips[0], maAppend);
    vs->mapSetInt(arguments, "width", width * CONVERSIONS[conversion].size / 100, maAppend);
    vs->mapSetInt(arguments, "height", height * CONVERSIONS[conversion].size / 100, maAppend);
    if (CONVERSIONS[conversion].is_rgb)
        vs->mapSetInt(arguments, "format", pfRGB24, maAppend), vs->mapSetInt(arguments, "matrix_in", 1, maAppend);
    VSNode *node = invoke("resize", CONVERSIONS[conversion].kernel, arguments);
    time_job(CONVERSIONS[conversion].name, CONVERSIONS[conversion].graph, node, summary);
}

static void print_summary(const char *peer, const Summary *summary) {
    if (summary->count)
        printf("over %s: geometric mean %.2f (sliced %.2f), minimum %.2f\n", peer, exp(summary->log_sums[0] / summary->count),
               exp(summary->log_sums[1] / summary->count), summary->min);
}

int main(int argc, char **argv) {
    if (argc < 5) return fprintf(stderr, "usage: time_vapoursynth AKARIN_SO DEVICE WIDTH HEIGHT [NAME]\n"), 2;
    const char *selector = argc > 5 ? argv[5] : "";
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    thread_count = fmin(CPU_COUNT(&cores), MAX_THREADS), width = atoi(argv[3]), height = atoi(argv[4]);
    vs = getVapourSynthAPI(VAPOURSYNTH_API_VERSION);
    core = vs->createCore(0);
    vs->setThreadCount(thread_count, core);
    VSMap *arguments = vs->createMap();
    vs->mapSetData(arguments, "path", argv[1], -1, dtUtf8, maAppend);
    if (!vs->getPluginByNamespace("akarin", core)) vs->invoke(vs->getPluginByNamespace("std", core), "LoadPlugin", arguments);
    for (int index = 0; index < 2; index++) {
        pixjit_options options = {.size = sizeof options, .device = argv[2], .thread_count = index ? thread_count : 1};
        CHECK(pixjit_context_new(&options, &contexts[index], &error));
    }

    printf("%s, %dx%d, %d threads\nformat\tjob\tpeer\tpixjit\tsliced\tspeed-up\n", argv[2], width, height, thread_count);
    Summary formulas = {0}, conversions = {0};
    for (const Format *format = FORMATS; format < FORMATS + COUNT(FORMATS); format++) {
        create_sources(format);
        for (size_t formula = 0; formula < COUNT(FORMULAS); formula++)
            if (strstr(FORMULAS[formula].name, selector)) time_formula(formula, format, &formulas);
    }
    for (const Format *format = YUV_FORMATS; format < YUV_FORMATS + COUNT(YUV_FORMATS); format++) {
        create_sources(format);
        for (size_t conversion = 0; conversion < COUNT(CONVERSIONS); conversion++)
            if (strstr(CONVERSIONS[conversion].name, selector)) time_conversion(conversion, &conversions);
    }
    print_summary("akarin", &formulas), print_summary("zimg", &conversions);
    fflush(stdout);
    _Exit(0);
}
