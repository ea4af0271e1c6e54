#include "space/jit.h"

#include "base/text.h"

static const char for_java[] = "to name Java's [generated code], run `jcmd PID Compiler.perfmap` (JDK 17 or "
			       "later) before the capture "
			       "ends; for whole stacks, start java with -XX:+PreserveFramePointer";

static const char for_node[] = "to name JavaScript's [generated code], start node with --perf-basic-prof "
			       "--interpreted-frames-native-stack, which NODE_OPTIONS can also give";

/* The name may go on with a version, or with the mark of a deleted file. */
static bool runs(const struct maps *maps, const char *name)
{
	vec_each (mapping, &maps->mappings) {
		const char *file = path_base(mapping->path);
		if (mapping_executable(mapping) && text_starts(file, name) &&
		    strchr("0123456789.- ", file[strlen(name)]))
			return true;
	}
	return false;
}

const char *jit_naming_advice(const struct maps *maps)
{
	/* OpenJ9 has a libjvm too, but neither that command nor that flag. */
	if (runs(maps, "libjvm") && !runs(maps, "libj9vm"))
		return for_java;
	return runs(maps, "node") || runs(maps, "nodejs") || runs(maps, "libnode") ? for_node : NULL;
}
