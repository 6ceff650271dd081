/* The attributes of each primitive. Those with their usual values are left out. */
#include "ir/print_parts.h"

#include "ir/view.h"
#include "support/text.h"

#include <inttypes.h>

static void print_integer(Text *text, const char *name, int64_t value, int64_t usual)
{
    if (value != usual)
        text_print(text, ", %s = %" PRId64, name, value);
}

static void print_flag(Text *text, const char *name, bool value)
{
    if (value)
        text_print(text, ", %s = true", name);
}

static void print_list(Text *text, const char *name, const int64_t *values, int count)
{
    text_print(text, ", %s = [", name);
    for (int i = 0; i < count; i++)
        text_print(text, "%s%" PRId64, i ? ", " : "", values[i]);
    text_print(text, "]");
}

static void print_unusual_list(Text *text, const char *name, const int64_t *values, int count, int64_t usual)
{
    bool is_usual = true;
    for (int i = 0; i < count; i++)
        is_usual = is_usual && values[i] == usual;
    if (!is_usual)
        print_list(text, name, values, count);
}

static void print_geometry(Text *text, const Geometry *geometry, bool with_size)
{
    struct {
        int64_t size[MAX_SPATIAL_RANK], stride[MAX_SPATIAL_RANK], dilation[MAX_SPATIAL_RANK];
        int64_t before[MAX_SPATIAL_RANK], after[MAX_SPATIAL_RANK];
    } lists = {0};
    for (int i = 0; i < geometry->rank; i++) {
        lists.size[i] = geometry->axes[i].size;
        lists.stride[i] = geometry->axes[i].stride;
        lists.dilation[i] = geometry->axes[i].dilation;
        lists.before[i] = geometry->axes[i].before;
        lists.after[i] = geometry->axes[i].after;
    }
    if (with_size)
        print_list(text, "size", lists.size, geometry->rank);
    print_unusual_list(text, "stride", lists.stride, geometry->rank, 1);
    print_unusual_list(text, "dilation", lists.dilation, geometry->rank, 1);
    print_unusual_list(text, "before", lists.before, geometry->rank, 0);
    print_unusual_list(text, "after", lists.after, geometry->rank, 0);
}

static void print_map(Text *text, const Node *node)
{
    bool gives_codes = node_is_map(node, FN_QUANTIZE) || node_is_map(node, FN_RESCALE);
    if (gives_codes || node_is_map(node, FN_ROUND))
        text_print(text, ", rounding = %s", rounding_names[node->map.rounding]);
    if (gives_codes) {
        print_integer(text, "low", node->map.low, element_min(node->type.element));
        print_integer(text, "high", node->map.high, element_max(node->type.element));
    }
}

static bool is_plain_reshape(const Node *node)
{
    return node_is_reshape(node) && !node->view.offset;
}

static void print_view(Text *text, const Node *node)
{
    int rank = node->type.shape.rank;
    int order[MAX_RANK] = {0};
    if (is_plain_reshape(node))
        return;
    if (node_is_transpose(node, order)) {
        int64_t axes[MAX_RANK];
        for (int i = 0; i < MAX_RANK; i++)
            axes[i] = order[i];
        print_list(text, "order", axes, rank);
        return;
    }
    print_integer(text, "offset", node->view.offset, 0);
    print_list(text, "strides", node->view.strides, rank);
}

static void print_reduce(Text *text, Reduce reduce)
{
    int64_t axes[MAX_RANK] = {0};
    int count = 0;
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (reduce.axes >> axis & 1)
            axes[count++] = axis;
    text_print(text, ", %s", reduction_names[reduce.reduction]);
    print_list(text, "axes", axes, count);
    print_flag(text, "running", reduce.running);
}

static void print_compression(Text *text, Compression compression)
{
    if (compression)
        text_print(text, ", compression = %s", compression_names[compression]);
}

static void print_dot(Text *text, const Dot *dot)
{
    print_geometry(text, &dot->geometry, false);
    print_integer(text, "groups", dot->groups, 1);
    print_integer(text, "batch_rank", dot->batch_rank, 0);
    print_integer(text, "input_zero", dot->input_zero, 0);
    print_compression(text, dot->compression);
}

