// The strip: a lane of activity for each thread, on a ruler.

const LANE_HEIGHT = 16, RULER_HEIGHT = 16, LANE_LIMIT = 200;
const cpuColumn = columns.findIndex(({ word }) => word === "cpu");
const stripRange = () => view.strip ?? [0, axis.end];

// The busiest come first, after a lane (-1) for all. The chosen thread has one however little it ran.
function listLanes() {
  const used = threads.map(() => 0);
  if (cpuColumn >= 0) for (const stack of stacks) used[stack.thread] += data.rows[stack.values + cpuColumn];
  const lanes = threads.map((_, id) => id).sort((a, b) => used[b] - used[a]).filter((id, at) => at < LANE_LIMIT || id === view.thread);
  return threads.length > 1 ? [-1, ...lanes] : lanes;
}

// For each lane and bucket: the share of the time that was watched, was on a CPU, and matches the search.
function sumActivity(lanes, buckets) {
  const [from, to] = stripRange(), size = (to - from) / buckets, laneOf = new Int32Array(threads.length).fill(-1);
  const [watched, running, matching] = [0, 0, 0].map(() => new Float32Array(lanes.length * buckets));
  const matchColumn = columns[view.column].unit === "ns" ? view.column : -1;
  const add = (at, wall, ran, matched) => { watched[at] += wall; running[at] += ran; matching[at] += matched; };
  lanes.forEach((thread, lane) => { if (thread >= 0) laneOf[thread] = lane; });
  for (let i = 0; i < axis.count; i++) {
    const sample = axis.sample[i], row = axis.rowOf[sample], wall = axis.wall[i], cpu = axis.cpu[i];
    const length = Math.max(wall, cpu), first = (axis.start[i] - from) / size, last = first + length / size;
    if (!length || last <= 0 || first >= buckets) continue;
    const ran = cpuColumn < 0 ? cpu : spanValue(sample, cpuColumn, wall, cpu) / 1000, lane = laneOf[stacks[row].thread];
    const matched = !state.matchingRows?.[row] ? 0 : matchColumn < 0 ? wall : spanValue(sample, matchColumn, wall, cpu) / 1000;
    for (let bucket = Math.max(Math.floor(first), 0); bucket < Math.min(last, buckets); bucket++) {
      const part = (Math.min(last, bucket + 1) - Math.max(first, bucket)) / length;
      if (lane >= 0) add(lane * buckets + bucket, part * wall, part * ran, part * matched);
      if (lanes[0] < 0) add(bucket, part * wall, part * ran, part * matched);
    }
  }
  return { watched, running, matching };
}

function drawRuler(width) {
  const pen = penFor($("ruler"), width, RULER_HEIGHT), [from, to] = stripRange(), least = Math.max(80 * (to - from) / width, 1);
  const step = [1, 2, 5, 10].map(times => times * 10 ** Math.floor(Math.log10(least))).find(each => each >= least);
  Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: themeColour("faint") });
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = Math.round(width * (time - from) / (to - from)), text = `${time / 1e6} s`;
    pen.fillRect(x, 3, 1, RULER_HEIGHT);
    if (x + 4 + pen.measureText(text).width < width) pen.fillText(text, x + 4, 12);
  }
}

// Neighbours of one height are one rectangle, since with many threads those are most of the cost.
function drawBars(pen, heights, bottom, width) {
  const edge = bucket => Math.round(bucket * width / heights.length);
  for (let first = 0, next = 1; first < heights.length; next++) {
    if (heights[next] === heights[first]) continue;
    if (heights[first]) pen.fillRect(edge(first), bottom - heights[first], edge(next) - edge(first), heights[first]);
    first = next;
  }
}

function drawStrip() {
  const width = $("track").clientWidth, lanes = listLanes(), [from, to] = stripRange();
  if (!width) return;
  // A bucket of only a tick or two would draw the sampling, and not the thread.
  const buckets = Math.max(Math.floor(Math.min(width / 2, (to - from) / Math.max(axis.resolution, 4 * axis.tick, 1))), Math.ceil(width / 40));
  const { watched, running, matching } = sumActivity(lanes, buckets);
  const pen = penFor($("lanes"), width, lanes.length * LANE_HEIGHT);
  const layers = [[watched, themeColour("watched")], [running, themeColour("running")], [matching, matchColour()]];
  $("lane-names").replaceChildren();
  lanes.forEach((thread, lane) => {
    const name = element("div", threads[thread] ?? "All threads", $("lane-names"), thread === view.thread ? "chosen" : "");
    Object.assign(name, { title: name.textContent, onclick: () => change({ thread: view.thread === thread ? -1 : thread }) });
    const own = sums => sums.subarray(lane * buckets, (lane + 1) * buckets);
    const full = thread < 0 ? Math.max(1, ...own(running), ...own(matching)) : 1;
    for (const [sums, shade] of layers) {
      pen.fillStyle = shade;
      const height = sum => sum > 0 ? Math.max(Math.round((LANE_HEIGHT - 2) * (sums === watched ? 1 : Math.min(sum / full, 1))), 1) : 0;
      drawBars(pen, new Uint8Array(own(sums).map(height)), (lane + 1) * LANE_HEIGHT - 1, width);
    }
  });
  if (threads.length > LANE_LIMIT) element("div", `The ${LANE_LIMIT} busiest of ${threads.length}`, $("lane-names"));
  drawRuler(width);
}
