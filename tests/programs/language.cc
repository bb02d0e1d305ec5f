// A C++ program that knows its own counts, under the names that a C++ programmer expects.
#include <atomic>
#include <cstdio>
#include <execinfo.h>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

extern "C" char __executable_start, etext;

static std::map<std::string, long> tallies;
static volatile long sink;

namespace geometry
{

struct Named {
    virtual long letters() const = 0;
};

struct Shape {
    virtual long area() const = 0;
};

// Shape is its second base, so area() is reached through a thunk.
struct Square : Named, Shape {
    long side = 3;
    long letters() const override;
    long area() const override;
    long operator()(long scale) const;
};

OPAQUE long Square::letters() const
{
    return 6;
}

OPAQUE long Square::area() const
{
    return side * side;
}

OPAQUE long Square::operator()(long scale) const
{
    return side * scale;
}

template <typename T> struct Box {
    __attribute__((noinline)) static T twice(T value)
    {
        sink = 1;
        return value + value;
    }
};
template struct Box<long>;
template struct Box<double>;

OPAQUE long scale(int n)
{
    return n * 2;
}

OPAQUE long scale(double n)
{
    return long(n * 3);
}

} // namespace geometry

struct Guard {
    ~Guard();
};

OPAQUE Guard::~Guard()
{
    sink = sink + 1;
}

OPAQUE long fail(long n)
{
    if (n % 2)
        throw std::runtime_error("odd");
    return n;
}

// When optimized, these have a call in their first five bytes.
OPAQUE long relay(long n)
{
    return fail(n) + 1;
}

OPAQUE long relay_to(long n, long (*next)(long))
{
    return next(n) + 1;
}

OPAQUE long guarded(long n)
{
    Guard guard;
    return relay_to(n, relay);
}

OPAQUE long rethrowing(long n)
{
    try {
        return guarded(n);
    } catch (...) {
        throw;
    }
}

OPAQUE long print_backtrace(long)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    for (int i = 0; i < count; i++) {
        char *frame = static_cast<char *>(frames[i]);
        printf("%lx ", frame >= &__executable_start && frame < &etext ? frame - &__executable_start : 0);
    }
    return puts("");
}

static long throw_often()
{
    long sum = 0;
    for (long n = 0; n < 50; n++) {
        try {
            sum += rethrowing(n);
        } catch (const std::exception &error) {
            sum += error.what()[0];
        }
    }
    return sum;
}

static void exceptions()
{
    std::atomic<long> sum{0};
    std::thread other([&] { sum += throw_often(); });
    sum += throw_often();
    other.join();
    printf("%ld\n", sum.load());
    relay_to(0, print_backtrace);
    for (auto name : {"rethrowing(long)", "guarded(long)", "relay(long)", "fail(long)", "Guard::~Guard()"})
        tallies[name] += 100;
    tallies["relay_to(long, long (*)(long))"] += 101;
    tallies["__cxa_throw"] += 50;
    tallies["__cxa_rethrow"] += 50;
}

static void names()
{
    using namespace geometry;
    Square square;
    Named *volatile named = &square;
    Shape *volatile shape = &square;
    long (*volatile twice_long)(long) = Box<long>::twice;
    double (*volatile twice_double)(double) = Box<double>::twice;
    printf("%ld %ld %ld %ld\n", named->letters(), shape->area(), square(2), scale(1) + scale(2) + scale(1.5));
    printf("%ld %g\n", twice_long(4), twice_double(1) + twice_double(2));
    tallies["geometry::Square::letters() const"] += 1;
    tallies["non-virtual thunk to geometry::Square::area() const"] += 1;
    tallies["geometry::Square::operator()(long) const"] += 1;
    tallies["geometry::scale(int)"] += 2;
    tallies["geometry::scale(double)"] += 1;
    tallies["geometry::Box<long>::twice(long)"] += 1;
    tallies["geometry::Box<double>::twice(double)"] += 2;
}

int main()
{
    for (auto checkpoint : {"ready", "done"}) {
        puts(checkpoint);
        fflush(stdout);
        getchar();
        exceptions();
        names();
        for (auto &[name, calls] : tallies)
            printf("calls %s %ld\n", name.c_str(), calls);
        tallies.clear();
    }
}
