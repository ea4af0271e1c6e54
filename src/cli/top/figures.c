#include "cli/top/figures.h"

#include "profile/merge.h"

void top_figures_init(struct top_figures *figures)
{
	time_profile_init(&figures->all);
	time_profile_init(&figures->recent);
	time_profile_init(&figures->open);
	time_profile_init(&figures->fresh);
}

void top_figures_deinit(struct top_figures *figures)
{
	profile_deinit(&figures->all);
	profile_deinit(&figures->recent);
	profile_deinit(&figures->open);
	profile_deinit(&figures->fresh);
}

bool top_figures_gather(struct top_figures *figures, struct capture *capture, struct error *err)
{
	capture_collect(capture, &figures->fresh);
	scoped_profile fresh = figures->fresh;
	time_profile_init(&figures->fresh);
	figures->all.command = profile_add_text(&figures->all, capture->target.title);
	return profile_merge(&figures->all, &fresh, err) && profile_merge(&figures->open, &fresh, err);
}

bool top_figures_close_interval(struct top_figures *figures, int64_t least_ns, struct error *err)
{
	if (figures->open.facts.duration_ns >= least_ns)
		time_profile_reset(&figures->recent);
	bool merged = profile_merge(&figures->recent, &figures->open, err);
	time_profile_reset(&figures->open);
	return merged;
}
