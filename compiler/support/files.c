#include "support/files.h"

#include "support/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

Bytes read_file(Job *job, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        refuse(job, "%s: cannot read: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        refuse(job, "%s: cannot read: it is %s", path,
               S_ISDIR(status.st_mode) ? "a folder" : "no plain file");
    if (status.st_size > MAX_FILE_BYTES)
        refuse(job, "%s: the file passes the limit of %" PRId64 " bytes", path, MAX_FILE_BYTES);
    size_t size = (size_t)status.st_size;
    uint8_t *data = allocate(job, size + 1, 1);
    FILE *file = fopen(path, "rb");
    if (!file)
        refuse(job, "%s: cannot read: %s", path, strerror(errno));
    size_t got = fread(data, 1, size, file);
    fclose(file);
    if (got != size)
        refuse(job, "%s: cannot read: it ended after %zu of %zu bytes", path, got, size);
    const char *kept_path = format(job, "%s", path);
    PUSH(job, job->files_read, kept_path);
    return (Bytes){data, size};
}

static bool already_holds(const char *path, Bytes contents)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    uint8_t chunk[1 << 14];
    size_t at = 0;
    bool same = true;
    while (same && !feof(file) && !ferror(file)) {
        size_t got = fread(chunk, 1, sizeof chunk, file);
        same = got <= contents.size - at && (!got || !memcmp(chunk, contents.data + at, got));
        at += got;
    }
    same = same && !ferror(file) && at == contents.size;
    fclose(file);
    return same;
}

static void make_folders(Job *job, const char *folder)
{
    if (path_exists(folder))
        return;
    const char *parent = path_folder(job, folder);
    if (strcmp(parent, folder) != 0)
        make_folders(job, parent);
    if (mkdir(folder, 0777) && errno != EEXIST)
        refuse(job, "%s: cannot make the folder: %s", folder, strerror(errno));
}

/* Returns 0 or the reason for failure. */
static int write_draft(const char *path, Bytes contents)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return errno;
    int error = contents.size && fwrite(contents.data, 1, contents.size, file) != contents.size ? errno : 0;
    return fclose(file) && !error ? errno : error;
}

typedef struct Replacement {
    const char *path;
    const char *draft;
    Bytes contents;
} Replacement;

/* Returns 0, or the reason for failure and the path that it concerns. */
static int replace_all(Replacement *replacements, int count, const char **path)
{
    int error = 0;
    for (int i = 0; i < count && !error; i++) {
        *path = replacements[i].path;
        if (already_holds(*path, replacements[i].contents))
            replacements[i].draft = NULL;
        else
            error = write_draft(replacements[i].draft, replacements[i].contents);
    }
    for (int i = 0; i < count && !error; i++) {
        *path = replacements[i].path;
        error = replacements[i].draft && rename(replacements[i].draft, *path) ? errno : 0;
    }
    for (int i = 0; i < count && error; i++)
        if (replacements[i].draft)
            unlink(replacements[i].draft);
    return error;
}

void refuse_replacing_input(Job *job, const char *path, const char *options)
{
    struct stat output;
    struct stat input;
    if (stat(path, &output))
        return;
    for (int i = 0; i < job->files_read.count; i++)
        if (!stat(job->files_read.items[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            refuse(job, "%s: the output would replace this input; choose another %s", path, options);
}

void write_files(Job *job, const char *folder, OutputFileList files)
{
    if (!files.count)
        return;
    Replacement *replacements = NEW_ARRAY(job, Replacement, files.count);
    for (int i = 0; i < files.count; i++) {
        const char *path = path_join(job, folder, files.items[i].path);
        struct stat status;
        if (!stat(path, &status) && !S_ISREG(status.st_mode))
            refuse(job, "%s: cannot write: it exists and is no plain file", path);
        make_folders(job, path_folder(job, path));
        replacements[i] =
            (Replacement){path, format(job, "%s.%ld.tmp", path, (long)getpid()), files.items[i].contents};
    }

    /* Two runs into one folder take turns, where the file system has locks. */
    int lock = open(path_folder(job, replacements[0].path), O_RDONLY | O_CLOEXEC);
    flock(lock, LOCK_EX);

    /* An interrupt waits until the drafts are renamed or removed. */
    sigset_t all_signals;
    sigset_t previous_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, &previous_signals);
    const char *path = NULL;
    int error = replace_all(replacements, files.count, &path);
    sigprocmask(SIG_SETMASK, &previous_signals, NULL);
    close(lock);
    if (error)
        refuse(job, "%s: cannot write: %s", path, strerror(error));
}

void write_file(Job *job, const char *path, Bytes contents)
{
    OutputFile file = {path, contents};
    write_files(job, ".", (OutputFileList){&file, 1, 1});
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

const char *path_join(Job *job, const char *folder, const char *name)
{
    if (name[0] == '/' || !*folder || !strcmp(folder, "."))
        return name;
    return format(job, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

const char *path_folder(Job *job, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : copy_string(job, path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_stem(Job *job, const char *path)
{
    const char *name = path_name(path);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? copy_string(job, name, (size_t)(dot - name)) : name;
}

bool path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path_name(path), '.');
    return dot && !strcasecmp(dot, extension);
}
