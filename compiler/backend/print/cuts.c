/* A kernel's side of its cuts: the piece that one call takes, and the sums that wait for the next. */
#include "backend/print/loops.h"

const Cut *loops_cut(const Loops *loops, int axis)
{
    const Phase *phase = loops->parameters->phase;
    for (int i = 0; phase && phase->nest == loops->nest && i < phase->cuts.count; i++)
        if (phase->cuts.items[i].axis == axis)
            return &phase->cuts.items[i];
    return NULL;
}

bool loops_stop_inside(const Loops *loops)
{
    for (int axis = 0; axis < loops->nest->rank; axis++)
        if (loops_cut(loops, axis) && loops_cut(loops, axis)->is_inside)
            return true;
    return false;
}

bool loops_prepare(const Loops *loops)
{
    return !loops->parameters->phase || loops->parameters->phase->kind != PHASE_COMPUTING;
}

bool loops_compute(const Loops *loops)
{
    return !loops->parameters->phase || loops->parameters->phase->kind != PHASE_PREPARING;
}

Code *piece_start(const Loops *loops, int axis)
{
    Parameters *parameters = loops->parameters;
    const Cut *cut = loops_cut(loops, axis);
    if (!cut)
        return code_number(loops->job, 0);
    int index = (int)(cut - parameters->phase->cuts.items);
    const char *key = format(loops->job, "cut %d", index);
    if (!table_get(&parameters->by_name, key))
        table_set(loops->job, &parameters->by_name, key,
                  new_parameter(loops->body, "tn_index",
                                format(loops->job, "first_%s", loops->nest->axes[axis].name),
                                cut_counter(parameters->printer, index)));
    return table_get(&parameters->by_name, key);
}

Code *is_last_piece(const Loops *loops, int axis)
{
    const Cut *cut = loops_cut(loops, axis);
    return CODE(loops->job, "$0 + $1 >= $2", piece_start(loops, axis), loops_size(loops, "piece", cut->piece),
                length_is_constant(cut->span) ? loops_size(loops, "span", cut->span->constant)
                                              : loops_length(loops, "span", cut->span));
}

void narrow_to_piece(const Loops *loops, int axis, int64_t unit, Code *bounds[2])
{
    Job *job = loops->job;
    const Cut *cut = loops_cut(loops, axis);
    if (!cut)
        return;
    Code *start = piece_start(loops, axis);
    start = unit > 1 ? CODE(job, "$0 / $1", start, unit) : start;
    if (axis == loops->nest->split_axis)
        start = let(loops->body, "tn_index", "first", CODE(job, "$0 + $1", bounds[0], start));
    bounds[0] = start;
    bounds[1] = let(loops->body, "tn_index", "end",
                    CODE(job, "tn_shorter($0 + $1, $2)", start, loops_size(loops, "piece", cut->piece / unit),
                         bounds[1]));
}

void loops_keep(Loops *loops, Code *value, const char *type)
{
    PUSH(loops->job, loops->kept, (Kept){value, type});
}

Code *declare_sum(Loops *loops, const char *type, const char *stem, Code *value)
{
    Code *sum = declare(loops->body, type, stem, value);
    loops_keep(loops, sum, type);
    return sum;
}

static void copy_kept(Loops *loops, const char *pattern)
{
    const Pieces *pieces = &loops->kernel->pieces;
    ASSERT(!loops->kept.count || loops->kept.count * pieces->kept_size <= pieces->kept->reach + 1);
    for (int i = 0; i < loops->kept.count; i++)
        LINE(loops->body, pattern, loops->kept.items[i].value,
             CODE(loops->job, "TN_KEPT($0, $1, $2, $3)", loops->kept.items[i].type,
                  loops_address(loops, pieces->kept, &no_shift), i, pieces->kept_size));
}

/* What came before in this call is overwritten, since an earlier call has been through it. */
void enter_piece(Loops *loops, int axis)
{
    const Cut *cut = loops_cut(loops, axis);
    if (!cut || !cut->is_inside || !loops->kept.count)
        return;
    OPEN(loops->body, "if ($0 > 0)", piece_start(loops, axis));
    copy_kept(loops, "$0 = $1;");
    close_block(loops->body);
}

void leave_piece(Loops *loops, int axis)
{
    const Cut *cut = loops_cut(loops, axis);
    if (!cut || !cut->is_inside)
        return;
    OPEN(loops->body, "if (!($0))", is_last_piece(loops, axis));
    copy_kept(loops, "$1 = $0;");
    LINE(loops->body, "TN_BARRIER();");
    LINE(loops->body, "return;");
    close_block(loops->body);
}
