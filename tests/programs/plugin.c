/* A library whose constructor and IFUNC resolver run inside dlopen(). -DNAME= prefixes its functions. */
#include <stdio.h>

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)
#ifndef NAME
#define NAME plugin
#endif

static int resolved, constructed, worked;

static int JOIN(NAME, work)(void)
{
    return ++worked;
}

static int (*JOIN(NAME, resolver)(void))(void)
{
    resolved++;
    return JOIN(NAME, work);
}

static int picked(void) __attribute__((ifunc(TEXT(JOIN(NAME, resolver)))));

__attribute__((constructor)) static void JOIN(NAME, constructor)(void)
{
    constructed++;
    picked();
}

__attribute__((destructor)) static void JOIN(NAME, destructor)(void)
{
    const char *name = TEXT(NAME);
    printf("calls %s_resolver %d\ncalls %s_constructor %d\ncalls %s_work %d\ncalls %s_destructor 1\n", name,
           resolved, name, constructed, name, worked, name);
}

int plugin_run(void);
int plugin_run(void)
{
    return picked();
}
