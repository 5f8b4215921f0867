#include "store/history/content.h"

#include <sys/param.h>

#include "store/history/store.h"

struct content_writer content_begin(struct history *history, const struct saved_version *earlier)
{
    struct content_writer writer = { .history = history, .earlier = earlier };
    sha256_init(&writer.whole);
    return writer;
}

void content_writer_free(struct content_writer *writer)
{
    buffer_free(&writer->chunk);
    buffer_free(&writer->chunk_ids);
}

static int64_t find(struct history *history, const uint8_t *hash)
{
    return store_run(history, "SELECT id FROM contents WHERE hash = ?1", "h", hash);
}

static int64_t insert(struct history *history, const uint8_t *hash, uint64_t weight,
                      const void *data, size_t size)
{
    store_run(history, "INSERT INTO contents (hash, size, data) VALUES (?1, ?2, ?3)", "hib", hash,
              (int64_t)weight, data, size);
    return sqlite3_last_insert_rowid(history->database);
}

static int64_t store_chunk(struct content_writer *writer, const uint8_t *hash)
{
    struct history *history = writer->history;
    int64_t id = find(history, hash);
    if (id)
        return id;

    if (!history->compressor) {
        history->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(history->compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(history->compressor, ZSTD_c_checksumFlag, 1);
    }
    size_t capacity = ZSTD_compressBound(writer->chunk.size);
    owned_mem char *data = xrealloc(NULL, capacity);
    size_t size =
        ZSTD_compress2(history->compressor, data, capacity, writer->chunk.data, writer->chunk.size);
    if (ZSTD_isError(size))
        abort(); /* only for lack of memory */
    writer->stored += size;
    return insert(history, hash, size, data, size);
}

static void end_chunk(struct content_writer *writer)
{
    struct sha256_ctx context;
    uint8_t hash[CONTENT_HASH_SIZE];
    sha256_init(&context);
    sha256_update(&context, writer->chunk.size, (const uint8_t *)writer->chunk.data);
    sha256_digest(&context, sizeof(hash), hash);

    int64_t id = store_chunk(writer, hash);
    buffer_add(&writer->chunk_ids, &id, sizeof(id));
    buffer_truncate(&writer->chunk, 0);
}

static bool is_earlier_content(const struct content_writer *writer)
{
    struct sha256_ctx so_far = writer->whole;
    uint8_t hash[CONTENT_HASH_SIZE];
    sha256_digest(&so_far, sizeof(hash), hash);
    return memcmp(hash, writer->earlier->hash, sizeof(hash)) == 0;
}

void content_add(struct content_writer *writer, const void *bytes, size_t size)
{
    for (const uint8_t *next = bytes; size > 0;) {
        if (writer->chunk.size == CONTENT_CHUNK_SIZE)
            end_chunk(writer);

        size_t count = MIN(size, CONTENT_CHUNK_SIZE - writer->chunk.size);
        if (writer->size < writer->earlier->size)
            count = MIN(count, writer->earlier->size - writer->size);
        else if (writer->size == writer->earlier->size)
            writer->appends = is_earlier_content(writer);

        sha256_update(&writer->whole, count, next);
        buffer_add(&writer->chunk, next, count);
        writer->size += count;
        next += count;
        size -= count;
    }
}

void content_finish(struct content_writer *writer, struct saved_version *version)
{
    version->size = writer->size;
    sha256_digest(&writer->whole, CONTENT_HASH_SIZE, version->hash);
    if (writer->size <= CONTENT_CHUNK_SIZE) {
        store_chunk(writer, version->hash);
        return;
    }

    end_chunk(writer);
    if (find(writer->history, version->hash))
        return;
    int64_t content = insert(writer->history, version->hash, writer->stored, NULL, 0);
    for (size_t at = 0; at < writer->chunk_ids.size; at += sizeof(int64_t)) {
        int64_t chunk;
        memcpy(&chunk, writer->chunk_ids.data + at, sizeof(chunk));
        store_run(writer->history, "INSERT INTO parts VALUES (?1, ?2, ?3)", "iii", content,
                  (int64_t)(at / sizeof(chunk)), chunk);
    }
}
