/* The call that unpacks a portion of compressed weights. */
#include "backend/print/kernels.h"

static void add_member(Job *job, CodeList *members, const char *name, int64_t value)
{
    if (value)
        PUSH(job, *members, CODE(job, ".$0 = $1", name, value));
}

/* The first position along the axis that this call takes, and the end. */
static Code *piece_bounds(const Loops *loops, int axis)
{
    Code *bounds[] = {code_number(loops->job, 0), code_number(loops->job, loops->nest->axes[axis].size)};
    narrow_to_piece(loops, axis, 1, bounds);
    return CODE(loops->job, "$0, $1", bounds[0], bounds[1]);
}

void print_portion(Loops *loops, Code *number)
{
    static const char *const schemes[COMPRESSION_COUNT] = {
        [BY_TABLES] = "TN_BY_TABLES", [BY_PRUNING] = "TN_BY_PRUNING", [BY_HUFFMAN] = "TN_BY_HUFFMAN"};
    Job *job = loops->job;
    const Unpacking *unpacking = &loops->kernel->unpacking;
    const Layout *layout = unpacking->codes->place.buffer->layout;
    const LayoutForm *form = &layout->form;
    const Codebook *codebook = layout->codebook;
    CompressedParts parts = layout_parts(job, layout);
    int size = element_size((Element)form->element);
    CodeList members = {0};
    PUSH(job, members, CODE(job, ".scheme = $0", schemes[codebook->scheme]));
    add_member(job, &members, "bits", codebook->shortest);
    add_member(job, &members, "value_size", codebook->value_size);
    add_member(job, &members, "is_signed", codebook->is_signed);
    add_member(job, &members, "size", size);
    add_member(job, &members, "is_float", form->element == F32);
    add_member(job, &members, "filler", codebook->filler);
    add_member(job, &members, "channels", codebook->channels / form->matrices);
    add_member(job, &members, "depth", codebook->depth);
    add_member(job, &members, "table_channels", codebook->table_channels);
    add_member(job, &members, "table_size",
               codebook->table_channels < codebook->channels ? codebook->table_length * codebook->value_size
                                                             : 0);
    add_member(job, &members, "spans", parts.spans);
    add_member(job, &members, "limits", parts.limits);
    add_member(job, &members, "values", parts.values);
    add_member(job, &members, "codes", parts.codes);
    add_member(job, &members, "padded_channels", form->channels);
    add_member(job, &members, "slots", form->slots);
    add_member(job, &members, "block", form->block);
    add_member(job, &members, "block_size",
               form->block * layout_channel_size(layout) / (form->is_stream ? size : 1));
    add_member(job, &members, "run", layout_run(form));
    include_runtime(loops->parameters->printer, "tenon_unpack.h");
    Code *packing = let(loops->body, "tn_packing", "packing", CODE(job, "{$0}", code_list(job, members)));
    Code *operands =
        CODE(job, "&$0, $1, $2, $3", packing, loops_address(loops, unpacking->portion, &no_shift),
             loops_address(loops, unpacking->codes, &no_shift), number);
    if (unpacking->next_bit)
        LINE(loops->body, "tn_unpack_part($0, $1, $2, $3);", operands,
             piece_bounds(loops, loops->nest->rank - 2), piece_bounds(loops, loops->nest->rank - 1),
             loops_address(loops, unpacking->next_bit, &no_shift));
    else
        LINE(loops->body, "tn_unpack($0);", operands);
}
