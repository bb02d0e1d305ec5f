// Linked twice: the unit built with -DINLINING inlines what the other one keeps.
namespace shop {
struct Cart {
    int items;
    int doubled() const { return items * 2; }
    __attribute__((noinline)) int tripled() const;
};
}

#ifdef INLINING
int use(const shop::Cart &cart) { return cart.doubled(); }
#else
#include <map>
#include <string>

int shop::Cart::tripled() const { return items * 3; }

int (shop::Cart::*volatile kept)() const = &shop::Cart::doubled;

int main(int count, char **arguments)
{
    auto lambda = [](int value) __attribute__((noinline)) { return value * 5; };
    std::map<std::string, int> seen{{arguments[0], count}};
    return shop::Cart{lambda(count)}.tripled() == seen["x"];
}
#endif
