#pragma once

/*
 * Defines `name` as the NUL-terminated contents of a file of the source tree, so that installed
 * programs need no data files. The Makefile rebuilds a source when a file that it embeds changes.
 */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n"                                                   \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden")))

/* The same for a file in the build folder, which may hold any bytes. They end at `name`_end. */
#define EMBED_BUILT(name, path)                                                                    \
    __asm__(".pushsection .rodata\n" #name ":\n"                                                   \
            ".incbin \"" path "\"\n" #name "_end:\n"                                               \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden"))),                                \
        name##_end[] __attribute__((visibility("hidden")))
