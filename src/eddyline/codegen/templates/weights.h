/* ---- Weights ---- */

#define EDDY_SLOTS UINT32_C({{ keys | length }})
#define EDDY_CELLS UINT32_C({{ cells }})
#define EDDY_BIASES (EDDY_SLOTS + EDDY_CELLS)
/* How many entries hold each weight, how many rates it is learned at, and an entry's floats. */
#define EDDY_DEPTH {{ depth }}
#define EDDY_LANES {{ rule.constant | length }}
#define EDDY_WIDTH {{ entries[0] | length }}
/* A margin for each class. Of two, the first stays 0. */
#define EDDY_HEADS {{ outputs }}

static struct {
    int64_t steps;
    /* How many heads have been learned, and the factor through which L2 shrinks every weight. */
    int heads;
    double scale;
%% if rule.l1
    /* Under L1, a weight is what its entry holds beyond this much times its rate. */
    double dead_zone;
%% endif
%% if floor
    /* 1 until a label below 0 is learned. Until then, no prediction is below 0. */
    int never_negative;
%% endif
%% if mixture
    /* Each lane's share of a prediction, the events judged, and the shares' mean squared gradient. */
    double shares[EDDY_LANES], judged, variance;
%% endif
%% if standardiser
    double labels, mean, deviation;
%% endif
%% if class_counts
    int64_t counts[EDDY_HEADS];
%% endif
%% if keys | length
    uint32_t keys[EDDY_SLOTS];
%% endif
    /* The slots, the cells, and each head's bias: a weight for each lane{{ ", then a sum of squared gradients" if adaptive }}. */
    float entries[EDDY_BIASES + EDDY_HEADS][EDDY_WIDTH];
} eddy_state = {
    {{ steps }}, {{ heads }}, {{ scale | double }},
%% if rule.l1
    {{ dead_zone | double }},
%% endif
%% if floor
    {{ floor.holds | int }},
%% endif
%% if mixture
    { {{- mixture.shares.tolist() | map("double") | join(", ") -}} }, {{ mixture.history.tolist() | map("double") | join(", ") }},
%% endif
%% if standardiser
    {{ standardiser.count }}, {{ standardiser.mean | double }}, {{ standardiser.deviation | double }},
%% endif
%% if class_counts
    { {{- class_counts | join(", ") -}} },
%% endif
%% if keys | length
    {
        {{ keys | map("unsigned") | listed }}
    },
%% endif
    {
        {{ entries | map("entry") | listed }}
    },
};

/* A lane's rate is constant + adaptive / sqrt(the feature's sum of squared gradients). */
static const float eddy_constant[] = { {{- rule.constant.tolist() | map("float32") | join(", ") -}} };
static const float eddy_adaptive[] = { {{- rule.adaptive.tolist() | map("float32") | join(", ") -}} };
%% if rule.pull
/* Predictions use the first lane, which keeps near a running average of the others, in these shares. */
static const float eddy_followed[] = { {{- rule.followed.tolist() | map("float32") | join(", ") -}} };
%% endif

typedef struct {
    uint32_t entry;
    float sign;
} eddy_place;

static inline uint32_t eddy_class_key(uint32_t key, int head) {
    key ^= (uint32_t)head * UINT32_C(0x9E3779B1);
    return key ? key : 1;
}

%% if keys | length
/* A feature may sit in any of the {{ ways }} slots of one set. The rest share the cells of a sketch. */
static inline uint32_t eddy_first_slot(uint32_t key) {
    return (uint32_t)((key * UINT64_C(0x9E3779B97F4A7C15) >> 32) * (EDDY_SLOTS / {{ ways }}) >> 32) * {{ ways }};
}

