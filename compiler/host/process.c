#include "host/process.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static const int ending_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};

/* All temporary folders lie in `root`. A process of its own, the janitor, removes that once our end of a pipe
 * closes, which also happens if we crash or are killed. */
static char root[PATH_MAX];
static int janitor_pipe;
static pid_t janitor;
static volatile pid_t running_child;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(void *path)
{
    enum { OPEN_FOLDERS = 8 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void dismiss_janitor(void)
{
    close(janitor_pipe);
    waitpid(janitor, NULL, 0);
}

static void end_by_signal(int number)
{
    if (running_child) {
        kill(running_child, SIGTERM);
        waitpid(running_child, NULL, 0);
    }
    dismiss_janitor();
    signal(number, SIG_DFL);
    raise(number);
}

/* It starts with every signal blocked, and leaves our process group, so that it outlives us. */
static _Noreturn void be_janitor(const int *ends)
{
    setsid();
    close(ends[1]);
    char byte;
    if (read(ends[0], &byte, 1) <= 0)
        remove_tree(root);
    _exit(0);
}

/* Returns 0 or the reason for failure. */
static int make_root(const char *parent)
{
    int ends[2];
    snprintf(root, sizeof root, "%s/tenon-XXXXXX", parent);
    if (!mkdtemp(root))
        return errno;
    pid_t process = pipe(ends) ? -1 : fork();
    if (process < 0) {
        int error = errno;
        rmdir(root);
        return error;
    }
    if (!process)
        be_janitor(ends);
    janitor = process;
    janitor_pipe = ends[1];
    close(ends[0]);
    fcntl(janitor_pipe, F_SETFD, FD_CLOEXEC);
    atexit(dismiss_janitor);
    for (int i = 0; i < COUNT_OF(ending_signals); i++)
        if (signal(ending_signals[i], end_by_signal) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);
    setenv("TMPDIR", root, 1); /* for the C compiler's own files */
    return 0;
}

static void start_janitor(Job *job)
{
    const char *parent = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    sigset_t all_signals;
    sigset_t previous_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, &previous_signals);
    int error = make_root(parent);
    sigprocmask(SIG_SETMASK, &previous_signals, NULL);
    if (error)
        refuse(job, "%s: cannot make a temporary folder: %s; set TMPDIR to another place", parent,
               strerror(error));
}

const char *temporary_folder(Job *job)
{
    if (!janitor)
        start_janitor(job);
    char *folder = format(job, "%s/XXXXXX", root);
    if (!mkdtemp(folder))
        refuse(job, "%s: cannot make a temporary folder: %s", root, strerror(errno));
    defer(job, remove_tree, folder);
    return folder;
}

void run_process(Job *job, const char *what, StringList command)
{
    char **arguments = NEW_ARRAY(job, char *, command.count + 1);
    memcpy(arguments, command.items, (size_t)command.count * sizeof *arguments);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        refuse(job, "cannot start %s, '%s': %s", what, arguments[0], strerror(error));
    running_child = child;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    running_child = 0;
    if (WIFSIGNALED(status))
        refuse(job, "%s was stopped by a signal: %s", what, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        refuse(job, "%s failed with status %d", what, WEXITSTATUS(status));
}

void push_parts(Job *job, StringList *parts, const char *text, const char *separators)
{
    while (text && *(text += strspn(text, separators))) {
        const char *part = copy_string(job, text, strcspn(text, separators));
        PUSH(job, *parts, part);
        text += strlen(part);
    }
}

void push_words(Job *job, StringList *words, const char *text)
{
    push_parts(job, words, text, " \t\n");
}

bool is_on_path(Job *job, const char *program)
{
    if (strchr(program, '/'))
        return !access(program, X_OK);
    StringList folders = {0};
    push_parts(job, &folders, getenv("PATH"), ":");
    for (int i = 0; i < folders.count; i++)
        if (!access(path_join(job, folders.items[i], program), X_OK))
            return true;
    return false;
}
