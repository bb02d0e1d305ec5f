/* cmocka, with the headers that it wants first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The parameter list of a test that has no fixture. */
#define UNUSED_STATE void **state __attribute__((unused))
