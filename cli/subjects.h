/* The files that a dry run looks at: one that the user named, or those that a process has loaded. */
#pragma once

#include "base/proc.h"
#include "image/image.h"

struct subject {
    struct image *image;
    struct file_id file;
    uint64_t bias;
    int fd;
};

typedef VEC(struct subject) subject_vec;

#define AUTO_SUBJECTS CLEANUP(subjects_free)

/* `name` is a path, or else a program on PATH. */
struct error *subjects_add_file(subject_vec *subjects, const char *name) MUST_CHECK;
/* The executable comes first. Reads only /proc. Says which of the files it cannot read, and goes on. */
struct error *subjects_add_process(subject_vec *subjects, pid_t pid) MUST_CHECK;
void subjects_free(subject_vec *subjects);
