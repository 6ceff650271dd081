/* The loops along an open axis. Whole steps repeat while they fit, and then ever shorter ones each take a
 * turn if they do. So the code of every step has constant sizes, and no position past the length is touched.
 */
#include "backend/print/loops.h"
#include "support/numbers.h"

/* A dot's instruction takes this many elements of the depth or fewer from separate rows. What is left of
 * those must be one step, since its place among the unpacked weights is that of a whole one. */
enum { MOST_INTERLEAVED = 4 };

Code *loops_length(const Loops *loops, const char *stem, const Length *length)
{
    Parameters *parameters = loops->parameters;
    const char *key = format(loops->job, "length %d", length->number);
    if (!table_get(&parameters->by_name, key))
        table_set(loops->job, &parameters->by_name, key,
                  new_parameter(loops->body, "tn_index", stem, length_code(parameters->printer, length)));
    return table_get(&parameters->by_name, key);
}

Code *loops_count(const Loops *loops, int axis)
{
    Axis own = loops->nest->axes[axis];
    return own.length ? loops_length(loops, format(loops->job, "%s_count", own.name), own.length)
                      : code_number(loops->job, own.size);
}

void start_ladder(Loops *loops, int axis)
{
    Job *job = loops->job;
    Axis own = loops->nest->axes[axis];
    Code *first = code_number(job, 0);
    Code *end = loops_count(loops, axis);
    if (axis == loops->nest->split_axis) {
        Code *part = loops->parameters->part;
        Code *steps =
            let(loops->body, "tn_index", "steps", CODE(job, "($0 + $1) / $2", end, own.step - 1, own.step));
        int parts = loops->kernel->parts;
        first = CODE(job, "tn_share($0, $1, $2) * $3", steps, part, parts, own.step);
        end = let(
            loops->body, "tn_index", "end",
            CODE(job, "tn_shorter(tn_share($0, $1 + 1, $2) * $3, $4)", steps, part, parts, own.step, end));
    }
    Code *bounds[] = {first, end};
    enter_piece(loops, axis);
    narrow_to_piece(loops, axis, 1, bounds);
    loops->ladders[axis] =
        (Ladder){.index = declare(loops->body, "tn_index", own.name, bounds[0]), .end = bounds[1]};
}

void end_ladder(Loops *loops, int axis)
{
    loops->ladders[axis] = (Ladder){0};
    leave_piece(loops, axis);
}

void open_rung(Loops *loops, int axis, int64_t step, bool repeats)
{
    Ladder *ladder = &loops->ladders[axis];
    ladder->step = step;
    ladder->repeats = repeats;
    loops->axes[axis] = (OpenAxis){.index = ladder->index, .step = step};
    loops->block++;
    if (repeats && loops->kernel->kind == KERNEL_DOT && axis > loops->lane_axis)
        LINE(loops->body, "TN_LOOP");
    OPEN(loops->body,
         !repeats    ? "if ($0 + $1 <= $2)"
         : step == 1 ? "for (; $0 < $2; $0++)"
                     : "for (; $0 + $1 <= $2; $0 += $1)",
         ladder->index, step, ladder->end);
}

int64_t next_rung(const Loops *loops, int axis, int64_t step)
{
    Axis own = loops->nest->axes[axis];
    int64_t unit = common_divisor(own.step, length_divisor(own.length));
    if (axis == loops->nest->run_axis && own.step <= MOST_INTERLEAVED)
        return min64(step - unit, own.length->high);
    int64_t most = min64(step - unit, own.length->high) / unit;
    return most > 0 ? unit << (bit_length((uint64_t)most) - 1) : 0;
}

void close_rung(Loops *loops, int axis)
{
    const Ladder *ladder = &loops->ladders[axis];
    if (!ladder->repeats && next_rung(loops, axis, ladder->step))
        LINE(loops->body, "$0 += $1;", ladder->index, ladder->step);
    close_block(loops->body);
    loops->axes[axis] = (OpenAxis){0};
    loops->block++;
}

int64_t climb_ladder(Loops *loops, int axis)
{
    Axis own = loops->nest->axes[axis];
    Ladder *ladder = &loops->ladders[axis];
    bool is_first = !ladder->index;
    if (is_first)
        start_ladder(loops, axis);
    else
        close_rung(loops, axis);
    bool repeats = is_first && own.step <= own.length->high;
    int64_t step = repeats ? own.step : next_rung(loops, axis, is_first ? own.step : ladder->step);
    if (step)
        open_rung(loops, axis, step, repeats);
    else
        end_ladder(loops, axis);
    return step;
}
