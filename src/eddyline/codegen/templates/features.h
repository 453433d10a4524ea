/* ---- Features ---- */

#define EDDY_FEATURES ({{ terms | length + vectors | sum(attribute="2.width") }}{{ " + EDDY_MAX_WORDS" if texts or sparse }})

typedef struct {
    size_t count;
    uint32_t keys[EDDY_FEATURES];
    float values[EDDY_FEATURES];
    /* Whether each feature had no slot when the step began. */
    unsigned char outside[EDDY_FEATURES];
} eddy_row;

static inline uint64_t eddy_mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

static inline uint64_t eddy_combine(uint64_t first, uint64_t second) {
    return eddy_mix(first * UINT64_C(0x9E3779B97F4A7C15) + second);
}

static inline uint32_t eddy_key(uint64_t hash) {
    return hash >> 32 ? (uint32_t)(hash >> 32) : 1;
}

/* The lower case of a Latin, Greek, Cyrillic or Armenian letter of two bytes. */
static inline unsigned eddy_lower(unsigned point) {
    static const uint16_t capitals[][2] = {
        {{ capitals | listed }}
    };
    for (size_t at = 0; at < sizeof capitals / sizeof *capitals; at++) {
        if (capitals[at][0] == point) return capitals[at][1];
    }
    return point;
}

static inline uint64_t eddy_absorb(uint64_t state, unsigned byte) {
    return (state ^ byte) * UINT64_C(0x100000001B3);
}

/* FNV-1a, then SplitMix64. `fold` is 1 to put ASCII letters in lower case, and 2 for others too. */
static inline uint64_t eddy_hash(const char *text, const char *end, int fold) {
    uint64_t state = UINT64_C({{ hash_start }});
    for (; text < end; text++) {
        unsigned byte = (unsigned char)*text;
        if (fold && byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
        if (fold > 1 && byte >= 0xC2 && byte < 0xE0 && text + 1 < end) {
            unsigned point = eddy_lower((byte & 0x1F) << 6 | ((unsigned char)*++text & 0x3Fu));
            state = eddy_absorb(state, 0xC0 | point >> 6);
            byte = 0x80 | (point & 0x3F);
        }
        state = eddy_absorb(state, byte);
    }
    state = eddy_mix(state);
    return state ? state : 1;
}
%% if categories

/* Whether the text is one of the words, in any letter case. A null pointer ends them. */
static inline int eddy_among(const char *text, const char *end, const char *const *words) {
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (length != (size_t)(end - text)) continue;
        if (eddy_hash(text, end, 1) == eddy_hash(*words, *words + length, 0)) return 1;
    }
    return 0;
}

/* How a column is read: whether letter case is folded, whether it holds yes and no, whether it holds
 * numbers, and which words mean that a value is missing. */
typedef struct { int fold, flag, numeric; const char *const *missing; } eddy_rule;

/* Spaces round a value don't count, and "7.0" is "7". Among numbers, "9.90" is "9.9". */
static inline uint64_t eddy_category(const char *text, eddy_rule rule) {
    static const char *const yes[] = { {{- yes_words | map("text") | join(", ") }}, NULL};
    static const char *const no[] = { {{- no_words | map("text") | join(", ") }}, NULL};
    if (!text) return 0;
    const char *end = text + strlen(text);
    text += strspn(text, " \t\r\n");
    while (end > text && strchr(" \t\r\n", end[-1])) end--;
    const char *digits = text + (*text == '-'), *point = digits + strspn(digits, "0123456789");
    if (point > digits && *point == '.' && point + 1 < end) {
        if (point + 1 + strspn(point + 1, "0") == end) {
            end = point;
        } else if (rule.numeric && point + 1 + strspn(point + 1, "0123456789") == end) {
            while (end[-1] == '0') end--;
        }
    }
    if (end <= text || eddy_among(text, end, rule.missing)) return 0;
    const char *truth = eddy_among(text, end, yes) ? "true" : eddy_among(text, end, no) ? "false" : NULL;
    if (rule.flag && truth) return eddy_hash(truth, truth + strlen(truth), 0);
    return eddy_hash(text, end, 2 * rule.fold);
}
%% endif
%% if scales

