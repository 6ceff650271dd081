#include "import/language/tied_weights.h"

#include "import/tensors/stored.h"
#include "ir/print.h"
#include "support/digest.h"
#include "support/marks.h"
#include "support/table.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { DIGEST_DIGITS = 12 };

const char *tied_name(Job *job, const char *name, const Tensor *tensor)
{
    const char *type = type_text(job, (Type){.element = tensor->type.element, .shape = tensor->type.shape});
    uint64_t digest = digest_bytes(EMPTY_DIGEST, type, strlen(type));
    digest = digest_bytes(digest, tensor->data, (size_t)type_bytes(tensor->type));
    digest = (digest ^ digest >> 4 * DIGEST_DIGITS) & ((UINT64_C(1) << 4 * DIGEST_DIGITS) - 1);
    return format(job, "%s@%0*" PRIx64, name, DIGEST_DIGITS, digest);
}

bool is_tied_name(const char *name)
{
    const char *at = strrchr(name, '@');
    return at && strlen(at + 1) == DIGEST_DIGITS && strspn(at + 1, "0123456789abcdef") == DIGEST_DIGITS;
}

const char *weights_path_for(Job *job, const char *model)
{
    return path_join(job, path_folder(job, model), format(job, "%s.safetensors", path_stem(job, model)));
}

/* None, unless Tenon wrote the file. */
static NamedTensorList written_tensors(Job *job, const char *path)
{
    Bytes contents = peek_file(job, path);
    const char *kind = written_as(job, contents);
    return kind && !strcmp(kind, "weights") ? read_safetensors(job, path, contents) : (NamedTensorList){0};
}

bool was_renamed_with_weights(Job *job, const char *model, Bytes text)
{
    static const char use[] = "weight(\"";
    const char *path = weights_path_for(job, model);
    if (!path_exists(path) || !written_as(job, text))
        return false;
    Job *reading = job_temporary(job);
    NamedTensorList tensors = written_tensors(reading, path);
    Table names = {0};
    for (int i = 0; i < tensors.count; i++)
        table_set(reading, &names, tensors.items[i].name, &names);
    bool has_all = true;
    const char *at = copy_string(reading, (const char *)text.data, text.size);
    while (has_all && (at = strstr(at, use))) {
        at += strlen(use);
        const char *name = copy_string(reading, at, strcspn(at, "\""));
        has_all = is_tied_name(name) && table_get(&names, name);
    }
    job_free(reading);
    return has_all;
}

/* Each with its quotes. A string ends on its line, so a quote in a comment does no harm. */
static void collect_strings(Job *job, const char *text, Table *strings)
{
    while ((text = strchr(text, '"'))) {
        const char *end = text + 1;
        while (*end && *end != '"' && *end != '\n')
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == '"';
        table_set_bytes(job, strings, text, (size_t)(end - text), strings);
        text = end;
    }
}

/* Whether the path will lead to the new model. A hard link will not, nor the file that `model` links to. */
static bool leads_to(Job *job, const char *path, const char *model)
{
    const char *identity = file_identity(job, path);
    const char *own = file_identity(job, model);
    const char *name = path_name(model);
    return identity && own && !strcmp(identity, own) &&
           (!strcasecmp(path_name(path), name) ||
            !strcasecmp(path_from(job, path_folder(job, model), path), name));
}

static Table strings_of_other_readers(Job *job, const char *model, const char *weights)
{
    const char *folder = path_folder(job, model);
    const char *mention = print_string(job, path_name(weights)) + 1; /* a folder may come before it */
    StringList names = folder_entries(job, folder);
    Table strings = {0};
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(job, folder, names.items[i]);
        bool is_model = strstr(names.items[i], ".tenon") || path_has_extension(path, ".tenon");
        if (!is_model || leads_to(job, path, model))
            continue;
        const char *text = (const char *)peek_file(job, path).data;
        if (text && strstr(text, mention))
            collect_strings(job, text, &strings);
    }
    return strings;
}

void keep_weights_of_others(Job *job, const char *model, NamedTensorList *tensors)
{
    const char *path = weights_path_for(job, model);
    Table used = path_exists(path) ? strings_of_other_readers(job, model, path) : (Table){0};
    NamedTensorList earlier = used.count ? written_tensors(job, path) : (NamedTensorList){0};
    for (int i = 0; i < tensors->count; i++)
        table_set(job, &used, print_string(job, tensors->items[i].name), NULL);
    for (int i = 0; i < earlier.count; i++)
        if (table_get(&used, print_string(job, earlier.items[i].name)))
            PUSH(job, *tensors, earlier.items[i]);
}
