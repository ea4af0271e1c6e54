/*
 * large_heap BLOCKS: that many blocks of 256 bytes on average, in a tree with links across it. One in a
 * hundred is lost. A thread allocates without a pause, and SIGUSR1 prints the longest time for which it could
 * not run.
 */
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <sys/prctl.h>
#include <vector>

struct Node {
	virtual ~Node() = default;
	Node *children[2] = {}, *peer = nullptr;
};

template <int bytes> struct Sized : Node {
	char payload[bytes - sizeof(Node)] = { 1 };
};

static Node *volatile root, *volatile latest;
static volatile sig_atomic_t asked;

static void grow(size_t count, std::mt19937 &random)
{
	std::vector<Node *> nodes;
	for (size_t i = 0; i < count; i++) {
		Node *node = latest = random() % 2 ? static_cast<Node *>(new Sized<120>) : new Sized<392>;
		if (i % 100 == 99)
			continue;
		if (!nodes.empty()) {
			nodes[(nodes.size() - 1) / 2]->children[nodes.size() % 2] = node;
			node->peer = nodes[random() % nodes.size()];
		}
		nodes.push_back(node);
	}
	root = nodes[0];
}

int main(int count, char **arguments)
{
	using clock = std::chrono::steady_clock;
	std::mt19937 random(1);
	grow(count > 1 ? strtoul(arguments[1], nullptr, 10) : 1, random);
	signal(SIGUSR1, [](int) { asked = 1; });
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
	std::vector<void *> passing(10000);
	std::chrono::duration<double> longest{};
	for (auto last = clock::now();;) {
		void *&slot = passing[random() % passing.size()];
		free(slot);
		slot = malloc(16 + random() % 2000);
		auto now = clock::now();
		longest = std::max<decltype(longest)>(longest, now - last);
		last = now;
		if (!asked)
			continue;
		printf("%f\n", longest.count());
		fflush(stdout);
		longest = {};
		asked = 0;
	}
}
