/*
 * Ownership and allocation.
 *
 * A variable declared `owned_*` is released when it goes out of scope; take_*() hands it on.
 * Every size that reaches an allocator has been checked against a limit first, so a failed
 * allocation means the machine is out of memory: the process aborts and `hutch up` restarts it.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define printf_like(format, first) __attribute__((__format__(printf, format, first)))
#define must_check __attribute__((warn_unused_result))

static inline void drop_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void drop_mem(void *slot)
{
    free(*(void **)slot);
}

static inline void drop_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

static inline void drop_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define owned_by(release) __attribute__((cleanup(release), unused))
#define owned_fd owned_by(drop_fd)
#define owned_mem owned_by(drop_mem)
#define owned_dir owned_by(drop_dir)
#define owned_file owned_by(drop_file)

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define take_ptr(pointer)                                                                          \
    ({                                                                                             \
        typeof(pointer) taken = (pointer);                                                         \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) printf_like(1, 2) __attribute__((returns_nonnull));
char *xvformat(const char *format, va_list args) printf_like(1, 0) __attribute__((returns_nonnull));
