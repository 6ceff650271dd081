/* Cost and memory, drawn over one axis of layers. */
#include "report/html/sections.h"
#include "support/numbers.h"

enum { MOST_TICKS = 20, HEAVIEST_SHOWN = 8, COLOURS = 6, CHART_HEIGHT = 1000 };

/* Inside, x counts layers and y goes down from `top` at 0 to zero at CHART_HEIGHT. */
static void open_chart(Text *page, const char *style, const char *label, int layer_count, int64_t top)
{
    text_line(page, "<div class=\"chart %s\"><div class=\"scale\"><span>%s</span><span>0</span></div>", style,
              count_text(page->job, top));
    text_line(page, "<svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">",
              label, layer_count, CHART_HEIGHT);
}

static void close_chart(Text *page, int layer_count)
{
    int step = 1;
    for (int turn = 0; layer_count > step * MOST_TICKS; turn++)
        step = turn % 3 == 1 ? step / 2 * 5 : step * 2; /* 1, 2, 5, 10, ... */
    text_print(page, "</svg><div class=\"unit\">layer</div><div class=\"ticks\">");
    for (int i = 0; i < layer_count; i += step)
        text_print(page, "<span style=\"left:%.2f%%\">%d</span>", 100 * (i + 0.5) / layer_count, i);
    text_line(page, "</div></div>");
}

typedef struct Block {
    int first_layer, last_layer;
    int64_t bottom, size;
    int colour;
    const char *note; /* shows under the pointer */
} Block;

static void draw_block(Text *page, Block block, int64_t top)
{
    double unit = CHART_HEIGHT / (double)top;
    text_line(page,
              "<a href=\"#layer-%d\"><rect class=\"c%d\" x=\"%.2f\" width=\"%.2f\" y=\"%.2f\" "
              "height=\"%.2f\"><title>%s</title></rect></a>",
              block.first_layer, block.colour, block.first_layer + 0.04,
              block.last_layer - block.first_layer + 0.92, unit * (double)(top - block.bottom - block.size),
              unit * (double)block.size, markup_text(page->job, block.note));
}

static int64_t macs_of(const EmittedLayer *layer)
{
    return layer->macs;
}

static int64_t weight_bytes_of(const EmittedLayer *layer)
{
    return layer->weight_bytes;
}

static void draw_columns(Text *page, const Emitted *code, const char *unit, int colour,
                         int64_t (*measure)(const EmittedLayer *))
{
    int64_t top = 0;
    for (int i = 0; i < code->layers.count; i++)
        top = max64(top, measure(&code->layers.items[i]));
    text_line(page, "<h3>%s%s</h3>", unit, top ? "" : ": none");
    if (!top)
        return;
    open_chart(page, "low", unit, code->layers.count, top);
    for (int i = 0; i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        const char *note =
            format(page->job, "%d %s: %s", i, layer->layer->name, count_text(page->job, measure(layer)));
        if (measure(layer))
            draw_block(page, (Block){i, i, 0, measure(layer), colour, note}, top);
    }
    close_chart(page, code->layers.count);
}

static void list_heaviest(Text *page, const Emitted *code)
{
    bool *listed = NEW_ARRAY(page->job, bool, code->layers.count);
    text_line(page, "<h3>The heaviest layers</h3>");
    open_table(page, "list", (const char *[]){">#", "layer", "op", ">multiply-adds", ">share", NULL});
    for (int row = 0; row < HEAVIEST_SHOWN; row++) {
        int heaviest = 0;
        int64_t most = 0;
        for (int i = 0; i < code->layers.count; i++) {
            if (!listed[i] && code->layers.items[i].macs > most) {
                heaviest = i;
                most = code->layers.items[i].macs;
            }
        }
        if (!most)
            break;
        listed[heaviest] = true;
        open_layer_row(page, code, heaviest);
        write_bar_cell(page, most, code->macs);
        text_line(page, "<td class=\"number\">%.1f%%</td></tr>", 100 * (double)most / (double)code->macs);
    }
    close_table(page);
}

void write_cost_section(Text *page, const Emitted *code)
{
    text_line(page, "<h2 id=\"cost\">Cost by layer</h2>");
    draw_columns(page, code, "Multiply-adds", 0, macs_of);
    draw_columns(page, code, "Bytes of weights", 1, weight_bytes_of);
    if (code->macs)
        list_heaviest(page, code);
}

void write_memory_section(Text *page, const Emitted *code)
{
    Job *job = page->job;
    int count = code->layers.count;
    text_line(page, "<h2 id=\"memory\">Memory over time</h2>");
    if (!code->buffers.count || !count || !code->context_bytes) {
        text_line(page, "<p>The model needs no working memory.</p>");
        return;
    }
    const EmittedLayer *layers = code->layers.items;
    int peak = 0;
    for (int i = 0; i < count; i++)
        peak = layers[i].live_bytes > layers[peak].live_bytes ? i : peak;
    text_line(
        page,
        "<p>Each block is a buffer: its bytes in the context, over the layers that need it. The most is in "
        "use during <a href=\"#layer-%d\">layer %d</a>: %s bytes.</p>",
        peak, peak, count_text(job, layers[peak].live_bytes));
    open_chart(page, "high", "Buffers", count, code->context_bytes);
    for (int i = 0; i < code->buffers.count; i++) {
        const EmittedBuffer *buffer = &code->buffers.items[i];
        const char *note = format(job, "%s: %s bytes at %s", buffer->name, count_text(job, buffer->size),
                                  count_text(job, buffer->offset));
        draw_block(page,
                   (Block){(int)clamp64(buffer->first_layer, 0, count - 1),
                           (int)clamp64(buffer->last_layer, 0, count - 1), buffer->offset, buffer->size,
                           i % COLOURS, note},
                   code->context_bytes);
    }
    close_chart(page, count);
}
