// The leaking server of docs/memory.md. Build it with: c++ -O2 -g -o shop shop.cc
#include <cstdio>
#include <map>
#include <string>
#include <unistd.h>
#include <vector>

struct Session {
	virtual ~Session() = default;
	std::string user = "user";
	std::vector<char> buffer = std::vector<char>(8000);
};

static std::map<long, Session *> sessions;
static std::vector<std::string> audit_log;

[[gnu::noinline]] static void open_session(long id)
{
	sessions[id] = new Session;
}

[[gnu::noinline]] static void close_session(long id, bool failed)
{
	if (failed)
		audit_log.emplace_back(900, '!');
	else
		delete sessions[id];
	sessions.erase(id);
}

int main()
{
	puts("ready");
	fflush(stdout);
	// It ends after leaking 2 GB, in about two minutes.
	for (long id = 0; id < 1000000; id++) {
		open_session(id);
		close_session(id, id % 4 == 0);
		if (id % 10 == 0)
			usleep(1000);
	}
}
