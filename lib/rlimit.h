#pragma once

/* Lets this process open as many files as its hard limit allows. Returns -1 and sets errno. */
int open_files_raise(void);
