// Functions in every kind of scope.
#include <vector>

namespace Shop {
int opened() { return 1; }

namespace stock {
struct shelf {
    static int count() { return 2; }
    struct Label {
        int print() { return 3; }
    };
    bool operator<(const shelf &) const { return false; }
};

template <typename T> struct box {
    template <typename U> std::vector<T> open(U) { return {}; }
};

int tidy()
{
    return [] { return 4; }();
}
} // namespace stock
} // namespace Shop

namespace {
int hidden() { return 5; }
} // namespace

struct Till {
    int ring() { return 6; }
};

int main()
{
    using namespace Shop::stock;
    return Shop::opened() + shelf::count() + shelf::Label().print() + (shelf() < shelf()) +
           int(box<int>().open('c').size()) + tidy() + hidden() + Till().ring();
}
