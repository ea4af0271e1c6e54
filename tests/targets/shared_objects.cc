/* Objects that only make_shared's blocks hold, of classes with no vtable. */
#include "target.h"

#include <memory>
#include <vector>

namespace shop
{
struct Session {
	char cookie[100];
};
template <class Key, class Value> struct Entry {
	Key key;
	Value value;
};
} // namespace shop

std::vector<std::shared_ptr<shop::Session>> sessions;
std::vector<std::shared_ptr<shop::Entry<int, long>>> entries;

int main()
{
	for (int i = 0; i < 300; i++) {
		sessions.push_back(std::make_shared<shop::Session>());
		if (i % 3 == 0)
			entries.push_back(std::make_shared<shop::Entry<int, long>>());
	}
	for (;;) {
		ready();
		await_nudge();
	}
}
