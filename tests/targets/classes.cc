/* C++ objects of every shape, with known holders. A nudge makes 1,000 more Orders. */
#include "target.h"

#include <map>
#include <memory>
#include <vector>

namespace shop
{
struct Record {
	virtual ~Record() = default;
};
struct Audited {
	virtual ~Audited() = default;
	long stamp = 1;
};
struct Order : Record {
	char lines[200] = {};
};
struct Refund : Record, Audited {
};
struct Shared : virtual Record {
	long users = 0;
};
template <class Item> struct Box : Record {
	Item item{};
};
struct Shelf : Record {
	std::vector<Record *> stock;
};
} // namespace shop

namespace
{
struct Local : shop::Record {
};
} // namespace

std::map<int, shop::Record *> orders;
std::vector<shop::Record *> others;
shop::Shelf *volatile front_shelf, *volatile back_shelf;
shop::Order *volatile batches[3], *volatile wrapped[7];

NAMED static void fill()
{
	for (int i = 0; i < 3000; i++)
		orders[i] = new shop::Order;
	for (int i = 0; i < 100; i++) {
		others.push_back(new shop::Refund);
		others.push_back(new shop::Shared);
		others.push_back(new shop::Box<std::vector<int>>);
		others.push_back(new Local);
	}
	for (auto &block : wrapped)
		block = new (static_cast<char *>(calloc(1, 300)) + 24) shop::Order;
	for (auto &batch : batches)
		batch = new shop::Order[5];
	front_shelf = new shop::Shelf;
	back_shelf = new shop::Shelf;
	front_shelf->stock.reserve(500);
	back_shelf->stock.reserve(500);
	for (int i = 0; i < 500; i++) {
		front_shelf->stock.push_back(new shop::Box<long>);
		back_shelf->stock.push_back(front_shelf->stock.back());
	}
}

NAMED static shop::Record *make_box()
{
	return new shop::Box<char>;
}

int main()
{
	fill();
	shop::Record *volatile current = make_box();
	for (int round = 1; current; round++) {
		ready();
		await_nudge();
		for (int i = 0; i < 1000; i++)
			orders[10000 * round + i] = new shop::Order;
	}
}
