// The view's figures. No tree is built. With the stacks sorted, a box is a range of them and its width a
// difference of running sums, so a redraw costs only what is visible.

const isShown = stack => view.thread < 0 || stack.thread === view.thread;
const between = (sums, range) => sums[range.end] - sums[range.start];

function frameAt(stack, depth) {
  const frames = stack.frames;
  return depth >= frames.length ? -1 : frames[view.inverted ? frames.length - 1 - depth : depth];
}

// By one frame at a time, since comparing whole stacks would walk their shared callers again and again.
// It is stable, which keeps the threads of one stack together.
function sortStacks(rank) {
  const all = stacks.slice();
  for (const ranges = [[0, all.length, 0]]; ranges.length;) {
    const [start, end, depth] = ranges.pop(), groups = new Map();
    for (let at = start; at < end; at++) {
      const key = rank[frameAt(all[at], depth) + 1];
      if (!groups.get(key)?.push(all[at])) groups.set(key, [all[at]]);
    }
    let at = start;
    for (const key of [...groups.keys()].sort((a, b) => a - b)) {
      const group = groups.get(key);
      if (key && group.length > 1) ranges.push([at, at + group.length, depth + 1]);
      for (const stack of group) all[at++] = stack;
    }
  }
  return all;
}

const sortedStacks = new Map();
function inOrder() {
  if (!sortedStacks.has(view.inverted)) {
    const rank = new Uint32Array(nodes.length + 1);
    nodes.map((_, id) => id).sort((a, b) => compareNames(a, b) || a - b).forEach((id, at) => { rank[id + 1] = at + 1; });
    sortedStacks.set(view.inverted, sortStacks(rank));
  }
  return sortedStacks.get(view.inverted);
}

function sumByNode(sums) {
  const self = new Float64Array(nodes.length), cumulative = new Float64Array(nodes.length);
  const seenIn = new Int32Array(nodes.length).fill(-1);
  if (sums) state.order.forEach(({ frames }, at) => {
    const value = sums[at + 1] - sums[at];
    if (!value) return;
    self[frames[frames.length - 1]] += value;
    for (let i = 0; i < frames.length; i++) {
      if (seenIn[frames[i]] !== at) cumulative[frames[i]] += value;
      seenIn[frames[i]] = at;
    }
  });
  return { self, cumulative };
}

// In a difference a stack is as wide as the larger of before and after, so that what vanished shows too.
// Its threads count together, since their ids differ from run to run.
function weigh() {
  const order = state.order = inOrder(), part = view.time && slice(view.column, view.time);
  const [values, bases, widths] = [0, 0, 0].map(() => new Float64Array(order.length + 1));
  const scale = view.scaled ? data.duration / data.baseDuration : 1;
  let first = 0;
  order.forEach((stack, at) => {
    const shown = isShown(stack);
    const value = !shown ? 0 : part ? part.values[stack.row] : data.rows[stack.values + view.column];
    const base = shown && data.difference ? data.rows[stack.values + columns.length + view.column] : 0;
    values[at + 1] = values[at] + (value + base - scale * base);
    bases[at + 1] = bases[at] + scale * base;
    if (stack.frames !== order[first].frames) first = at;
    const before = bases[at + 1] - bases[first], grown = values[at + 1] - values[first];
    widths[at + 1] = widths[first] + (data.difference ? Math.max(before, before + grown) : Math.abs(grown));
  });
  Object.assign(state, { values, bases, widths, unplaced: part?.unplaced ?? 0, byNode: sumByNode(values), baseByNode: sumByNode(data.difference && bases) });
  state.whole = data.difference ? bases[order.length] : values[order.length];
}
