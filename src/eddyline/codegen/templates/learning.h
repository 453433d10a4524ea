/* ---- Predicting and learning ---- */

%% if classes
static const int eddy_head_of[] = {
        {{ head_of | map("string") | listed }}
};

static inline void eddy_softmax(float (*margins)[EDDY_LANES], int lane) {
    if (EDDY_HEADS == 2 || eddy_state.heads == 2) {
        margins[1][lane] = 1 / (1 + expf(-margins[1][lane]));
        margins[0][lane] = 1 - margins[1][lane];
        return;
    }
    float largest = margins[0][lane], total = 0;
    for (int head = 1; head < eddy_state.heads; head++) largest = fmaxf(largest, margins[head][lane]);
    for (int head = 0; head < eddy_state.heads; head++) {
        total += margins[head][lane] = expf(margins[head][lane] - largest);
    }
    for (int head = 0; head < eddy_state.heads; head++) margins[head][lane] /= total;
}
%% endif

/* Replaces one lane's margins by the loss's derivative in each. */
static inline void eddy_gradients(float (*margins)[EDDY_LANES], int lane, double target) {
%% if loss == "squared"
    margins[0][lane] = (float)fmin(fmax(margins[0][lane] - target, -1e12), 1e12);
%% elif loss == "poisson"
    double mean = exp(fmin(margins[0][lane], {{ largest_log | double }}));
    margins[0][lane] = (float)fmax((mean - target) / fmax(mean, 1), -{{ strongest_pull | double }});
%% elif loss == "hinge"
    int truth = (int)target, rival = truth == 0;
    for (int head = 0; head < eddy_state.heads; head++) {
        if (head != truth && margins[head][lane] > margins[rival][lane]) rival = head;
    }
    float lacking = margins[truth][lane] - margins[rival][lane] < 1;
    for (int head = 0; head < eddy_state.heads; head++) margins[head][lane] = 0;
    margins[truth][lane] = -lacking, margins[rival][lane] = lacking;
%% else
    eddy_softmax(margins, lane);
    margins[(int)target][lane] -= 1;
%% endif
}

static inline void eddy_all_margins(const eddy_row *row, float (*margins)[EDDY_LANES]) {
    memset(margins, 0, EDDY_HEADS * sizeof *margins);
    for (int head = eddy_state.heads == 2; head < eddy_state.heads; head++) {
        eddy_margins(row, head, margins[head]);
    }
}
%% if mixture

/* Puts the blend of the lanes in the first lane of `blend`, which may be `margins`. */
static inline void eddy_blend(float (*margins)[EDDY_LANES], float (*blend)[EDDY_LANES]) {
    for (int head = 0; head < EDDY_HEADS; head++) {
        double total = 0;
        for (int lane = 0; lane < EDDY_LANES; lane++) total += eddy_state.shares[lane] * margins[head][lane];
        blend[head][0] = (float)total;
    }
}

/* The shares descend the blend's loss by exponentiated gradient. */
static inline void eddy_reweigh(float (*margins)[EDDY_LANES], double target, double weight) {
    float blend[EDDY_HEADS][EDDY_LANES];
    double pulls[EDDY_LANES] = {0}, *shares = eddy_state.shares, mean = 0, square = 0, total = 0;
    if (++eddy_state.judged > 10000 && fmod(eddy_state.judged, 4)) return;
    eddy_blend(margins, blend);
    eddy_gradients(blend, 0, target);
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        for (int head = 0; head < EDDY_HEADS; head++) {
            pulls[lane] += (float)(blend[head][0] * weight) * margins[head][lane];
        }
        mean += shares[lane] * pulls[lane];
    }
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        square += (pulls[lane] - mean) * (pulls[lane] - mean) / EDDY_LANES;
    }
    double memory = fmax(1 / eddy_state.judged, 0.01 * 0.01);
    eddy_state.variance += (square - eddy_state.variance) * memory;
    double step = sqrt(memory / (eddy_state.variance + 1e-12));
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        double change = fmin(fmax(step * (pulls[lane] - mean), -0.5), 0.5);
        total += shares[lane] = fmax(shares[lane] * (1 - change), 1e-3);
    }
    for (int lane = 0; lane < EDDY_LANES; lane++) shares[lane] /= total;
}
%% endif
%% if standardiser

/* A label is origin + unit * target. */
%% if standardiser.held
static inline double eddy_origin(void) { return {{ standardiser.held[0] | double }}; }
static inline double eddy_unit(void) { return {{ standardiser.held[1] | double }}; }
%% elif standardiser.counts
static inline double eddy_origin(void) { return 0; }
static inline double eddy_unit(void) {
    return eddy_state.mean > 0 ? eddy_state.mean + eddy_state.deviation * eddy_state.deviation / eddy_state.mean : 0;
}
%% else
static inline double eddy_origin(void) { return eddy_state.mean; }
static inline double eddy_unit(void) { return eddy_state.deviation; }
%% endif

