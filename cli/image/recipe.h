/* All that a build's script is given. It is read on the host, before anything is confined. */
#pragma once

#include "lib/json.h"

/* Both are in memory, and end with the build. */
#define BUILD_KIT_DIR "/dev/build"
#define BUILD_SECRETS_DIR "/run/secrets"

#define KIT_SCRIPT "script"
#define KIT_HOSTS "hosts"
#define KIT_RESOLVER "resolv.conf"

struct recipe {
    /* Both map a file's name to its bytes, as a string that need not be UTF-8. */
    json_t *kit; /* the script, and the host's settings for the network */
    json_t *secrets;
    json_t *build_env; /* for the script alone */
    const json_t *env; /* stays in the image */
};

void recipe_free(struct recipe *recipe);
#define owned_recipe owned_by(recipe_free)

/* `path` may be "-". A byte order mark and CRLF are taken out. */
int recipe_load_script(struct recipe *recipe, const char *path, struct error *err);
/* `paths` maps each secret's name to a file. */
int recipe_load_secrets(struct recipe *recipe, const json_t *paths, struct error *err);
/* The host's name servers, proxy, CAs and registries, without the logins for those registries. */
void recipe_load_network(struct recipe *recipe, const char *image_folder);
