/* ripgrep's globs and regular expressions, as far as libc can match them. */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

/*
 * As in .gitignore: a glob without a slash matches the last part of `path`, any other the whole of
 * it, and "**" any number of folders. "{a,b}" is either.
 */
bool glob_matches(const char *glob, const char *path);

/* Writes the pattern for regcomp(), and gives the flags for it. */
int regex_translate(const char *pattern, struct buffer *posix, int *flags, struct error *err);
