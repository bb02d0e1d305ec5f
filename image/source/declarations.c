#include "image/source/declarations.h"

#include "base/cache.h"
#include "image/internal.h"

struct row {
    uint32_t line;
    uint32_t also_inlined;
}; /* and then the file's name, or "" */

bool declarations_unpack(const struct image *image, struct cursor bytes, declaration_vec *declarations)
{
    for (struct row row; cursor_left(&bytes) && cursor_read(&bytes, &row, sizeof row);) {
        const char *path = cursor_string(&bytes);
        VEC_PUSH(declarations, (struct declaration){{*path ? path : NULL, row.line}, row.also_inlined != 0});
    }
    if (bytes.failed || declarations->count != image->functions.count)
        VEC_FREE(declarations);
    return declarations->count > 0;
}

bool declarations_recall(const struct image *image, struct filemap *file, declaration_vec *declarations)
{
    uint64_t stamp = 0;
    AUTO_FREE char *name = debug_cache_name(image, "functions", &stamp);
    return name && declarations_unpack(image, cache_read(name, stamp, file), declarations);
}

bool declarations_are_kept(const struct image *image)
{
    AUTO_FREE char *name = debug_cache_name(image, "functions", &(uint64_t){0});
    return name != NULL;
}

void declarations_keep(const struct image *image, const declaration_vec *declarations)
{
    uint64_t stamp = 0;
    AUTO_FREE char *name = debug_cache_name(image, "functions", &stamp);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    AUTO_FCLOSE FILE *out = name ? open_memstream(&bytes, &size) : NULL;
    if (!out)
        return;
    VEC_EACH (declaration, declarations) {
        const char *path = declaration->place.file ? declaration->place.file : "";
        fwrite(&(struct row){declaration->place.line, declaration->also_inlined}, sizeof(struct row), 1, out);
        fwrite(path, strlen(path) + 1, 1, out);
    }
    if (fflush(out) == 0 && !ferror(out))
        cache_write(name, stamp, bytes, size);
}