/* A fraction that came through 32 bits, as the decimal of at most 7 digits that it stood for. */
static inline double eddy_widen(double number) {
    if (!(fabs(number) < 1e7) || number == floor(number)) return number;
    if (fabs((double)(float)number - number) > {{ narrow_error }} * fabs(number)) return number;
    for (double power = 10; power <= 1e22; power *= 10) {
        double digits = rint(number * power);
        if (fabs(digits) >= 1e7) break;
        if ((float)(digits / power) == (float)number) return digits / power;
    }
    return number;
}

/* Fills two facets: the number's bin, and the number scaled. Of the column's `count` scales, that is
 * on the first that holds it, or else on the nearest. */
static inline void eddy_number(double number, int first, int count, uint64_t *levels, float *values) {
    static const double edges[] = {
        {{ edges | map("double") | listed }}
    };
    static const struct {
        double center, spread, low, high;
        uint64_t tag;
        long first_edge;
        int edges, discrete;
    } scales[] = {
%% for scale, tag, first in scales
        { {{- scale.center | double }}, {{ scale.spread | double }}, {{ scale.low | double }}, {{ scale.high | double }}, UINT64_C({{ tag }}), {{ first }}, {{ scale.edges | length }}, {{ scale.discrete | int -}} },
%% endfor
    };
    levels[0] = 0, levels[1] = 1, values[1] = 0;
    if (!isfinite(number)) return;
    int chosen = first;
    double nearest = INFINITY;
    for (int at = first; at < first + count; at++) {
        double beyond = fmax(fmax(scales[at].low - number, number - scales[at].high), 0);
        if (beyond / scales[at].spread < nearest) nearest = beyond / scales[at].spread, chosen = at;
    }
    double scaled = (number - scales[chosen].center) / scales[chosen].spread;
    values[1] = (float)fmin(fmax(scaled, -{{ clip }}), {{ clip }});
    levels[0] = levels[1] = 1 + scales[chosen].tag;
    if (scales[chosen].discrete && fabs(number) < {{ small }} && number == floor(number)) {
        levels[0] = scales[chosen].tag + (uint64_t)(number + {{ 2 * small }});
        return;
    }
    for (int edge = 0; edge < scales[chosen].edges; edge++) {
        levels[0] += number >= edges[scales[chosen].first_edge + edge];
    }
}
%% endif
%% if time

/* Fills three facets: the hour, the weekday and the date. */
static inline void eddy_calendar(const eddy_event *event, uint64_t *levels) {
    levels[0] = levels[1] = levels[2] = 0;
    if (event->month < 1 || event->month > 12) return;
    /* Years begin in March here, so that a leap day comes last. Day 0 is 1 January of the year 1. */
    long year = event->year - (event->month < 3), month = (event->month + 9) % 12;
    long days = 365 * year + year / 4 - year / 100 + year / 400;
    days += (153 * month + 2) / 5 + event->day - 307;
    levels[0] = (uint64_t)event->hour + 1;
    levels[1] = (uint64_t)(days % 7 + 1);
    levels[2] = (uint64_t)(days + 1);
}
%% endif

static inline int eddy_add(eddy_row *row, uint32_t key, float value) {
    if (row->count == EDDY_FEATURES) return -1;
    row->keys[row->count] = key;
    row->values[row->count++] = value;
    return 0;
}
%% if texts

/* The distinct words, each weighted by its rarity, as a vector of length 1. */
static inline int eddy_words(eddy_row *row, const char *const *words, uint64_t salt,
                             const uint8_t *rarity, size_t cells) {
    size_t start = row->count, at;
    double squares = 0;
    for (; words && *words; words++) {
        if (!**words) continue;
        uint64_t hash = eddy_hash(*words, *words + strlen(*words), 1);
        uint32_t key = eddy_key(eddy_combine(salt, hash));
        for (at = start; at < row->count && row->keys[at] != key; at++) {}
        if (at < row->count) continue;
        if (eddy_add(row, key, rarity[hash & (cells - 1)])) return -1;
        squares += row->values[at] * row->values[at];
    }
    for (at = start; at < row->count; at++) {
        row->values[at] = (float)(row->values[at] * (1 / sqrt(squares)));
    }
    return 0;
}
%% endif

