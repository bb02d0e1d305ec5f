/* Images of this very process, whole and damaged. IMAGE_TEST_FILE and IMAGE_TEST_ROUNDS widen the damage. */
#include "base/proc.h"
#include "image/flow.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    uint8_t *bytes;
    size_t size;
};

static struct file read_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    struct file file = {alloc_zeroed((size_t)status.st_size, 1), (size_t)status.st_size};
    assert_int_equal(read(fd, file.bytes, file.size), file.size);
    return file;
}

/* Asks everything, and checks what image.h promises of any file. Returns the number of functions. */
static size_t examine(struct image *image)
{
    size_t count, available;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct image_function *function = &functions[i];
        assert_non_null(image_bytes(image, function->address, &available));
        assert_in_range(function->size, 1, available);
        assert_true(i + 1 == count || function->address.value + function->size <= function[1].address.value);
        assert_ptr_equal(image_function_at(image, function->address), function);
        free(image_function_name(image, function));
    }
    assert_non_null(image_flow(image));
    return count;
}

static void a_running_function_is_found_through_its_mapping(UNUSED_STATE)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    assert_null(mappings_read(getpid(), &mappings));
    run_addr address = RUN_ADDR((uintptr_t)image_bias);
    const struct mapping *mapping = mappings_find(&mappings, address);
    AUTO_CLOSE int fd = open(mapping->path, O_RDONLY);
    AUTO_IMAGE struct image *image = NULL;
    assert_null(image_open(fd, mapping->path, NULL, &image));

    uint64_t bias;
    assert_true(image_bias(image, mapping->start, mapping->offset, &bias));
    const struct image_function *function = image_function_named(image, "image_bias");
    assert_int_equal(elf_to_run(function->address, bias).value, address.value);
    assert_true(image_imports(image, "getpid"));
    assert_false(image_imports(image, "image_bias"));
}

static void the_vdso_opens_from_memory(UNUSED_STATE)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    assert_null(mappings_read(getpid(), &mappings));
    const struct mapping *vdso = mappings_find(&mappings, RUN_ADDR(getauxval(AT_SYSINFO_EHDR)));
    if (!vdso) {
        print_message("this kernel has no vdso\n");
        skip();
        return;
    }
    AUTO_IMAGE struct image *image = NULL;
    assert_null(
        image_open_memory((void *)vdso->start.value, vdso->end.value - vdso->start.value, "[vdso]", &image));
    assert_string_equal(image_function_named(image, "__vdso_clock_gettime")->symbol, "clock_gettime");
}

static void a_file_that_shrinks_after_opening_is_harmless(UNUSED_STATE)
{
    struct file file = read_file("/proc/self/exe");
    AUTO_CLOSE int fd = memfd_create("shrinks", 0);
    assert_int_equal(write(fd, file.bytes, file.size), file.size);
    free(file.bytes);
    AUTO_IMAGE struct image *image = NULL;
    assert_null(image_open(fd, "shrinks", NULL, &image));
    assert_int_equal(ftruncate(fd, 0), 0);

    assert_true(examine(image) > 100);
    size_t available;
    assert_int_equal(*image_bytes(image, image_function_named(image, "main")->address, &available), 0);
}

/* Damage comes in bursts, and often in the headers at the two ends. */
static void damage(struct file *file, unsigned *seed)
{
    size_t anywhere = (size_t)rand_r(seed) % file->size, near_end = anywhere % 2500;
    size_t places[] = {anywhere, anywhere, anywhere % 0x8000, anywhere % 1000, file->size - 1 - near_end};
    size_t place = places[(size_t)rand_r(seed) % COUNT_OF(places)];
    for (int left = 1 + rand_r(seed) % 8; left && place < file->size; left--, place++)
        file->bytes[place] = (uint8_t[]){0, 0xff, (uint8_t)rand_r(seed)}[rand_r(seed) % 3];
}

static void a_damaged_file_gives_an_error_or_sound_functions(UNUSED_STATE)
{
    const char *path = getenv("IMAGE_TEST_FILE"), *wanted = getenv("IMAGE_TEST_ROUNDS");
    struct file whole = read_file(path ? path : "/proc/self/exe");
    unsigned long rounds = wanted ? strtoul(wanted, NULL, 10) : 300, opened = 0;
    for (unsigned round = 0; round < rounds; round++) {
        unsigned seed = round;
        struct file file = {alloc_copy(whole.bytes, whole.size), whole.size};
        for (unsigned bursts = 1U << (round % 8); bursts; bursts--)
            damage(&file, &seed);
        size_t size = round % 5 ? file.size : (size_t)rand_r(&seed) % file.size;
        AUTO_IMAGE struct image *image = NULL;
        AUTO_ERROR struct error *error = image_open_memory(file.bytes, size, "damaged", &image);
        opened += !error && examine(image);
        free(file.bytes);
    }
    free(whole.bytes);
    assert_in_range(opened, rounds / 4, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_function_is_found_through_its_mapping),
        cmocka_unit_test(the_vdso_opens_from_memory),
        cmocka_unit_test(a_file_that_shrinks_after_opening_is_harmless),
        cmocka_unit_test(a_damaged_file_gives_an_error_or_sound_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
