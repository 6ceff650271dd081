#include "backend/select/layout.h"

#include "support/numbers.h"

int64_t layout_run(const LayoutForm *form)
{
    return form->in_halves ? min64(form->k / 2, 2) : form->k;
}

int64_t layout_weight_size(const Layout *layout)
{
    const LayoutForm *form = &layout->form;
    int64_t elements = form->slots / form->per_element;
    /* The words that follow a block's weights in a stream must be aligned. */
    return form->is_stream ? round_up(elements * element_size((Element)form->element), max64(4 / form->n, 1))
                           : elements;
}

int64_t layout_channel_size(const Layout *layout)
{
    return layout->form.head_bytes + layout_weight_size(layout) + layout->form.tail_bytes;
}

SpanList layout_spans(Job *job, const Layout *layout)
{
    SpanList spans = {0};
    for (int64_t slot = 0; slot < layout->form.slots; slot++) {
        bool is_padding = layout->depth_offsets[slot] == NO_WEIGHT;
        if (!slot || (!is_padding && spans.items[spans.count - 1].zeros))
            PUSH(job, spans, (Span){0});
        Span *span = &spans.items[spans.count - 1];
        ++*(is_padding ? &span->zeros : &span->weights);
    }
    return spans.count > 1 ? spans : (SpanList){0};
}

CompressedParts layout_parts(Job *job, const Layout *layout)
{
    return compressed_parts(layout->codebook, layout->form.matrices, layout_spans(job, layout).count);
}

Place packed_place(Job *job, const Tensor *values, const Layout *layout)
{
    const LayoutForm *form = &layout->form;
    int64_t count = layout->codebook ? layout_parts(job, layout).end
                                     : form->matrices * form->channels * layout_channel_size(layout);
    Buffer *buffer = constant_place(job, values).buffer;
    buffer->layout = layout;
    buffer->element = layout->codebook ? U8 : form->is_stream ? I8 : (Element)form->element;
    buffer->size = count * element_size(buffer->element);
    return dense_place(buffer, SHAPE(count));
}

static void add_to_key(Text *key, const void *items, int64_t size)
{
    if (items)
        text_append(key, items, (size_t)size);
}

void append_layout(Text *key, const Layout *layout)
{
    if (layout) {
        const LayoutForm *form = &layout->form;
        int64_t channels = form->matrices * form->channels;
        add_to_key(key, form, sizeof *form);
        add_to_key(key, layout->channel_offsets, channels * (int64_t)sizeof(int64_t));
        add_to_key(key, layout->depth_offsets, form->phases * form->slots * (int64_t)sizeof(int64_t));
        add_to_key(key, layout->raises, channels);
        add_to_key(key, layout->heads, channels * form->head_bytes);
        add_to_key(key, layout->tails, channels * form->tail_bytes);
    }
}
