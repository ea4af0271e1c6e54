// The time axis that html_axis.c wrote, and the figures of a part of it. Times are in microseconds.

const SCALE_BY_WALL = 0, SCALE_BY_CPU = 1, SCALE_UNPLACED = 2;
const axis = data.axis && unpackAxis(data.axis);

function unpackAxis({ samples, spans, ...rest }) {
  const count = spans.length / 4, [start, wall, cpu] = [0, 0, 0].map(() => new Float64Array(count)), sample = new Uint32Array(count);
  for (let i = 0, end = 0; i < count; i++) {
    start[i] = end + spans[4 * i];
    wall[i] = spans[4 * i + 1];
    cpu[i] = spans[4 * i + 2];
    sample[i] = spans[4 * i + 3];
    end = start[i] + wall[i];
  }
  const rowOf = samples.filter((_, at) => at % 2 === 0), scaleOf = samples.filter((_, at) => at % 2);
  return { ...rest, count, start, wall, cpu, sample, rowOf, scaleOf };
}

const scaleAt = (sample, column) => 2 * (axis.scaleOf[sample] * columns.length + column);

function spanValue(sample, column, wall, cpu) {
  const at = scaleAt(sample, column), kind = axis.scales[at];
  return kind === SCALE_UNPLACED ? 0 : axis.scales[at + 1] * (kind === SCALE_BY_CPU ? cpu : wall);
}

const threadOf = span => stacks[axis.rowOf[axis.sample[span]]].thread;
const overlap = (start, length, [from, to]) => Math.max(Math.min(start + length, to) - Math.max(start, from), 0);

function valueWithin(span, column, range) {
  const start = axis.start[span], wall = axis.wall[span], inside = overlap(start, wall, range);
  if (wall ? !inside : start < range[0] || start >= range[1]) return 0;
  return spanValue(axis.sample[span], column, inside, wall ? Math.floor(axis.cpu[span] * inside / wall) : axis.cpu[span]);
}

// By thread: the factor that gives it just the share of its wall time that its spans have in the range.
function fitToRange(range) {
  const LONGEST_GAP = 1e6, column = Math.max(columns.findIndex(({ word }) => word === "wall"), 0);
  const sums = threads.map(() => ({ all: 0, inside: 0, allTime: 0, insideTime: 0, end: -Infinity }));
  for (let i = 0; i < axis.count; i++) {
    const own = sums[threadOf(i)], start = axis.start[i], wall = axis.wall[i];
    const gap = start > own.end && start - own.end < LONGEST_GAP ? start - own.end : 0;
    own.all += spanValue(axis.sample[i], column, wall, axis.cpu[i]);
    own.inside += valueWithin(i, column, range);
    own.allTime += wall + gap;
    own.insideTime += overlap(start - gap, wall + gap, range);
    own.end = Math.max(own.end, start + wall);
  }
  return sums.map(own => own.inside > 0 && own.insideTime > 0 ? own.all * own.insideTime / own.allTime / own.inside : 1);
}

// Each row's value between two times. It clips, fits and rounds as profile/slice.c does, to give the same figures.
function slice(column, [from, to]) {
  const sums = new Float64Array(axis.rowOf.length), values = new Float64Array(stacks.length), range = [from, to];
  const fits = columns[column].word === "cpu" ? null : fitToRange(range);
  for (let i = 0; i < axis.count; i++) sums[axis.sample[i]] += valueWithin(i, column, range) * (fits ? fits[threadOf(i)] : 1);
  let total = 0, unplaced = 0;
  for (let sample = 0; sample < sums.length; sample++) {
    const at = scaleAt(sample, column), row = axis.rowOf[sample];
    const isUnplaced = axis.scales[at] === SCALE_UNPLACED;
    const sum = isUnplaced ? (to - from) / axis.end * axis.scales[at + 1] : sums[sample];
    values[row] += Math.round(total + sum) - Math.round(total);
    total += sum;
    if (isUnplaced && isShown(stacks[row])) unplaced += sum;
  }
  return { values, unplaced };
}
