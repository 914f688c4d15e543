/* Notes the files that native code uses outside the pair's own folders, as engines/guest/file_use.py does for Python.
 *
 * $BISECT_XLA_FILE_USE holds the time at which the job began, in nanoseconds, and then a folder to ignore on each line.
 * A file that is read is only noted if it has changed since that time. Noting allocates nothing and takes no lock.
 *
 * It also notes each program that is started, and each that has loaded this library, so that the driver can tell if one
 * has not. trials/outside.py reads the notes, and explains their letters.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 1000 };

static char notes[PATH_MAX];       /* empty: do nothing */
static char programs[PATH_MAX];
static char ignored[8 * PATH_MAX]; /* each folder follows a newline, and ends in a slash */
static int64_t since;
static uint64_t seen[MOST_FILES];
static unsigned seen_count;

static int is_ignored(const char *path) {
  if (!strncmp(path, "/proc/", 6) || !strncmp(path, "/sys/", 5)) return 1;
  for (const char *line = ignored; *line++;) {
    size_t length = strcspn(line, "\n");
    if (!strncmp(path, line, length)) return 1;
    line += length;
  }
  return 0;
}

/* Two threads may both note one file, which does no harm. */
static int is_first_use(const char *line) {
  uint64_t hash = 0;
  while (*line) hash = (hash ^ (unsigned char)*line++) * 1099511628211u;
  if (seen_count >= MOST_FILES) return 0;
  for (unsigned i = 0; i < seen_count && i < MOST_FILES; i++)
    if (seen[i] == hash) return 0;
  unsigned at = __sync_fetch_and_add(&seen_count, 1);
  if (at < MOST_FILES) seen[at] = hash;
  return 1;
}

/* Writes the digits at `start`, and returns their end. */
static char *put_number(char *start, long number) {
  char *end = start + 1;
  for (long rest = number; rest >= 10; rest /= 10) end++;
  for (char *digit = end; digit > start; number /= 10) *--digit = (char)('0' + number % 10);
  return end;
}

static void append(const char *file, const char *line, size_t length) {
  int out = (int)syscall(SYS_openat, AT_FDCWD, file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (out < 0) return;
  syscall(SYS_write, out, line, length);
  syscall(SYS_close, out);
}

/* The kernel gives the real path of an open file. Its frame is large, so it is kept out of the common path. */
__attribute__((noinline)) static void write_note(int fd, char how) {
  char link[32] = "/proc/self/fd/", line[PATH_MAX + 2] = {how};
  put_number(link + strlen(link), fd);
  long length = syscall(SYS_readlinkat, AT_FDCWD, link, line + 1, PATH_MAX);
  if (length > 0 && !is_ignored(line + 1) && is_first_use(line)) append(notes, line, length + 2);
}

static void note_program(char how, long pid, const char *path) {
  int saved_errno = errno;
  char line[300] = {how}, *end = put_number(line + 1, pid);
  *end++ = ' ';
  strncpy(end, path, line + sizeof line - end - 1);
  if (notes[0]) append(programs, line, strlen(line) + 1);
  errno = saved_errno;
}

/* Returns `fd`. System calls are made directly, since glibc had no symbol `fstat` before 2.33. */
static int note(int fd, int flags) {
  struct stat file;
  int saved_errno = errno;
  if (notes[0] && fd >= 0 && !syscall(SYS_fstat, fd, &file) && file.st_nlink) {
    int is_new = file.st_ctim.tv_sec * 1000000000 + file.st_ctim.tv_nsec >= since;
    int mode = flags & O_ACCMODE, is_file = S_ISREG(file.st_mode);
    int is_replaced = mode != O_RDONLY && (flags & O_TRUNC || !file.st_size);
    if (is_file && is_new && mode != O_WRONLY && !is_replaced) write_note(fd, 'r');
    if (mode != O_RDONLY && (is_file || S_ISDIR(file.st_mode))) write_note(fd, is_replaced ? 'w' : 'u');
  }
  errno = saved_errno;
  return fd;
}

static void note_path(int folder, const char *path, int flags) {
  int saved_errno = errno;
  int fd = notes[0] ? (int)syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC) : -1;
  if (fd >= 0) syscall(SYS_close, note(fd, flags));
  errno = saved_errno;
}

/* The functions of libc that are wrapped. Each calls the next library that defines it. */

