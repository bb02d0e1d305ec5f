// Stands in for libFuzzer: gives a harness each file that is named, once, and says how many there were.
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static void replay(const char *path)
{
    FILE *file = fopen(path, "rb");
    struct stat status;
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    // Of the exact size, so that a sanitizer sees a read beyond it.
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size ? size : 1);
    REQUIRE(data && fread(data, 1, size, file) == size);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    fprintf(stderr, "replayed %d\n", argc - 1);
    return 0;
}
