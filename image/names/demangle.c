#include "image/demangle.h"

#include "base/vec.h"
#include "image/names/rust.h"

#include <setjmp.h>

#define MAX_NAME_BYTES ((size_t)1 << 20)

/* From the C++ runtime, whose header is not C. Only its static library has the second. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);
int __gcclibcxx_demangle_callback(const char *symbol, void (*write)(const char *, size_t, void *),
                                  void *context) __attribute__((weak));

struct writer {
    VEC(char) name;
    jmp_buf enough;
};

/* A symbol may repeat its own parts, so a short one can stand for gigabytes. The runtime has nothing on the
 * heap that the jump would lose. */
static void write_piece(const char *bytes, size_t size, void *context)
{
    struct writer *writer = context;
    if (writer->name.count + size > MAX_NAME_BYTES)
        longjmp(writer->enough, 1);
    VEC_RESERVE(&writer->name, writer->name.count + size + 1);
    memcpy(writer->name.items + writer->name.count, bytes, size);
    writer->name.count += size;
}

static bool write_name(const char *symbol, struct writer *writer)
{
    if (setjmp(writer->enough))
        return false;
    return __gcclibcxx_demangle_callback(symbol, write_piece, writer) == 0;
}

static char *ask_runtime(const char *symbol)
{
    if (!__gcclibcxx_demangle_callback)
        return __cxa_demangle(symbol, NULL, NULL, &(int){0});
    struct writer writer = {0};
    if (write_name(symbol, &writer))
        VEC_PUSH(&writer.name, '\0');
    else
        VEC_FREE(&writer.name);
    return writer.name.items;
}

static char *demangle_cxx(const char *symbol)
{
    char *name = ask_runtime(symbol);
    const char *suffix = strpbrk(symbol, ".@");
    if (name || !suffix)
        return name;
    /* The runtime knows GCC's clone suffixes, and gives up on the whole symbol for any other. */
    AUTO_FREE char *stem = text_format("%.*s", (int)(suffix - symbol), symbol);
    AUTO_FREE char *stem_name = ask_runtime(stem);
    if (!stem_name)
        return NULL;
    return *suffix == '.' ? text_format("%s [clone %s]", stem_name, suffix)
                          : text_format("%s%s", stem_name, suffix);
}

/* In __module_MOD_procedure, where "_MOD_" is; or NULL. gfortran writes the names in lower case. */
static const char *fortran_separator(const char *symbol)
{
    if (strncmp(symbol, "__", 2) != 0 || symbol[2] < 'a' || symbol[2] > 'z')
        return NULL;
    const char *separator = symbol + strspn(symbol, "abcdefghijklmnopqrstuvwxyz0123456789_.$") - 1;
    return strncmp(separator, "_MOD_", 5) == 0 && separator[5] ? separator : NULL;
}

static char *demangle_fortran(const char *symbol)
{
    const char *separator = fortran_separator(symbol);
    if (!separator)
        return NULL;
    return text_format("%.*s::%s", (int)(separator - symbol - 2), symbol + 2, separator + 5);
}

/* The prefix decides, because __cxa_demangle also takes bare types: it would turn `f` into `float`. */
static char *demangle_by_prefix(const char *symbol)
{
    if (strncmp(symbol, "_R", 2) == 0)
        return demangle_rust_v0(symbol);
    if (strncmp(symbol, "_Z", 2) != 0)
        return demangle_fortran(symbol);
    char *name = demangle_rust_legacy(symbol);
    return name ? name : demangle_cxx(symbol);
}

char *demangle(const char *symbol)
{
    char *name = demangle_by_prefix(symbol);
    return name ? name : text_copy(symbol);
}

bool demangle_may_change(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' || fortran_separator(symbol));
}

bool demangle_may_invent(const char *word)
{
    static const char vocabulary[] =
        /* C++ types and the standard library's abbreviations */
        "void bool char wchar_t char8_t char16_t char32_t unsigned short int long __int128 float __float128 "
        "double half decimal _Float bfloat _Complex _Imaginary _Accum _Fract _Sat __vector auto decltype "
        "nullptr const volatile restrict std allocator basic_string basic_istream basic_ostream "
        "basic_iostream char_traits boolean byte "
        /* C++ names and expressions */
        "operator new delete co_await sizeof alignof typeid noexcept throw true false this ull static_cast "
        "dynamic_cast const_cast reinterpret_cast transaction_safe anonymous namespace lambda unnamed type "
        "parm default arg abi clone string literal template typename class requires friend "
        /* C++ symbols that the compiler makes */
        "non-virtual covariant return thunk to construction vtable VTT typeinfo name guard variable for TLS "
        "init wrapper function reference temporary hidden alias transaction global constructors destructors "
        "keyed parameter object initializer module java resource Class "
        /* Rust */
        "closure shim dyn mut unsafe extern str isize usize";
    return strstr(vocabulary, word) != NULL;
}