static inline eddy_place eddy_cell(uint32_t key) {
    uint64_t spread = key * UINT64_C(0x9E3779B97F4A7C15);
    uint64_t again = (spread ^ spread >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    uint32_t cell = (uint32_t)((again >> 32) * EDDY_CELLS >> 32);
    eddy_place place = {EDDY_SLOTS + cell, again >> 31 & 1 ? 1.0f : -1.0f};
    return place;
}

static inline eddy_place eddy_locate(uint32_t key, int level) {
    eddy_place place = {eddy_first_slot(key), 1};
    (void)level;
    for (int way = 0; way < {{ ways }}; way++, place.entry++) {
        if (eddy_state.keys[place.entry] == key) return place;
    }
    return eddy_cell(key);
}

/* How much an entry deserves a slot. */
static inline float eddy_heft(uint32_t entry) {
    float total = 0;
    for (int lane = 0; lane < EDDY_LANES; lane++) total += eddy_state.entries[entry][lane];
    return {{ "total * total * eddy_state.entries[entry][EDDY_LANES]" if adaptive else "fabsf(total)" }};
}

/* Moves a feature from its cell to the lightest slot of its set, if it outweighs a random one. */
static inline void eddy_promote(uint32_t key, uint64_t dice) {
    uint32_t first = eddy_first_slot(key), slot = first;
    eddy_place cell = eddy_locate(key, 0);
    float heft = eddy_heft(cell.entry);
    int full = eddy_state.keys[first + {{ ways - 1 }}] != 0;
    if (cell.entry < EDDY_SLOTS || (full && heft <= eddy_heft(first + (uint32_t)(dice % {{ ways }})))) return;
    for (uint32_t way = first + 1; way < first + {{ ways }}; way++) {
        if (eddy_heft(way) < eddy_heft(slot)) slot = way;
    }
    if (heft <= eddy_heft(slot)) return;
    eddy_place vacated = eddy_cell(eddy_state.keys[slot]);
    for (int column = 0; column < EDDY_WIDTH; column++) {
        float rising = eddy_state.entries[cell.entry][column];
        float falling = eddy_state.entries[slot][column];
        eddy_state.entries[slot][column] = column < EDDY_LANES ? rising * cell.sign : rising;
        eddy_state.entries[cell.entry][column] = {{ "0" if adaptive else "rising / 2" }};
        if (column < EDDY_LANES) falling *= vacated.sign;
        if (eddy_state.keys[slot]) eddy_state.entries[vacated.entry][column] = falling;
    }
    eddy_state.keys[slot] = key;
}
%% else
/* A feature has a signed cell in each row of the sketch. */
static inline eddy_place eddy_locate(uint32_t key, int level) {
    uint32_t width = EDDY_CELLS / EDDY_DEPTH;
    uint64_t drawn = (eddy_combine(key, (uint64_t)level) >> 32) * 2 * width >> 32;
    eddy_place place = {(uint32_t)level * width + (uint32_t)(drawn >> 1), drawn & 1 ? 1.0f : -1.0f};
    return place;
}
%% endif

%% if rule.l1 or rule.l2
/* An entry's weight, pulled towards 0 by its rate times `pull`. `factor` multiplies the per-feature rate. */
static inline double eddy_shrunk(uint32_t entry, double pull, double factor) {
    const float *held = eddy_state.entries[entry];
    double rate = eddy_constant[0] + factor * eddy_adaptive[0]{{ " / sqrt(held[1] + %s)" % (prior | float32) if adaptive }};
    double weight = held[0] * eddy_state.scale;
    return copysign(fmax(fabs(weight) - rate * pull, 0), weight);
}

%% endif
/* One margin for each lane. */
static inline void eddy_margins(const eddy_row *row, int head, float *margins) {
%% if rule.l1
    double total = 0;
    for (size_t at = 0; at < row->count; at++) {
        for (int level = 0; level < EDDY_DEPTH; level++) {
            eddy_place place = eddy_locate(eddy_class_key(row->keys[at], head), level);
            total += eddy_shrunk(place.entry, eddy_state.dead_zone, 2) * (place.sign * row->values[at]);
        }
    }
    margins[0] = (float)(total / EDDY_DEPTH + eddy_state.entries[EDDY_BIASES + (uint32_t)head][0]);
%% else
    float totals[EDDY_LANES] = {0};
    for (size_t at = 0; at < row->count; at++) {
        for (int level = 0; level < EDDY_DEPTH; level++) {
            eddy_place place = eddy_locate(eddy_class_key(row->keys[at], head), level);
            for (int lane = 0; lane < EDDY_LANES; lane++) {
                totals[lane] += eddy_state.entries[place.entry][lane] * (place.sign * row->values[at]);
            }
        }
    }
    for (int lane = 0; lane < EDDY_LANES; lane++) {
        float bias = eddy_state.entries[EDDY_BIASES + (uint32_t)head][lane];
        margins[lane] = (float)(totals[lane] * (eddy_state.scale / EDDY_DEPTH) + bias);
    }
%% endif
}
