// The descriptor that a target gives us for its counters is opened for writing, perhaps by root.
#include "tests/unit/unit.h"
#include "tracer/control/slabs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_taken(int their_fd)
{
    assert_true(their_fd >= 0);
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = slabs_open(getpid(), their_fd, &fd);
    assert_true(error ? fd < 0 : write(fd, "x", 1) == 1);
    return !error;
}

static void only_an_empty_memfd_is_taken(void **state)
{
    (void)state;
    AUTO_CLOSE int memory = memfd_create("tripline", MFD_CLOEXEC);
    assert_true(is_taken(memory));
    assert_false(is_taken(memory));
}

static void a_file_with_a_name_or_a_device_is_not(void **state)
{
    (void)state;
    char path[] = P_tmpdir "/tripline-slabs-XXXXXX";
    close(mkstemp(path));
    AUTO_CLOSE int handle = open(path, O_PATH);
    bool is_file_taken = is_taken(handle);
    unlink(path);
    assert_false(is_file_taken);
    AUTO_CLOSE int device = open("/dev/null", O_RDONLY);
    assert_false(is_taken(device));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_an_empty_memfd_is_taken),
                                       cmocka_unit_test(a_file_with_a_name_or_a_device_is_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
