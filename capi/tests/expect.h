// Assertions for the tests in C.
#include <pixjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pixjit_error *error;

#define EXPECT(condition) ((condition) ? (void)0 : report_failure(__LINE__, #condition))
#define EXPECT_OK(call) EXPECT((call) == PIXJIT_OK)
// The call returns `status`, with a message that contains `text`.
#define EXPECT_ERROR(call, status, text) \
    (EXPECT((call) == (status) && error->code == (status) && strstr(error->message, text)), pixjit_error_free(&error))

static void report_failure(int line, const char *condition) {
    fprintf(stderr, "line %d: %s\n%s\n", line, condition, error ? error->message : "");
    exit(1);
}
