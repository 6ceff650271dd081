#include "host/process.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ; // NOLINT(readability-redundant-declaration): only glibc declares it

static const int ending_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};

enum { GRACE_MILLISECONDS = 1000 };

/* All temporary folders lie in `root`, and each child leads a process group, which holds what it starts in
 * turn. A process of its own, the janitor, ends that group and removes `root` once our end of a pipe closes,
 * which also happens if we crash or are killed. */
static char root[PATH_MAX];
static int janitor_pipe; /* we write the running child into it, or 0 */
static int life_pipe;    /* every descendant inherits it, so it closes when the last one ends */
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
    close(life_pipe);
    close(janitor_pipe);
    waitpid(janitor, NULL, 0);
}

static void end_by_signal(int number)
{
    dismiss_janitor();
    if (running_child) {
        kill(-running_child, SIGKILL); /* in case the janitor was killed first */
        waitpid(running_child, NULL, 0);
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* The terminal's Ctrl-Z does not reach the child's group. */
static void pause_with_child(int number)
{
    (void)number;
    pid_t child = running_child;
    if (child)
        kill(-child, SIGSTOP);
    raise(SIGSTOP);
    if (child)
        kill(-child, SIGCONT);
}

static void handle_unless_ignored(int number, void (*handler)(int))
{
    if (signal(number, handler) == SIG_IGN)
        signal(number, SIG_IGN);
}

/* It starts with every signal blocked, and leaves our process group, so that it outlives us. */
static _Noreturn void be_janitor(const int *orders, const int *life)
{
    static const int means[] = {SIGTERM, SIGKILL};
    setsid();
    close(orders[1]);
    close(life[1]);
    pid_t group = 0;
    while (read(orders[0], &group, sizeof group) > 0)
        continue;
    for (int i = 0; i < COUNT_OF(means) && group; i++) {
        kill(-group, means[i]);
        poll(&(struct pollfd){.fd = life[0], .events = POLLIN}, 1, GRACE_MILLISECONDS);
    }
    remove_tree(root);
    _exit(0);
}

/* Returns 0 or the reason for failure. */
static int make_root(const char *parent)
{
    int orders[2];
    int life[2];
    snprintf(root, sizeof root, "%s/tenon-XXXXXX", parent);
    if (!mkdtemp(root))
        return errno;
    pid_t process = pipe(orders) || pipe(life) ? -1 : fork();
    if (process < 0) {
        int error = errno;
        rmdir(root);
        return error;
    }
    if (!process)
        be_janitor(orders, life);
    janitor = process;
    janitor_pipe = orders[1];
    life_pipe = life[1];
    close(orders[0]);
    close(life[0]);
    fcntl(janitor_pipe, F_SETFD, FD_CLOEXEC);
    atexit(dismiss_janitor);
    for (int i = 0; i < COUNT_OF(ending_signals); i++)
        handle_unless_ignored(ending_signals[i], end_by_signal);
    handle_unless_ignored(SIGTSTP, pause_with_child);
    setenv("TMPDIR", root, 1); /* for the C compiler's own files */
    return 0;
}

/* Returns the mask that this replaces. */
static sigset_t block_signals(void)
{
    sigset_t all_signals;
    sigset_t previous_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, &previous_signals);
    return previous_signals;
}

static void start_janitor(Job *job)
{
    const char *parent = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    sigset_t previous_signals = block_signals();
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

static void note_running_child(pid_t child)
{
    running_child = child;
    while (write(janitor_pipe, &child, sizeof child) < 0 && errno == EINTR)
        continue;
}

/* Returns 0 or the reason for failure. */
static int start_child(char **arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    sigset_t previous_signals = block_signals();
    sigset_t child_signals = previous_signals;
    sigaddset(&child_signals, SIGTTOU); /* so that it may print from outside the terminal's own group */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &child_signals);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environ);
    if (!error)
        note_running_child(child);
    sigprocmask(SIG_SETMASK, &previous_signals, NULL);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

void run_process(Job *job, const char *what, StringList command)
{
    if (!janitor)
        start_janitor(job);
    char **arguments = NEW_ARRAY(job, char *, command.count + 1);
    memcpy(arguments, command.items, (size_t)command.count * sizeof *arguments);
    int error = start_child(arguments);
    if (error)
        refuse(job, "cannot start %s, '%s': %s", what, arguments[0], strerror(error));
    int status = 0;
    while (waitpid(running_child, &status, 0) < 0 && errno == EINTR)
        continue;
    note_running_child(0);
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
