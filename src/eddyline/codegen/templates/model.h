/* A linear model of {{ label | text }}, written by Eddyline after {{ rows }} rows.
 *
 * C99, with no heap. Link with -lm. Include it in one source file: each inclusion has its own
 * weights, {{ bytes }} bytes in eddy_state. Copy that struct out and back to keep what it learns.
 *
 *     eddy_event event = eddy_blank();
 *     double scores[EDDY_OUTPUTS];
 *     ... set the fields of event that are known ...
 *     eddy_predict(&event, scores);
 *     eddy_learn(&event, label, 1);
 */
#ifndef EDDY_EDDYLINE_H
#define EDDY_EDDYLINE_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EDDY_OUTPUTS {{ classes | length or 1 }}
%% if texts or sparse

/* The most distinct words or numbered features in one event. Each takes 9 bytes of stack. */
#ifndef EDDY_MAX_WORDS
#define EDDY_MAX_WORDS 1024
#endif
%% endif

/* Text is UTF-8. A null pointer or NAN is a missing value. */
typedef struct {
%% for input in inputs
%% if input.role == "category"
    const char *{{ input.field }}; /* {{ input.column | text }} */
%% elif input.role == "number"
    double {{ input.field }}; /* {{ input.column | text }} */
%% elif input.role == "text"
    const char *const *{{ input.field }}; /* {{ input.column | text }}: its words, then NULL */
%% elif input.role == "vector"
    const float *{{ input.field }}; /* {{ input.column | text }}: {{ input.width }} numbers */
%% else
    struct { const uint32_t *indexes; const float *values; size_t count; } {{ input.field }};
%% endif
%% endfor
%% if time
    int year, month, day, hour; /* {{ time | text }} in {{ timezone | text }}; month 0 if unknown */
%% endif
} eddy_event;

/* An event with every value missing. */
static inline eddy_event eddy_blank(void);

%% if classes
/* Gives each class's probability, and returns the likeliest class:
%% for name in classes[:20]
 *     {{ loop.index0 }}  {{ name | text }}
%% endfor
%% else
/* Gives the predicted quantity, and returns 0.
%% endif
%% if texts or sparse
 * Returns -1 if the event has more than EDDY_MAX_WORDS.
%% endif
 */
static inline int eddy_predict(const eddy_event *event, double scores[EDDY_OUTPUTS]);

/* Learns an event, which counts `weight` times. Returns 0, or -1 if it can't be learned. */
static inline int eddy_learn(const eddy_event *event, {{ "int" if classes else "double" }} label, double weight);
%% if classes

static inline const char *eddy_class_name(int label) {
    static const char *const names[] = {
        {{ classes | map("text") | listed }}
    };
    return label >= 0 && label < EDDY_OUTPUTS ? names[label] : NULL;
}
%% endif

%% include "features.h"

%% include "weights.h"

%% include "learning.h"

#endif
