#include "fcgi/tools.h"

#include "fcgi/settings.h"
#include "lib/text.h"

#define SEPARATORS ", "

static bool names(const char *word, size_t size, const char *tool)
{
    return strncasecmp(word, tool, size) == 0 && (tool[size] == '\0' || tool[size] == '_');
}

static bool is_selected(const char *tool, const char *selection)
{
    if (!selection)
        return true;
    while (*(selection += strspn(selection, SEPARATORS))) {
        size_t size = strcspn(selection, SEPARATORS);
        if (names(selection, size, tool))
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
            known |= operation->tool && names(selection, size, operation->name);
        if (!known)
            return error_set(err, EINVAL, "\"%.*s\" in the list of tools is neither a tool nor a "
                             "family such as shell or file", (int)size, selection);
        selection += size;
    }
    return 0;
}

bool tools_enabled(const struct operation *operation)
{
    const char *governing = operation->tool ? operation->name : operation->follows;
    return !governing || is_selected(governing, settings.tools);
}

static bool is_offered(const struct operation *operation, const char *selection)
{
    return operation->tool && tools_enabled(operation) && is_selected(operation->name, selection);
}

const struct operation *tools_find(const char *name, const char *selection)
{
    const struct operation *operation = operation_find(name);
    return operation && is_offered(operation, selection) ? operation : NULL;
}

json_t *tools_describe(const char *selection)
{
    json_t *tools = json_array();

    each_operation (operation) {
        if (!is_offered(operation, selection))
            continue;
        json_t *hints = json_pack("{ss sb sb sb sb}", "title", operation->title,
                                  "readOnlyHint", operation->effect == EFFECT_NONE,
                                  "destructiveHint", operation->effect == EFFECT_DESTRUCTIVE,
                                  "idempotentHint", operation->idempotent,
                                  "openWorldHint", operation->open_world);
        json_array_append_new(tools, json_pack("{ss ss ss so so}", "name", operation->name,
                                               "title", operation->title,
                                               "description", operation->help,
                                               "inputSchema", fields_schema(operation->arguments),
                                               "annotations", hints));
    }
    return tools;
}
