/* The counts of branches, cases, calls and loops that ran, in words. */
#pragma once

#include "report/annotation/annotation.h"

typedef VEC(char *) annotation_notes;

annotation_notes annotation_notes_on_instruction(const struct annotation *annotation,
                                                 const struct annotated_instruction *instruction);
/* Leaves out the calls that all returned. */
annotation_notes annotation_notes_on_line(const struct annotation *annotation,
                                          const struct annotated_line *line);
void annotation_notes_free(annotation_notes *notes);
