/* Exceptions, templates and virtual calls, for comparison with gcov. */
#include <cstdio>

namespace {

long total;

struct Guard {
    Guard() { total++; }
    ~Guard()
    {
        total += 2;
    }
};

struct Shape {
    virtual int sides() const = 0;
};

struct Square : Shape {
    int sides() const override
    {
        return 4;
    }
};

template <typename T> T larger(T a, T b)
{
    if (a > b)
        return a;
    return b;
}

void may_throw(int n)
{
    if (n % 4 == 0)
        throw n;
    if (n % 7 == 0)
        throw 1.5;
    total++;
}

void cleans_up(int n)
{
    Guard guard;
    may_throw(n);
    total += 3;
}

void catches(int n)
{
    try {
        cleans_up(n);
        total += 5;
    } catch (int thrown) {
        total += thrown;
    } catch (const char *) {
        total = 0;
    } catch (...) {
        total--;
    }
}

} // namespace

int main()
{
    Square square;
    const Shape &shape = square;
    for (int n = 0; n < 50; n++) {
        catches(n);
        total += larger(n, 20) + static_cast<long>(larger(n * 0.5, 3.0));
        if (n % 2)
            total += shape.sides();
    }
    std::printf("%ld\n", total);
    return 0;
}