/* A label as a target, on the scale of the labels so far. */
static inline double eddy_standardise(double label) {
    double deviation = eddy_state.deviation, offset = label - eddy_state.mean;
    if (eddy_state.labels >= 10 && deviation > 0) offset = fmin(fmax(offset, -30 * deviation), 30 * deviation);
    double count = ++eddy_state.labels, kept = (count - 1) / count;
    eddy_state.mean += offset / count;
    eddy_state.deviation = sqrt(kept * (deviation * deviation + offset * offset / count));
    double target = eddy_unit() > 0 ? (offset * kept + (eddy_state.mean - eddy_origin())) / eddy_unit() : 0;
    return fmin(fmax(target, -{{ farthest | double }}), {{ farthest | double }});
}
%% endif
%% if class_counts

/* Rare classes count for more, so that all classes weigh the same. */
static inline double eddy_class_weight(int truth) {
    double total = 0, met = 0;
    eddy_state.counts[truth]++;
    for (int head = 0; head < EDDY_HEADS; head++) {
        total += (double)eddy_state.counts[head];
        met += eddy_state.counts[head] > 0;
    }
    return total / met / (double)eddy_state.counts[truth];
}
%% elif class_weights

static inline double eddy_class_weight(int truth) {
    static const double weights[] = {
        {{ class_weights | map("double") | listed }}
    };
    return weights[truth];
}
%% endif

/* Counts a step, shrinks the weights, and returns the share of its rate that the step has. */
static inline double eddy_regularise(void) {
    int64_t step = ++eddy_state.steps;
%% if rule.l1 or rule.l2
    const double rate = eddy_constant[0] + eddy_adaptive[0], l1 = {{ rule.l1 | double }}, l2 = {{ rule.l2 | double }};
    double pace = 1 / (1 + rate * l2 * (double)(step - 1));
    double kept = 1 - pace * rate * l2, excess = 0;
    eddy_state.scale *= kept;
%% if rule.l1
    eddy_state.dead_zone = eddy_state.dead_zone * kept + pace * l1;
    if (step % {{ l1_period }} == 0) excess = fmax(eddy_state.dead_zone - {{ l1_horizon }} * l1, 0);
    eddy_state.dead_zone -= excess;
%% else
    (void)l1;
%% endif
    if (eddy_state.scale >= 1e-6 && excess == 0) return pace;
    for (uint32_t entry = 0; entry < EDDY_BIASES; entry++) {
        eddy_state.entries[entry][0] = (float)eddy_shrunk(entry, excess, 1);
    }
    eddy_state.scale = 1;
    return pace;
%% else
    (void)step;
    return 1;
%% endif
}

static inline void eddy_move(uint32_t entry, float value, const float *gradients, float mean_square, float stride) {
    float *held = eddy_state.entries[entry], caution = 0;
%% if adaptive
    float evidence = mean_square * value * value;
    held[EDDY_LANES] += evidence;
    caution = 1 / sqrtf(held[EDDY_LANES] + {{ prior | float32 }});
%% else
    (void)mean_square;
%% endif
%% if rule.pull
    float fall = 0, followed = 0;
%% endif
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        float step = (eddy_constant[lane] + eddy_adaptive[lane] * caution) * gradients[lane] * (stride * value);
        held[lane] -= step;
%% if rule.pull
        fall += eddy_followed[lane] * step;
        followed += eddy_followed[lane] * held[lane];
%% endif
    }
%% if rule.pull
    if (evidence > 0) {
        float share = fminf({{ rule.pull | float32 }} * evidence / held[EDDY_LANES], 1);
        held[0] += share * (followed + fall * (1 - share) * 0.5f - held[0]);
    }
%% endif
}

/* A random number that depends on the place in the stream. */
static inline uint64_t eddy_roll(int64_t step, int turn) {
    return eddy_combine(eddy_combine(UINT64_C({{ rule.seed }}), (uint64_t)step), (uint64_t)(int64_t)turn);
}

/* Moves one head's weights, damped so that no long or heavy event overshoots. */
static inline void eddy_descend(eddy_row *row, int head, float *gradients, double weight, double pace) {
    double length = 1;
    for (size_t at = 0; at < row->count; at++) length += row->values[at] * row->values[at];
    double damping = fmin(1, {{ rule.longest | double }} / length);
    float mean_square = 0, stride = (float)(pace * damping);
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        double plain = eddy_constant[lane] * damping * length;
        double most = plain > 0 ? fmax(1, {{ longest_step | double }} / plain) : weight;
        gradients[lane] = (float)(gradients[lane] * fmin(weight, most));
        mean_square += gradients[lane] * gradients[lane] * (float)(damping / EDDY_LANES);
    }
    if (mean_square == 0) return;
    eddy_move(EDDY_BIASES + (uint32_t)head, 1, gradients, mean_square, stride);
