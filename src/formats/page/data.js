"use strict";
// The profile as html.c wrote it. The scripts are joined into one, in the order of Makefile.am.

const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const nodes = data.nodes.map(([name, module, file, line, kind]) => ({ name, module, file, line, kind }));
const columns = data.columns.map(([title, unit, word]) => ({ title, unit, word }));
const stacks = unpackRows();
const threads = listThreads();

// What has been worked out from the data and the view.
const state = { matches: null, boxes: [] };

// Threads with the same stack share one array of frames.
function unpackRows() {
  const width = columns.length * (data.difference ? 2 : 1), rows = data.rows, all = [];
  let frames = [];
  for (let at = 0; at < rows.length; at += width) {
    const thread = rows[at++], shared = rows[at++], previous = frames;
    const length = shared + rows[at++];
    if (length > shared || length < previous.length) frames = new Array(length);
    for (let i = 0; i < length; i++) frames[i] = i < shared ? previous[i] : rows[at++];
    all.push({ row: all.length, thread, frames, values: at });
  }
  return all;
}

// Ids differ from run to run, so in a difference the threads of one name count as one, unless each of
// them is in both profiles.
function listThreads() {
  if (!data.difference) return data.threads.map(([title]) => title);
  const BEFORE = 1, AFTER = 2, BOTH = 3, sides = data.threads.map(() => 0), byName = new Map();
  for (const stack of stacks) columns.forEach((_, column) => {
    const change = data.rows[stack.values + column], base = data.rows[stack.values + columns.length + column];
    sides[stack.thread] |= (base ? BEFORE : 0) | (base + change ? AFTER : 0);
  });
  data.threads.forEach(([, name], id) => byName.has(name) ? byName.get(name).push(id) : byName.set(name, [id]));
  const titles = [], merged = [];
  for (const [name, ids] of byName) {
    const count = side => ids.filter(id => sides[id] & side).length, before = count(BEFORE), after = count(AFTER);
    const apart = ids.every(id => sides[id] === BOTH);
    const counts = !before ? "new" : !after ? "only in the base" : `${before} before, ${after} after`;
    if (!apart) titles.push(`${name || "unnamed"} (${counts})`);
    for (const id of ids) merged[id] = (apart ? titles.push(data.threads[id][0]) : titles.length) - 1;
  }
  for (const stack of stacks) stack.thread = merged[stack.thread];
  return titles;
}

function compareNames(a, b) {
  const left = nodes[a].name, right = nodes[b].name;
  return left < right ? -1 : +(left > right);
}