static void print_loop(Text *text, const Node *node, const LengthWords *words)
{
    if (node->loop.length)
        text_print(text, ", trips = %s", length_in_words(text->job, node->loop.length, words));
    else
        print_integer(text, "trips", node->loop.trips, UNBOUNDED_TRIPS);
    print_integer(text, "carried", node->loop.carried_count, node->input_count);
    print_flag(text, "conditional", node->loop.conditional);
}

static void print_call(Text *text, const Call *call)
{
    text_print(text, ", symbol = %s", print_string(text->job, call->symbol));
    if (call->header)
        text_print(text, ", header = %s", print_string(text->job, call->header));
    text_print(text, ", results = [");
    for (int i = 0; i < call->result_count; i++)
        text_print(text, "%s%s", i ? ", " : "", type_text(text->job, call->results[i]));
    text_print(text, "]");
    if (call->updated_count)
        text_print(text, ", updated = %d", call->updated_count);
}

const char *print_primitive_name(const Node *node)
{
    int order[MAX_RANK];
    if (node->op == OP_VIEW)
        return is_plain_reshape(node) ? "reshape" : node_is_transpose(node, order) ? "transpose" : "view";
    return node->op == OP_MAP ? function_info[node->map.function].name : op_names[node->op];
}

const char *print_shaped_type(Job *job, Type type, const char *const *dim_names, const LengthWords *words)
{
    Text dims = {.job = job};
    for (int axis = 0; axis < type.shape.rank; axis++) {
        const Length *open = shape_open(&type.shape, axis);
        text_print(&dims, "%s%s", axis ? ", " : "",
                   dim_names && dim_names[axis] ? print_string(job, dim_names[axis])
                   : open                       ? length_in_words(job, open, words)
                                                : format(job, "%" PRId64, type.shape.dims[axis]));
    }
    return format(job, "%s[%s]", element_name(job, type.element), text_string(&dims));
}

const char *print_attributes(Job *job, const Node *node, const LengthWords *words)
{
    Text text = {.job = job};
    switch (node->op) {
    case OP_MAP: print_map(&text, node); break;
    case OP_VIEW: print_view(&text, node); break;
    case OP_PAD:
        print_unusual_list(&text, "before", node->pad.before, node->type.shape.rank, 0);
        print_unusual_list(&text, "after", node->pad.after, node->type.shape.rank, 0);
        break;
    case OP_CONCAT: text_print(&text, ", axis = %d", node->concat_axis); break;
    case OP_GATHER:
        text_print(&text, ", axis = %d", node->gather.axis);
        print_integer(&text, "batch_rank", node->gather.batch_rank, 0);
        print_compression(&text, node->gather.compression);
        break;
    case OP_SCATTER: text_print(&text, ", %s", reduction_names[node->scatter]); break;
    case OP_TREES: text_print(&text, ", %s", reduction_names[node->trees]); break;
    case OP_REDUCE: print_reduce(&text, node->reduce); break;
    case OP_WINDOW:
        text_print(&text, ", %s", reduction_names[node->window.reduction]);
        print_geometry(&text, &node->window.geometry, true);
        break;
    case OP_DOT: print_dot(&text, &node->dot); break;
    case OP_SORT:
        print_integer(&text, "count", node->sort.count, shape_channels(node->inputs[0]->type.shape));
        print_flag(&text, "descending", node->sort.descending);
        break;
    case OP_DECODE: text_print(&text, ", format = %s", node->format->name); break;
    case OP_LOOP: print_loop(&text, node, words); break;
    case OP_SIZE: text_print(&text, ", %s", length_in_words(job, node->length, words)); break;
    case OP_FIND_SIZE:
        print_integer(&text, "low", node->found_size->low, 0);
        text_print(&text, ", high = %" PRId64, node->found_size->high);
        break;
    case OP_CALL: print_call(&text, &node->call); break;
    default: break;
    }
    return text_string(&text);
}
