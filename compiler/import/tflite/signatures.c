#include "import/tflite/signatures.h"

#include "support/spelling.h"

#include <string.h>

enum { SIGNATURE_PORT_NAME, SIGNATURE_PORT_TENSOR };

FlatTable choose_signature(FlatTable model, const char *entry)
{
    Job *job = model.file->job;
    FlatVector signatures = flat_vector(model, MODEL_SIGNATURES, 4);
    if (!signatures.count)
        return (FlatTable){.file = model.file};
    StringList keys = {0};
    for (int i = 0; i < signatures.count; i++) {
        FlatTable signature = flat_table_at(signatures, i, "signature");
        const char *key = flat_string(signature, SIGNATURE_KEY);
        if (!strcmp(key, entry ? entry : "serving_default") || (!entry && signatures.count == 1))
            return signature;
        PUSH(job, keys, key);
    }
    if (entry)
        refuse(job, "--entry %s: the file has no such function; use %s", entry, alternatives_text(job, keys));
    refuse(job, "the file has %d functions, and none is called serving_default; choose with --entry %s",
           keys.count, alternatives_text(job, keys));
}

/* By tensor. One that is listed several times may have a name for each. */
static StringList *names_in_signature(const Scope *scope, FlatVector listed)
{
    Job *job = scope->reader->job;
    StringList *names = NEW_ARRAY(job, StringList, scope->tensors.count);
    for (int i = listed.count - 1; i >= 0; i--) {
        FlatTable port = flat_table_at(listed, i, "port");
        const char *name = flat_string(port, SIGNATURE_PORT_NAME);
        int tensor = flat_int(port, SIGNATURE_PORT_TENSOR);
        /* Tools that edit a subgraph often leave its signature as it was. */
        if (*name && tensor >= 0 && tensor < scope->tensors.count)
            PUSH(job, names[tensor], name);
    }
    return names;
}

PortNames *name_ports(const Scope *scope, FlatTable signature, int side)
{
    Job *job = scope->reader->job;
    bool are_inputs = side == SIGNATURE_INPUTS;
    FlatVector tensors = are_inputs ? scope->inputs : scope->outputs;
    PortNames *ports = NEW_ARRAY(job, PortNames, tensors.count);
    Table taken = {0};
    for (int i = 0; i < tensors.count; i++) {
        const char *name = flat_string(scope_tensor(scope, flat_integer_at(tensors, i)), TENSOR_NAME);
        ports[i].name = *name ? name : format(job, "%s_%d", are_inputs ? "input" : "output", i);
        table_set(job, &taken, ports[i].name, &ports[i]);
    }
    StringList *unused = names_in_signature(scope, flat_vector(signature, side, 4));
    for (int i = 0; i < tensors.count; i++) {
        StringList *names = &unused[flat_integer_at(tensors, i)];
        const char *name = names->count ? names->items[--names->count] : NULL;
        /* No word may mean two ports. */
        if (!name || table_get(&taken, name))
            continue;
        table_set(job, &taken, name, &ports[i]);
        ports[i] = (PortNames){name, ports[i].name};
    }
    return ports;
}
