/* Open sizes inside a run function: each is a variable there. */
#include "backend/print/team.h"

static const char *size_name(Printer *printer, const Size *size)
{
    Job *job = printer->job;
    const char *name = table_get_bytes(&printer->size_variables, (const void *)&size, sizeof(Size *));
    if (name)
        return name;
    const Size **key = NEW(job, const Size *);
    *key = size;
    name = unique_name(job, &printer->size_names,
                       format(job, "size_%s", size->is_found ? "found" : identifier_text(job, size->name)));
    table_set_bytes(job, &printer->size_variables, (const void *)key, sizeof(Size *), (void *)name);
    return name;
}

static const char *size_variable(const Size *size, void *printer)
{
    return run_variable(printer, size_name(printer, size));
}

Code *length_code(Printer *printer, const Length *length)
{
    LengthWords words = {size_variable, printer, .min = "tn_shorter", .max = "tn_longer"};
    return code_text(printer->job, length_in_words(printer->job, length, &words));
}

static void declare_size(Printer *printer, CFunction *body, const Size *size, Code *value)
{
    LINE(body, "$0 = $1;", declare_run_variable(printer, "const tn_index", size_name(printer, size)), value);
}

static Code *kept_size(Job *job, int64_t offset)
{
    return CODE(job, "*AT(int32_t, $0)", offset);
}

static void fail_if(CFunction *body, Code *condition)
{
    OPEN(body, "if ($0)", condition);
    LINE(body, "return false;");
    close_block(body);
}

static void take_size(Printer *printer, CFunction *body, const Size *size, Code *value)
{
    declare_size(printer, body, size, value);
    fail_if(body,
            CODE(printer->job, "$0 < $1 || $0 > $2", size_variable(size, printer), size->low, size->high));
}

void check_sizes(Printer *printer, CFunction *body)
{
    Job *job = printer->job;
    const SizeMembers *all = &printer->entry->interface;
    printer->size_variables = printer->size_names = (Table){0};
    for (int i = 0; i < all->members.count; i++)
        if (!all->members.items[i].is_written)
            take_size(printer, body, length_as_size(all->members.items[i].length),
                      CODE(job, "sizes->$0", all->members.items[i].identifier));
    for (int i = 0; i < all->sizes.kept.count; i++)
        take_size(printer, body, all->sizes.kept.items[i].size,
                  kept_size(printer->job, printer->entry->kept_offsets[i]));
    for (int i = 0; i < all->sizes.requirements.count; i++) {
        Requirement requirement = all->sizes.requirements.items[i];
        fail_if(body, CODE(job, requirement.is_equality ? "$0 != $1" : "$0 > $1",
                           length_code(printer, requirement.left), length_code(printer, requirement.right)));
    }
}

void write_size_step(Printer *printer, CFunction *body, const Step *step)
{
    Job *job = printer->job;
    const Node *node = step->anchor;
    const Length *length = node->op == OP_SIZE ? node->length : length_of_size(job, node->found_size);
    if (node->op == OP_FIND_SIZE)
        declare_size(printer, body, node->found_size,
                     CODE(job, "tn_size_within(*($0), $1, $2)", place_address(printer, step->inputs.items[0]),
                          length->low, length->high));
    LINE(body, "*($0) = $1;", place_address(printer, step->output), length_code(printer, length));
    LINE(body, "TN_BARRIER();");
}

void leave_sizes(Printer *printer, CFunction *body)
{
    const SizeMembers *all = &printer->entry->interface;
    for (int i = 0; i < all->members.count; i++)
        if (all->members.items[i].is_written)
            LINE(body, "sizes->$0 = (int32_t)($1);", all->members.items[i].identifier,
                 length_code(printer, all->members.items[i].length));
    for (int i = 0; i < all->sizes.kept.count; i++)
        LINE(body, "$0 = (int32_t)($1);", kept_size(printer->job, printer->entry->kept_offsets[i]),
             length_code(printer, all->sizes.kept.items[i].next));
    const Module *module = printer->module;
    for (int i = 0; i < module->handovers.count; i++) {
        Handover handover = module->handovers.items[i];
        if (module->entries.items[handover.entry] == printer->entry)
            LINE(body, "$0 = (int32_t)$1;",
                 kept_size(printer->job, module->kept_sizes_offset + 4 * (int64_t)handover.number),
                 size_variable(handover.size, printer));
    }
}

void reset_sizes(const Printer *printer, CFunction *body)
{
    SizeList kept = printer->module->kept_sizes;
    for (int i = 0; i < kept.count; i++)
        LINE(body, "$0 = $1; /* $2 */",
             kept_size(printer->job, printer->module->kept_sizes_offset + 4 * (int64_t)i), kept.items[i]->low,
             comment_text(printer->job, kept.items[i]->name));
}
