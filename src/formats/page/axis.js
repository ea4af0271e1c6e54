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

// Each row's value between two times. It clips and rounds as profile/slice.c does, to give the same figures.
function slice(column, [from, to]) {
  const sums = new Float64Array(axis.rowOf.length), values = new Float64Array(stacks.length);
  for (let i = 0; i < axis.count; i++) {
    const start = axis.start[i], wall = axis.wall[i], inside = Math.min(start + wall, to) - Math.max(start, from);
    if (wall ? inside <= 0 : start < from || start >= to) continue;
    sums[axis.sample[i]] += spanValue(axis.sample[i], column, inside, wall ? Math.floor(axis.cpu[i] * inside / wall) : axis.cpu[i]);
  }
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