#define FOR_OPENS(X, bits) \
  X(open##bits) X(openat##bits) X(__open##bits##_2) X(__openat##bits##_2) X(creat##bits) X(fopen##bits)
#define FOR_STARTS(X) X(execve) X(execv) X(execvp) X(execvpe) X(posix_spawn) X(posix_spawnp)
#define FOR_WRAPPED(X) FOR_OPENS(X, ) FOR_OPENS(X, 64) FOR_STARTS(X) X(rename) X(renameat) X(link) X(linkat) X(dlopen)
#define DECLARE(name) static void *next_##name;
#define LOOK_UP(name) next_##name = dlsym(RTLD_NEXT, #name);
FOR_WRAPPED(DECLARE)

/* This runs at start-up, since dlsym is not safe in a signal handler. Another library's start-up may need it sooner. */
static void look_up_all(void) { FOR_WRAPPED(LOOK_UP) }

#define NEXT(name) ((__typeof__(name) *)(next_##name ? next_##name : (look_up_all(), next_##name)))
#define MODE(flags)                                                                           \
  ({                                                                                          \
    va_list rest;                                                                             \
    va_start(rest, flags);                                                                    \
    int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0; \
    va_end(rest);                                                                             \
    mode;                                                                                     \
  })

/* Programs built with _FORTIFY_SOURCE call the names that end in _2. */
#define WRAP_OPEN(bits)                                                                            \
  int open##bits(const char *path, int flags, ...) {                                               \
    return note(NEXT(open##bits)(path, flags, MODE(flags)), flags);                                \
  }                                                                                                \
  int openat##bits(int at, const char *path, int flags, ...) {                                     \
    return note(NEXT(openat##bits)(at, path, flags, MODE(flags)), flags);                          \
  }                                                                                                \
  int __open##bits##_2(const char *path, int flags) {                                              \
    return note(NEXT(__open##bits##_2)(path, flags), flags);                                       \
  }                                                                                                \
  int __openat##bits##_2(int at, const char *path, int flags) {                                    \
    return note(NEXT(__openat##bits##_2)(at, path, flags), flags);                                 \
  }                                                                                                \
  int creat##bits(const char *path, mode_t mode) {                                                 \
    return note(NEXT(creat##bits)(path, mode), O_WRONLY);                                          \
  }                                                                                                \
  FILE *fopen##bits(const char *path, const char *mode) {                                          \
    FILE *file = NEXT(fopen##bits)(path, mode);                                                    \
    if (file) note(fileno(file), strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY); \
    return file;                                                                                   \
  }
WRAP_OPEN()
WRAP_OPEN(64)

/* A cache often writes a temporary file, and then gives it its name. */
static int note_new_name(int result, int folder, const char *path) {
  if (!result) note_path(folder, path, O_WRONLY | O_TRUNC);
  return result;
}

int rename(const char *old, const char *path) { return note_new_name(NEXT(rename)(old, path), AT_FDCWD, path); }

int link(const char *old, const char *path) { return note_new_name(NEXT(link)(old, path), AT_FDCWD, path); }

int renameat(int from, const char *old, int to, const char *path) {
  return note_new_name(NEXT(renameat)(from, old, to, path), to, path);
}

int renameat2(int from, const char *old, int to, const char *path, unsigned flags) { /* new in glibc 2.28 */
  return note_new_name((int)syscall(SYS_renameat2, from, old, to, path, flags), to, path);
}

int linkat(int from, const char *old, int to, const char *path, int flags) {
  return note_new_name(NEXT(linkat)(from, old, to, path, flags), to, path);
}

/* These return only if they have failed, and then the program that has this library goes on. */
#define WRAP_EXEC(name, arguments, ...)           \
  int name(const char *path, __VA_ARGS__) {       \
    note_program('x', syscall(SYS_getpid), path); \
    int result = NEXT(name) arguments;            \
    note_program('l', syscall(SYS_getpid), "");   \
    return result;                                \
  }
WRAP_EXEC(execv, (path, argv), char *const argv[])
WRAP_EXEC(execvp, (path, argv), char *const argv[])
WRAP_EXEC(execve, (path, argv, env), char *const argv[], char *const env[])
WRAP_EXEC(execvpe, (path, argv, env), char *const argv[], char *const env[])

#define WRAP_SPAWN(name)                                                                   \
  int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,        \
           const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {   \
    pid_t own, *child = pid ? pid : &own;                                                  \
    int error = NEXT(name)(child, path, actions, attributes, argv, env);                   \
    if (!error) note_program('s', *child, path);                                           \
    return error;                                                                          \
  }
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

/* The last line has to be a tail call: dlopen searches the RUNPATH of the library that it returns to. */
void *dlopen(const char *path, int flags) {
  if (path && strchr(path, '/')) note_path(AT_FDCWD, path, O_RDONLY);
  return NEXT(dlopen)(path, flags);
}

__attribute__((constructor)) static void start_noting(void) {
  look_up_all();
  const char *settings = getenv("BISECT_XLA_FILE_USE"), *folder = getenv("BISECT_XLA_NOTES");
  if (!settings || !folder || strlen(settings) >= sizeof ignored || strlen(folder) + sizeof "/programs" > sizeof notes)
    return;
  for (; *settings >= '0' && *settings <= '9'; settings++) since = since * 10 + (*settings - '0');
  strcpy(ignored, settings);
  strcat(strcpy(notes, folder), "/files");
  strcat(strcpy(programs, folder), "/programs");
  note_program('l', syscall(SYS_getpid), "");
  note_path(AT_FDCWD, "/proc/self/exe", O_RDONLY);
}
