#include "core/tools.h"

#include "lib/text.h"
#include "proto/settings.h"

#define SEPARATORS ", "

static bool matches(const char *word, size_t size, const char *tool, bool has_family)
{
    return strncasecmp(word, tool, size) == 0 &&
           (tool[size] == '\0' || (tool[size] == '_' && has_family));
}

/* A custom tool is in no family, so a new manifest never widens a key or a selection. */
static bool names(const char *word, size_t size, const struct operation *operation)
{
    return (operation->follows && matches(word, size, operation->follows, true)) ||
           ((operation->tool || !operation->follows) &&
            matches(word, size, operation->name, !operation->manifest));
}

static bool is_selected(const struct operation *operation, const char *selection)
{
    if (!selection)
        return true;
    while (*(selection += strspn(selection, SEPARATORS))) {
        size_t size = strcspn(selection, SEPARATORS);
        if (names(selection, size, operation))
            return true;
        selection += size;
    }
    return false;
}

int tools_check_selection(const char *selection, struct error *err)
{
    while (selection && *(selection += strspn(selection, SEPARATORS))) {
        size_t size = strcspn(selection, SEPARATORS);
        bool known = false;
        each_operation (operation)
            known |= operation->tool && names(selection, size, operation);
        if (!known)
            return error_set(err, EINVAL,
                             "\"%.*s\" in the list of tools is neither a tool nor a "
                             "family such as shell or file",
                             (int)size, selection);
        selection += size;
    }
    return 0;
}

bool tools_enabled(const struct operation *operation)
{
    /* Whatever the selection, people must be able to free the space that snapshots hold. */
    return (!operation->tool && !operation->follows) || is_selected(operation, settings.tools) ||
           text_equal(operation->name, "snapshot_delete");
}

bool tools_permitted(const struct operation *operation, const char *selection)
{
    return (text_after(operation->name, "system_") && !operation->manifest) ||
           is_selected(operation, selection);
}

bool tools_usable(const char *name, const char *selection)
{
    const struct operation *operation = operation_find(name);
    return tools_enabled(operation) && tools_permitted(operation, selection);
}

static bool is_offered(const struct operation *operation, const char *selection)
{
    return operation->tool && is_selected(operation, settings.tools) &&
           is_selected(operation, selection);
}

const struct operation *tools_find(const char *name, const char *selection)
{
    const struct operation *operation = operation_find(name);
    return operation && is_offered(operation, selection) ? operation : NULL;
}

static json_t *describe(const struct operation *operation)
{
    json_t *hints = json_object();
    json_set_text(hints, "title", operation->title);
    json_set_flag(hints, "readOnlyHint", operation->effect == EFFECT_NONE);
    json_set_flag(hints, "destructiveHint", operation->effect == EFFECT_DESTRUCTIVE);
    json_set_flag(hints, "idempotentHint", operation->idempotent);
    json_set_flag(hints, "openWorldHint", operation->open_world);

    json_t *tool = json_object();
    json_set_text(tool, "name", operation->name);
    json_set_text(tool, "title", operation->title);
    json_set_text(tool, "description", operation->help);
    json_object_set_new(tool, "inputSchema", fields_schema(operation->arguments));
    json_object_set_new(tool, "annotations", hints);
    return tool;
}

json_t *tools_describe(const char *selection, const char *key_selection)
{
    json_t *tools = json_array();
    each_operation (operation) {
        if (is_offered(operation, selection) && tools_permitted(operation, key_selection))
            json_array_append_new(tools, describe(operation));
    }
    return tools;
}