static inline eddy_event eddy_blank(void) {
    static eddy_event nothing;
    eddy_event event = nothing;
%% for input in inputs if input.role == "number"
    event.{{ input.field }} = NAN;
%% endfor
    return event;
}

static inline int eddy_encode(const eddy_event *event, eddy_row *row) {
    row->count = 0;
%% if terms
    /* A term is one facet of a column, or a cross of two. */
    static const struct { uint64_t salt; int first, second; } terms[] = {
%% for salt, first, second in terms
        {UINT64_C({{ salt }}), {{ first }}, {{ second -}} },
%% endfor
    };
    uint64_t levels[{{ facets }}];
    float values[{{ facets }}];
    for (int facet = 0; facet < {{ facets }}; facet++) values[facet] = 1;
%% for field, facet, rule, missing in categories
    static const char *const missing_{{ facet }}[] = { {{- (missing | map("text") | list + ["NULL"]) | join(", ") -}} };
    eddy_rule rule_{{ facet }} = { {{- rule.fold_case | int }}, {{ rule.flag | int }}, {{ rule.numeric | int }}, missing_{{ facet }}};
    levels[{{ facet }}] = eddy_category(event->{{ field }}, rule_{{ facet }});
%% endfor
%% for field, facet, first, count, widen in numbers
    eddy_number({{ "eddy_widen" if widen }}(event->{{ field }}), {{ first }}, {{ count }}, levels + {{ facet }}, values + {{ facet }});
%% endfor
%% for facet in retired
    levels[{{ facet }}] = 0, values[{{ facet }}] = 0;
%% endfor
%% if time
    eddy_calendar(event, levels + {{ hour_facet }});
%% endif
    for (size_t term = 0; term < sizeof terms / sizeof *terms; term++) {
        uint64_t hash = eddy_combine(terms[term].salt, levels[terms[term].first]);
        float value = values[terms[term].first];
        if (terms[term].second >= 0) {
            hash = eddy_combine(hash, levels[terms[term].second]);
            value *= values[terms[term].second];
        }
        if (value != 0) eddy_add(row, eddy_key(hash), value);
    }
%% endif
%% for field, salt, rarity in texts
    static const uint8_t rarity_{{ loop.index }}[] = {
        {{ rarity | map("string") | listed }}
    };
    if (eddy_words(row, event->{{ field }}, UINT64_C({{ salt }}), rarity_{{ loop.index }}, {{ rarity | length }})) return -1;
%% endfor
%% for field, salt, scale in vectors
    static const double centers_{{ loop.index }}[] = {
        {{ scale.centers | map("double") | listed }}
    };
    static const double factors_{{ loop.index }}[] = {
        {{ scale.factors.tolist() | map("double") | listed }}
    };
    for (size_t at = 0; event->{{ field }} && at < {{ scale.width }}; at++) {
        double scaled = (event->{{ field }}[at] - centers_{{ loop.index }}[at]) * factors_{{ loop.index }}[at];
        float value = isfinite(scaled) ? (float)fmin(fmax(scaled, -{{ clip }}), {{ clip }}) : 0;
        if (value != 0 && eddy_add(row, eddy_key(eddy_combine(UINT64_C({{ salt }}), at)), value)) return -1;
    }
%% endfor
%% for field in sparse
    for (size_t at = 0; at < event->{{ field }}.count; at++) {
        uint32_t key = event->{{ field }}.indexes[at] + 1;
        float value = event->{{ field }}.values[at];
        value = isfinite(value) ? fminf(fmaxf(value, -{{ largest | float32 }}), {{ largest | float32 }}) : 0;
        if (eddy_add(row, key ? key : 1, value)) return -1;
    }
%% endfor
    return 0;
}
