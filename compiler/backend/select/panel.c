/* Whether a dot's input is first copied into a panel, and how. */
#include "backend/select/dot.h"
#include "support/numbers.h"

/* Short runs are gathered if that saves more multiplies than the copies take. */
void choose_input_form(DotChoice *d)
{
    DepthAxis run = d->depth[d->run_axis];
    int64_t k = d->instruction->k;
    int64_t direct = d->taps * divide_up(run.size, k);
    int64_t gathered = divide_up(d->taps * run.size, k);
    /* A call for each run costs a channel about as much as three of its inputs cost to copy. */
    direct += d->instruction->multiply_run ? 3 * (d->taps - 1) : 0;
    if (d->instruction->input_form == INPUT_GATHERED && run.input_stride == 1 &&
        (run.size % k == 0 || may_overread(d->s)) && (direct - gathered) * d->true_outputs <= direct + 2)
        d->instruction->input_form = INPUT_IN_PLACE;
}

/* A panel is filled a run at a time. A whole vector is the cheapest thing to gather, and what it writes past
 * a run, the next run overwrites. Runs that are widened go four bytes at a time. */
void add_panel(DotChoice *d)
{
    enum { LONGEST_UNROLLED = 16 }; /* of taps and runs whose loop would cost as much as their copies */
    Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    int run_axis = tiling->first_depth_axis - 1;
    Axis *run = &nest->axes[run_axis];
    bool is_contiguous = tiling->input->strides[run_axis] == 1;
    bool saves_flash = d->s->favor == FAVOR_FLASH;
    bool widens = d->instruction->input_form == INPUT_WIDENED;
    int64_t pixels = tiling->columns;
    int64_t stride = widens ? 2 * pixels : 1;
    int64_t size = nest->axes[nest->run_axis].size;
    if (widens) {
        run->step = is_contiguous ? 4 : 2;
        int64_t pieces = run->size / run->step;
        run->unroll = saves_flash ? 1 : pixels == 1 ? 8 : pieces % 4 ? 2 : 4;
        run->unroll *= pieces / run->unroll > 1 || saves_flash;
    } else if (is_contiguous) {
        tiling->input->reach =
            may_overread(d->s) && run->size != 4 ? round_up(run->size, d->instruction->k) - run->size : 0;
        size = round_up(max64(size, d->taps * run->size + tiling->input->reach), 4);
        *run = (Axis){.size = run->size, .step = run->size, .name = run->name};
    }
    if (d->run_axis && !saves_flash && run->size <= LONGEST_UNROLLED && run[-1].size <= LONGEST_UNROLLED)
        run[-1].unroll = 0;

    Element element = widens || d->instruction->input != I16 ? I8 : I16;
    tiling->panel = add_scratch(d->s, "panel", element, widens ? size * stride : size * pixels);
    tiling->source = nest_access(nest, "panel", tiling->panel->place, false);
    clear_strides(tiling->source);
    for (int64_t axis = run_axis, distance = stride; axis > tiling->channel_axis; axis--) {
        tiling->panel->strides[axis] = distance;
        distance *= axis == run_axis ? padded_run(d) : nest->axes[axis].size;
    }
    tiling->source->strides[nest->run_axis] = stride;
    tiling->panel->pixel_stride = tiling->source->pixel_stride = widens ? 4 : size;
    tiling->source->reach = widens ? stride - 1 : (pixels - 1) * size;
    tiling->panel->reach = tiling->source->reach + tiling->input->reach;
}
