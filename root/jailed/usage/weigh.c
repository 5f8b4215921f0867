#include "root/jailed/usage/weigh.h"

#include <endian.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>

#include "lib/json.h"
#include "proto/tree_weight.h"

static uint64_t new_bytes(const struct btrfs_ioctl_search_header *header, const char *item,
                          uint64_t since, json_t *counted)
{
    struct btrfs_file_extent_item extent = { 0 };
    if (header->type != BTRFS_EXTENT_DATA_KEY || header->len < sizeof(extent))
        return header->len;

    memcpy(&extent, item, sizeof(extent));
    bool has_blocks = extent.type != BTRFS_FILE_EXTENT_INLINE && extent.disk_bytenr != 0;
    owned_mem char *address = xformat("%jx", (uintmax_t)extent.disk_bytenr);
    if (!has_blocks || le64toh(extent.generation) <= since || json_object_get(counted, address))
        return header->len;

    /* All of an extent stays on disk while any part of it is in use. */
    json_set_flag(counted, address, true);
    return header->len + le64toh(extent.disk_num_bytes);
}

/* The search passes over every part of the tree that is older, so its time follows the changes. */
int weigh_run(const struct jail *jail, struct error *err)
{
    struct weigh_job *job = jail->data;
    json_auto_t *counted = json_object();
    const size_t room = 256 * KIB;
    owned_mem struct btrfs_ioctl_search_args_v2 *search = xzalloc(sizeof(*search) + room);
    struct btrfs_ioctl_search_key *key = &search->key;
    *key = (struct btrfs_ioctl_search_key){
        .max_objectid = BTRFS_LAST_FREE_OBJECTID,
        .max_type = UINT8_MAX,
        .max_offset = UINT64_MAX,
        .min_transid = job->since + 1,
        .max_transid = UINT64_MAX,
    };

    do {
        search->buf_size = room;
        key->nr_items = UINT32_MAX;
        if (ioctl(jail_folder(jail, "tree", 0), BTRFS_IOC_TREE_SEARCH_V2, search) < 0)
            return error_errno(err, "search its tree");

        const char *next = (const char *)search->buf;
        for (uint32_t i = 0; i < key->nr_items; i++) {
            struct btrfs_ioctl_search_header header;
            memcpy(&header, next, sizeof(header));
            job->written += new_bytes(&header, next + sizeof(header), job->since, counted);
            next += sizeof(header) + header.len;

            key->min_objectid = header.objectid;
            key->min_type = header.type + (header.offset == UINT64_MAX);
            key->min_offset = header.offset + 1;
        }
    } while (key->nr_items > 0);
    return 0;
}
