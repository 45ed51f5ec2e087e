// Images and output are channels-last. A work-item takes RUN channels of one cell of one region.
#include <clgraft/portable.h>

// More samples than this along a side mean that the region is no number, or lies far outside any image.
#define MOST_SAMPLES 65536.0f

typedef struct {
    long low, high;
    float share;
    bool is_inside;
} unit_sample;

CLGRAFT_FUNCTION unit_sample unit_locate(float place, long size) {
    unit_sample found;
    found.is_inside = place >= -1 && place <= (float)size;
    const float held = !found.is_inside || place < 0 ? 0.0f : place;
    found.low = (long)held < size - 1 ? (long)held : size - 1;
    found.high = found.low < size - 1 ? found.low + 1 : found.low;
    found.share = found.low < size - 1 ? held - (float)found.low : 0.0f;
    return found;
}

CLGRAFT_FUNCTION float unit_join(float a, float b) { return !GREATEST ? a + b : a > b || a != a ? a : b; }

CLGRAFT_KERNEL void unit_region_align(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT images,
                                      CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT regions,
                                      CLGRAFT_GLOBAL const OWNERS_TYPE* CLGRAFT_RESTRICT owners, CLGRAFT_OUTPUT, long height,
                                      long width, long channels, long rows, long columns, long samples, long jobs,
                                      float scale) {
    const long job = (long)CLGRAFT_GLOBAL_ID, runs = (channels + RUN - 1) / RUN;
    if (job >= jobs) return;
    const long cell = job / runs, region = cell / columns / rows, first = job % runs * RUN;
    const int count = channels - first < RUN ? (int)(channels - first) : RUN;
    // Along x, and then along y.
    float start[2], side[2], steps[2];
    for (int i = 0; i < 2; ++i) {
        const float low = X_LOAD(regions[region * 4 + i]) * scale - HALF_PIXEL * 0.5f;
        const float whole = X_LOAD(regions[region * 4 + i + 2]) * scale - HALF_PIXEL * 0.5f - low;
        side[i] = (HALF_PIXEL || whole > 1 ? whole : 1.0f) / (float)(i == 0 ? columns : rows);
        start[i] = low + (float)(i == 0 ? cell % columns : cell / columns % rows) * side[i];
        steps[i] = samples > 0 ? (float)samples : side[i] < 0 ? 0.0f : ceil(side[i]);
    }
    const bool is_sound = steps[0] <= MOST_SAMPLES && steps[1] <= MOST_SAMPLES;
    const float taken = steps[0] * steps[1];
    float results[RUN];
    for (int c = 0; c < count; ++c) results[c] = !is_sound ? NAN : GREATEST && taken > 0 ? -INFINITY : 0.0f;
    images += owners[region] * height * width * channels + first;
    for (float down = 0.5f; is_sound && down < steps[1]; ++down) {
        const unit_sample y = unit_locate(start[1] + down * side[1] / steps[1], height);
        for (float across = 0.5f; across < steps[0]; ++across) {
            const unit_sample x = unit_locate(start[0] + across * side[0] / steps[0], width);
#define CORNER(row, column, weight) ((weight) * X_LOAD(images[(row * width + column) * channels + c]))
            CLGRAFT_VECTOR_LOOP
            for (int c = 0; c < count; ++c) {
                const float top = unit_join(CORNER(y.low, x.low, (1 - y.share) * (1 - x.share)),
                                            CORNER(y.low, x.high, (1 - y.share) * x.share));
                const float all = unit_join(unit_join(top, CORNER(y.high, x.low, y.share * (1 - x.share))),
                                            CORNER(y.high, x.high, y.share * x.share));
                results[c] = unit_join(results[c], x.is_inside && y.is_inside ? all : 0.0f);
            }
        }
    }
    for (int c = 0; !GREATEST && taken > 1 && c < count; ++c) results[c] /= taken;
    CLGRAFT_STORE_N(cell * channels + first, results, count);
}
