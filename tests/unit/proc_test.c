#include "base/proc.h"
#include "tests/unit/unit.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const char maps[] = "00400000-00402000 r-xp 00001000 fd:01 77     /opt/my app/a\\012b (deleted)\n"
                           "not a mapping\n"
                           "00402000-00403000 rw-s 00000000 00:00 0 \n"
                           "00404000-00405000 r\n"
                           "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0      [vsyscall]";

static void mappings_keep_odd_paths_and_drop_odd_lines(UNUSED_STATE)
{
    AUTO_MAPPINGS struct mappings mappings;
    mappings_parse(text_copy(maps), &mappings);
    assert_int_equal(mappings.all.count, 3);
    const struct mapping *file = &mappings.all.items[0], *anonymous = file + 1;
    assert_string_equal(file->path, "/opt/my app/a\nb");
    assert_true(file->deleted && file->readable && file->executable && !file->writable && !file->shared);
    assert_int_equal(file->offset.value, 0x1000);
    assert_true(file_id_equal(file->file, (struct file_id){makedev(0xfd, 1), 77}));
    assert_string_equal(anonymous->path, "");
    assert_true(anonymous->shared && anonymous->writable && !anonymous->deleted);
    assert_string_equal(mappings.all.items[2].path, "[vsyscall]");
}

static void a_mapping_holds_its_start_and_not_its_end(UNUSED_STATE)
{
    AUTO_MAPPINGS struct mappings mappings;
    mappings_parse(text_copy(maps), &mappings);
    assert_null(mappings_find(&mappings, RUN_ADDR(0x3fffff)));
    assert_ptr_equal(mappings_find(&mappings, RUN_ADDR(0x401fff)), &mappings.all.items[0]);
    assert_ptr_equal(mappings_find(&mappings, RUN_ADDR(0x402000)), &mappings.all.items[1]);
    assert_null(mappings_find(&mappings, RUN_ADDR(0x403000)));
    assert_null(mappings_find(&mappings, RUN_ADDR(UINT64_MAX)));
}

static void the_file_behind_a_mapping_has_its_bytes(UNUSED_STATE)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    assert_null(mappings_read(getpid(), &mappings));
    const struct mapping *mapping = mappings_find(&mappings, RUN_ADDR((uintptr_t)maps));
    AUTO_CLOSE int fd = -1;
    assert_null(mapping_open(getpid(), mapping, &fd));
    char copy[sizeof maps];
    off_t offset = (off_t)((uintptr_t)maps - mapping->start.value + mapping->offset.value);
    assert_int_equal(pread(fd, copy, sizeof copy, offset), sizeof copy);
    assert_string_equal(copy, maps);
}

static bool opens_gone_mapping(const char *path, struct file_id file)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error =
        mapping_open(getpid(), &(struct mapping){.file = file, .path = path}, &fd);
    return !error;
}

/* As after a dlclose(), when only the path is left to go by. */
static void another_file_at_the_path_is_not_taken_for_the_mapped_one(UNUSED_STATE)
{
    char path[] = "/dev/shm/tripline-mapped-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    AUTO_FREE char *link = text_format("%s.link", path);
    struct stat status;
    assert_true(fstat(fd, &status) == 0 && symlink(path, link) == 0);
    bool opens_same = opens_gone_mapping(path, (struct file_id){status.st_dev, status.st_ino});
    bool opens_other = opens_gone_mapping(path, (struct file_id){status.st_dev, status.st_ino + 1});
    bool opens_namesake = opens_gone_mapping(link, (struct file_id){status.st_dev + 1, status.st_ino});
    unlink(link);
    unlink(path);
    assert_true(opens_same);
    assert_false(opens_other);
    assert_false(opens_namesake);
}

static void a_name_with_parentheses_does_not_shift_the_fields(UNUSED_STATE)
{
    assert_int_equal(prctl(PR_SET_NAME, "a) Z (b"), 0);
    AUTO_FREE char *name = proc_thread_name(getpid());
    AUTO_FREE char *stat = proc_read(getpid(), "stat", NULL);
    assert_string_equal(name, "a) Z (b");
    assert_int_equal(proc_state(getpid()), 'R');
    assert_int_equal(strtol(proc_stat_field(stat, 4), NULL, 10), getppid());
    assert_null(proc_stat_field(stat, 1000));
}

static void proc_agrees_with_the_system_calls(UNUSED_STATE)
{
    AUTO_FREE char *status = proc_read(getpid(), "status", NULL);
    assert_int_equal(proc_status_number(status, "Pid", 10, 0), getpid());
    assert_int_equal(proc_status_number(status, "Absent", 10, 42), 42);
    assert_int_equal(proc_auxv(getpid(), AT_ENTRY), getauxval(AT_ENTRY));
    assert_int_equal(proc_live_thread(getpid()), getpid());
}

static void a_process_that_is_gone_has_empty_answers(UNUSED_STATE)
{
    const pid_t gone = INT32_MAX; /* above the kernel's limit */
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error = mappings_read(gone, &mappings);
    AUTO_FREE char *command = proc_command(gone);
    assert_non_null(error);
    assert_string_equal(command, "");
    assert_int_equal(proc_state(gone), 0);
    assert_int_equal(proc_live_thread(gone), 0);
}

static void a_shell_reads_a_quoted_command_back(UNUSED_STATE)
{
    AUTO_FREE char *plain = command_quote((char *[]){"ls", "-l", "a/b.c", NULL});
    assert_string_equal(plain, "ls -l a/b.c");
    AUTO_FREE char *command =
        command_quote((char *[]){"printf", "<%s>", "", "a b", "it's", "$HOME", "*", "\\", "\"\n", NULL});
    FILE *shell = popen(command, "r"); // NOLINT(cert-env33-c): the shell is the judge here
    char output[128] = {0};
    assert_true(fread(output, 1, sizeof output - 1, shell) > 0);
    assert_int_equal(pclose(shell), 0);
    assert_string_equal(output, "<><a b><it's><$HOME><*><\\><\"\n>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_keep_odd_paths_and_drop_odd_lines),
        cmocka_unit_test(a_mapping_holds_its_start_and_not_its_end),
        cmocka_unit_test(the_file_behind_a_mapping_has_its_bytes),
        cmocka_unit_test(another_file_at_the_path_is_not_taken_for_the_mapped_one),
        cmocka_unit_test(a_name_with_parentheses_does_not_shift_the_fields),
        cmocka_unit_test(proc_agrees_with_the_system_calls),
        cmocka_unit_test(a_process_that_is_gone_has_empty_answers),
        cmocka_unit_test(a_shell_reads_a_quoted_command_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
