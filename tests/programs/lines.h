#pragma once

static __attribute__((noinline)) int in_header(int value)
{
    return value * value;
}
