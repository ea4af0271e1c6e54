// One unit of a large C++ program. Its types are local, so that each linked copy keeps its own code.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{
struct Traits : std::regex_traits<char> {
};

struct Order {
	std::string name;
	long price;
};

long work()
{
	std::basic_regex<char, Traits> pattern("order-([0-9]+)7");
	std::unordered_map<long, Order> by_price;
	std::map<std::string, Order> by_name;
	std::vector<Order> all;
	for (long i = 0; i < 300; i++)
		all.push_back({ "order-" + std::to_string(i * 7919 % 1009), i });
	std::sort(all.begin(), all.end(), [](const Order &a, const Order &b) { return a.name < b.name; });
	for (const Order &order : all)
		if (std::regex_match(order.name, pattern))
			by_price[order.price] = by_name[order.name] = order;
	return static_cast<long>(by_price.size());
}

__attribute__((section("units"), used)) long (*const entry)() = work;
} // namespace
