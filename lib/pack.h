/* Writing untrusted files to an archive: for exports, backups and downloads of folders. */
#pragma once

#include "lib/archive.h"
#include "lib/metadata.h"

/* For a pax writer: names are any bytes, those of extended attributes too. */
#define PACK_BINARY_NAMES "hdrcharset=BINARY,xattrheader=LIBARCHIVE"
/* libarchive writes a header of any size, but reads none of more than a mebibyte. */
#define PACK_XATTRS_LIMIT (256 * KIB)

struct packer {
    struct archive *out;  /* borrowed, and open */
    xattr_filter *xattrs; /* NULL for none */
    /* Leave out the attributes of a file that has too many, and set `lost_xattrs`. */
    bool may_lose_xattrs, lost_xattrs;
    /* A file whose path has this many bytes is no target of hard links. 0 for no limit. */
    size_t link_target_limit;
    /*
     * Or NULL. Trees with the same text here are btrfs snapshots of one subvolume. Those share
     * their unchanged files without hard links, and would else each be written in full.
     */
    const char *lineage;

    json_t *link_targets, *last_target;
};

/* Frees the table of hard links. The packer can go on, and then links to nothing before. */
void packer_forget_links(struct packer *packer);
#define owned_packer owned_by(packer_forget_links)

struct pack_source {
    int parent;
    const char *name;
    const struct stat *info;
    /* Or NULL. Says what a tar cannot, as an extended attribute that no file could have. */
    const char *mark;
    /* Or NULL. The descriptor of another file to take the contents from, which is then closed. */
    int *contents;
};

/*
 * Writes one entry named `path`, with its holes; of a folder, not what is in it. A file that was
 * written before becomes a hard link. A socket becomes a FIFO, and a device loses its number. No
 * link is followed, and a file that shrinks meanwhile is filled up with zeros.
 */
int packer_add(struct packer *packer, const char *path, const struct pack_source *source,
               struct error *err);
int packer_add_text(struct packer *packer, const char *path, const char *text, struct error *err);

/* Fills `err` after a failed call of libarchive on `out`. */
int pack_failure(struct archive *out, struct error *err);