%% if adaptive and loss == "logistic"
    float *bias = eddy_state.entries[EDDY_BIASES + (uint32_t)head];
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        bias[lane] -= stride / (bias[EDDY_LANES] + stride) * gradients[lane];
    }
%% endif
    stride = (float)(stride / eddy_state.scale);
    for (size_t at = 0; at < row->count; at++) {
        for (int level = 0; level < EDDY_DEPTH; level++) {
            eddy_place place = eddy_locate(eddy_class_key(row->keys[at], head), level);
            eddy_move(place.entry, place.sign * row->values[at], gradients, mean_square, stride);
%% if keys | length
            row->outside[at] = place.entry >= EDDY_SLOTS;
%% endif
        }
    }
%% if keys | length
    uint64_t dice = eddy_roll(eddy_state.steps - 1, -head - 1);
    for (size_t at = 0; at < row->count; at++) {
        if (row->outside[at]) eddy_promote(eddy_class_key(row->keys[at], head), dice);
    }
%% endif
}
%% if rule.negatives

/* Noise-contrastive estimation: the true class against {{ rule.negatives }} drawn evenly. */
static inline void eddy_contrast(eddy_row *row, int truth, double weight) {
    int heads[{{ rule.negatives + 1 }}] = {truth};
    float gradients[{{ rule.negatives + 1 }}];
    for (int place = 0; place <= {{ rule.negatives }}; place++) {
        if (place) heads[place] = (int)(eddy_roll(eddy_state.steps, place) % (uint64_t)eddy_state.heads);
        eddy_margins(row, heads[place], gradients + place);
        gradients[place] = (float)(1 / (1 + {{ rule.negatives }}.0 * expf(-gradients[place])) - (place == 0));
    }
    double pace = eddy_regularise();
    for (int place = 0; place <= {{ rule.negatives }}; place++) {
        eddy_descend(row, heads[place], gradients + place, weight, pace);
    }
}
%% endif

static inline int eddy_predict(const eddy_event *event, double scores[EDDY_OUTPUTS]) {
    eddy_row row;
    float margins[EDDY_HEADS][EDDY_LANES];
    for (int output = 0; output < EDDY_OUTPUTS; output++) scores[output] = NAN;
    if (eddy_encode(event, &row)) return -1;
    eddy_all_margins(&row, margins);
%% if mixture
    eddy_blend(margins, margins);
%% endif
%% if classes
    int likeliest = 0;
    eddy_softmax(margins, 0);
    for (int label = 0; label < EDDY_OUTPUTS; label++) {
        scores[label] = margins[eddy_head_of[label]][0];
        if (scores[label] > scores[likeliest]) likeliest = label;
    }
    return likeliest;
%% else
%% if loss == "poisson"
    scores[0] = {{ "eddy_unit() * " if standardiser }}exp(fmin(margins[0][0], {{ largest_log | double }}));
%% else
    scores[0] = {{ "eddy_origin() + eddy_unit() * " if standardiser }}margins[0][0];
%% endif
%% if floor
    if (eddy_state.never_negative) scores[0] = fmax(scores[0], 0);
%% endif
    return 0;
%% endif
}

static inline int eddy_learn(const eddy_event *event, {{ "int" if classes else "double" }} label, double weight) {
    eddy_row row;
    float margins[EDDY_HEADS][EDDY_LANES];
    if (!(weight >= 0) || eddy_encode(event, &row)) return -1;
%% if classes
    if (label < 0 || label >= EDDY_OUTPUTS) return -1;
    int target = eddy_head_of[label];
    if (target >= eddy_state.heads) eddy_state.heads = target + 1;
%% else
    if (!(fabs(label) <= {{ largest_label | double }})) return -1;
%% if loss == "poisson"
    if (label < 0) return -1;
%% endif
%% if floor
    if (label < 0) eddy_state.never_negative = 0;
%% endif
    double target = {{ "eddy_standardise(label)" if standardiser else "label" }};
%% endif
    weight = fmin(weight{{ " * eddy_class_weight(target)" if class_counts or class_weights }}, 1e6);
%% if rule.negatives
    if (eddy_state.heads > {{ rule.negatives + 2 }}) {
        eddy_contrast(&row, target, weight);
        return 0;
    }
%% endif
    eddy_all_margins(&row, margins);
%% if mixture
    eddy_reweigh(margins, target, weight);
%% endif
    for (int lane = 0; lane < EDDY_LANES; lane++) eddy_gradients(margins, lane, target);
    double pace = eddy_regularise();
    for (int head = eddy_state.heads == 2; head < eddy_state.heads; head++) {
%% if rule.pull
        if (eddy_state.heads >= {{ many }} && fabsf(margins[head][0]) < {{ faint | float32 }}) continue;
%% endif
        eddy_descend(&row, head, margins[head], weight, pace);
    }
    return 0;
}
