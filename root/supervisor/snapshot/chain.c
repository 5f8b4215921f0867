#include "root/supervisor/snapshot/chain.h"

#include "lib/io.h"
#include "lib/text.h"
#include "proto/errors.h"

void chain_free(struct chain *chain)
{
    free(chain->build);
    free(chain->image);
    while (chain->count > 0)
        free(chain->folders[--chain->count]);
}

char *chain_read_link(const char *folder, const char *name)
{
    owned_mem char *path = xformat("%s/%s", folder, name);
    return link_read(AT_FDCWD, path);
}

char *layer_folder(const char *id)
{
    return xformat(LAYERS_DIR "/%s", id);
}

int chain_make_folder(const char *path, struct error *err)
{
    owned_fd int folder = dir_create(AT_FDCWD, path, err);
    owned_fd int tree = folder < 0 ? folder : dir_create(folder, "upper", err);
    return tree < 0 ? tree : take_fd(&folder);
}

int chain_refuse_folder(const char *folder, struct error *err)
{
    if (errno != ENOENT)
        return error_errno(err, "read %s in the state folder", basename(folder));
    return error_set(err, ERROR_LAYER_MISSING,
                     "the files of %s are missing from the state folder; delete what needs them, "
                     "or have the operator put them back",
                     basename(folder));
}

int chain_load(const char *images, const char *folder, struct chain *chain, struct error *err)
{
    chain->build = chain_read_link(folder, "image");
    if (!chain->build)
        return chain_refuse_folder(folder, err);

    for (char *next = xstrdup(folder); next;) {
        chain->folders[chain->count++] = next;
        owned_mem char *base = chain_read_link(next, "base");
        if (!base && (errno != ENOENT || access(next, F_OK) < 0))
            return chain_refuse_folder(next, err);
        if (base && chain->count > LAYER_LIMIT)
            return error_set(err, EIO, "%s lies on too many layers", basename(folder));
        next = base ? layer_folder(base) : NULL;
    }

    chain->image = xformat("%s/builds/%s/rootfs", images, chain->build);
    if (access(chain->image, F_OK) < 0)
        return error_set(err, ENOENT, "its image build %s is missing; restore it to %s/builds",
                         chain->build, images);
    return 0;
}

bool chain_same_lineage(const char *one, const char *other)
{
    owned_mem char *first = chain_read_link(one, "lineage");
    owned_mem char *second = chain_read_link(other, "lineage");
    return text_equal(first, second);
}

int chain_copy_link(const char *folder, const char *name, int to_folder, struct error *err)
{
    owned_mem char *text = chain_read_link(folder, name);
    if (text ? symlinkat(text, to_folder, name) < 0 : errno != ENOENT)
        return error_errno(err, "copy the link %s", name);
    return 0;
}
