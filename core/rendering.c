#include "core/rendering.h"

#include "lib/text.h"

void rendering_add_string(struct rendering *into, const json_t *string)
{
    buffer_add(&into->text, json_string_value(string), json_string_length(string));
}

void rendering_add_note(struct rendering *into, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *note = xvformat(format, args);
    va_end(args);

    buffer_end_line(&into->text);
    buffer_printf(&into->text, "[%s]\n", note);
}

void rendering_add_image(struct rendering *into, const char *type, const json_t *base64)
{
    json_array_append_new(
        into->images, json_pack("{ss sO ss}", "type", "image", "data", base64, "mimeType", type));
}

/* Handlers keep to the budget themselves, and say how to get the rest. This is for the others. */
static void cap(struct buffer *text, size_t budget)
{
    if (text->size <= budget + budget / 4)
        return;

    size_t head = utf8_whole_prefix(text->data, budget / 2), tail = text->size - budget / 2;
    tail += utf8_partial_start(text->data + tail, text->size - tail);

    struct buffer capped = { 0 };
    buffer_add(&capped, text->data, head);
    buffer_printf(&capped, "\n[... %zu bytes omitted; ask for less at a time ...]\n", tail - head);
    buffer_add(&capped, text->data + tail, text->size - tail);
    buffer_free(text);
    *text = capped;
}

static json_t *tool_result(const char *text, size_t size, json_t *images, bool failed)
{
    json_t *content = json_pack("[{ss so}]", "type", "text", "text", json_lossy(text, size));
    json_array_extend(content, images);
    return json_pack("{so sb}", "content", content, "isError", failed);
}

json_t *rendering_of_result(const struct operation *operation, json_t *result, size_t budget)
{
    json_auto_t *images = json_array();
    struct rendering rendering = { .images = images, .as_json = !operation->render };

    if (operation->render)
        operation->render(result, &rendering);
    if (rendering.as_json)
        json_add(&rendering.text, result);
    cap(&rendering.text, budget);
    if (!rendering.as_json && json_get_text(result, "message"))
        rendering_add_note(&rendering, "%s", json_get_text(result, "message"));
    if (!rendering.as_json && json_get_text(result, "checkpoint"))
        rendering_add_note(&rendering, "checkpoint %s", json_get_text(result, "checkpoint"));

    owned_buffer struct buffer text = rendering.text;
    return tool_result(buffer_text(&text), text.size, images, rendering.failed);
}

json_t *rendering_of_error(const struct error *err)
{
    return tool_result(err->text, strlen(err->text), NULL, true);
}
