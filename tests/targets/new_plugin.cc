// A library whose blocks are large enough to be sampled.
extern "C" void new_and_delete()
{
	struct large {
		char bytes[8 << 20];
	};
	large *volatile one = new large;
	char *volatile many = new char[sizeof(large)];
	delete one;
	delete[] many;
}
