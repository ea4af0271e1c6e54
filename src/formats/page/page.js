"use strict";
// No tree is built. With the stacks sorted, a box is a range of them and its width a difference of
// running sums, so a redraw costs only what is visible.

const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const ROW_HEIGHT = 18, NARROWEST = 0.4, TABLE_STEP = 200;
const HUES = { python: 135, program: 28, library: 208 };
const HINT = "Click a box to zoom, or a row to find its function. Esc resets; / searches.";

const stacks = unpackRows();
const state = { path: [], sort: "cumulative", ascending: false, tableRows: TABLE_STEP, matches: null, boxes: [] };

// Threads with the same stack share one array of frames.
function unpackRows() {
  const width = data.columns.length * (data.difference ? 2 : 1), rows = data.rows, all = [];
  let frames = new Uint32Array(0);
  for (let at = 0; at < rows.length; at += width) {
    const thread = rows[at++], shared = rows[at++], previous = frames;
    const length = shared + rows[at++];
    if (length > shared || length < previous.length) frames = new Uint32Array(length);
    for (let i = 0; i < length; i++) frames[i] = i < shared ? previous[i] : rows[at++];
    all.push({ thread, frames, values: at });
  }
  return all;
}

function frameAt(stack, depth) {
  const frames = stack.frames;
  return depth >= frames.length ? -1 : frames[state.inverted ? frames.length - 1 - depth : depth];
}

const sortedStacks = new Map();
function inOrder() {
  if (!sortedStacks.has(state.inverted)) {
    const rank = new Uint32Array(data.nodes.length + 1);
    data.nodes.map((_, id) => id).sort((a, b) => compareNames(a, b) || a - b).forEach((id, at) => { rank[id + 1] = at + 1; });
    sortedStacks.set(state.inverted, stacks.slice().sort((a, b) => {
      for (let depth = 0; ; depth++) {
        const left = frameAt(a, depth), right = frameAt(b, depth);
        if (left !== right || left < 0) return rank[left + 1] - rank[right + 1];
      }
    }));
  }
  return sortedStacks.get(state.inverted);
}

function compareNames(a, b) {
  const left = data.nodes[a][0], right = data.nodes[b][0];
  return left < right ? -1 : +(left > right);
}

// In a difference a stack is as wide as the larger of before and after, so that what vanished shows too.
// Its threads count together, since their ids differ from run to run.
function weigh() {
  const column = +$("column").value, thread = +$("thread").value, count = data.nodes.length;
  state.inverted = $("invert").checked;
  state.unit = data.columns[column][1];
  const order = state.order = inOrder();
  const [values, bases, widths] = [0, 0, 0].map(() => new Float64Array(order.length + 1));
  const self = new Float64Array(count), cumulative = new Float64Array(count), seenIn = new Int32Array(count).fill(-1);
  let first = 0;
  order.forEach((stack, at) => {
    const shown = thread < 0 || stack.thread === thread;
    const value = shown ? data.rows[stack.values + column] : 0;
    const base = shown && data.difference ? data.rows[stack.values + data.columns.length + column] : 0;
    values[at + 1] = values[at] + value;
    bases[at + 1] = bases[at] + base;
    if (stack.frames !== order[first].frames) first = at;
    const before = bases[at + 1] - bases[first], change = values[at + 1] - values[first];
    widths[at + 1] = widths[first] + (data.difference ? Math.max(before, before + change) : Math.abs(change));
    if (!value) return;
    self[stack.frames[stack.frames.length - 1]] += value;
    for (const node of stack.frames) {
      if (seenIn[node] !== at) cumulative[node] += value;
      seenIn[node] = at;
    }
  });
  Object.assign(state, { values, bases, widths, self, cumulative });
  state.whole = data.difference ? bases[order.length] : values[order.length];
  search();
}

function quantity(value) {
  const sign = data.difference && value > 0 ? "+" : "";
  if (state.unit === "count" || !value) return sign + value.toLocaleString("en");
  const [step, names] = state.unit === "ns" ? [1000, ["ns", "\u00b5s", "ms", "s"]] : [1024, ["B", "KiB", "MiB", "GiB", "TiB"]];
  let at = 0;
  for (; at < names.length - 1 && Math.abs(value) >= 999.5; at++) value /= step;
  return `${sign}${at && Math.abs(value) < 999.5 ? value.toPrecision(3) : value.toFixed(0)} ${names[at]}`;
}

const share = value => state.whole ? `${(100 * value / state.whole).toFixed(1)}%` : "-";
const isDark = () => document.documentElement.classList.contains("dark");

function kindColour(kind, name = "") {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  const light = (isDark() ? 30 : 73) + (hash >>> 8) % 9;
  return kind in HUES ? `hsl(${HUES[kind] - 10 + hash % 21} ${isDark() ? 45 : 68}% ${light}%)` : `hsl(220 6% ${light + 4}%)`;
}

function changeColour(change) {
  const strength = Math.min(Math.abs(change), 1) ** 0.6;
  return `hsl(${change > 0 ? 4 : 150} ${65 * strength}% ${isDark() ? 26 + 12 * strength : 88 - 22 * strength}%)`;
}

function colour(box) {
  if (state.matches?.[box.node]) return isDark() ? "#a03cb4" : "#e796f5";
  if (data.difference) return changeColour(between(state.values, box) / between(state.widths, box));
  return box.node < 0 ? kindColour("marker") : kindColour(data.nodes[box.node][2], data.nodes[box.node][0]);
}

const between = (sums, range) => sums[range.end] - sums[range.start];

function* children(box) {
  const depth = box.depth;
  for (let start = box.start; start < box.end;) {
    const node = frameAt(state.order[start], depth);
    let low = start + 1, step = 1;
    while (low + step <= box.end && frameAt(state.order[low + step - 1], depth) === node) { low += step; step *= 2; }
    for (let high = Math.min(low + step, box.end); low < high;) {
      const middle = (low + high) >>> 1;
      if (frameAt(state.order[middle], depth) === node) low = middle + 1; else high = middle;
    }
    if (node >= 0) yield { node, start, end: low, depth: depth + 1, parent: box };
    start = low;
  }
}

function layOut() {
  const width = $("scroller").clientWidth;
  let zoomed = { node: -1, start: 0, end: state.order.length, depth: 0, x: 0, width };
  const boxes = state.boxes = [zoomed];
  for (const node of state.path) {
    const next = [...children(zoomed)].find(child => child.node === node && between(state.widths, child) > 0);
    if (!next) break;
    boxes.push(zoomed = Object.assign(next, { x: 0, width }));
  }
  state.zoomDepth = zoomed.depth;
  const scale = width / between(state.widths, zoomed);
  for (let at = boxes.length - 1; at < boxes.length; at++) {
    let x = boxes[at].x;
    for (const child of children(boxes[at])) {
      child.x = x;
      x += child.width = between(state.widths, child) * scale;
      if (child.width >= NARROWEST) boxes.push(child);
    }
  }
  $("reset").disabled = !zoomed.depth;
  $("extent").style.height = `${Math.max((boxes[boxes.length - 1].depth + 1) * ROW_HEIGHT - $("scroller").clientHeight, 0)}px`;
  draw();
}

const nameOf = box => box.node < 0 ? "all" : data.nodes[box.node][0];

function draw() {
  const canvas = $("flame"), { clientWidth: width, clientHeight: height, scrollTop } = $("scroller");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d"), ink = getComputedStyle(document.body).color;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px ui-monospace, monospace";
  const letter = pen.measureText("m").width;
  for (const box of state.boxes) {
    const y = box.depth * ROW_HEIGHT - scrollTop, room = Math.floor((box.width - 6) / letter), name = nameOf(box);
    if (y < -ROW_HEIGHT || y > height) continue;
    pen.globalAlpha = box.depth < state.zoomDepth ? 0.55 : 1;
    pen.fillStyle = colour(box);
    pen.fillRect(box.x, y, box.width - (box.width > 3), ROW_HEIGHT - 1);
    pen.fillStyle = ink;
    if (room >= 3) pen.fillText(name.length > room ? `${name.slice(0, room - 1)}\u2026` : name, box.x + 3, y + 13, box.width - 5);
  }
}

function boxAt(event) {
  const depth = Math.floor((event.offsetY + $("scroller").scrollTop) / ROW_HEIGHT);
  return state.boxes.find(box => box.depth === depth && event.offsetX >= box.x && event.offsetX < box.x + box.width);
}

function zoom(box) {
  state.path = [];
  for (; box?.parent; box = box.parent) state.path.unshift(box.node);
  layOut();
}

function describe(box) {
  if (!box) return HINT;
  const value = between(state.values, box), place = box.node < 0 ? "" : data.nodes[box.node][1];
  return `${quantity(value)} (${share(value)}${data.difference ? " of the base" : ""}) \u2003${nameOf(box)} \u2003${place}`;
}

function search() {
  const text = $("search").value;
  let test;
  try {
    const pattern = new RegExp(text, "i");
    test = name => name === text || pattern.test(name);
  } catch {
    test = name => name.includes(text);
  }
  const matches = state.matches = text ? data.nodes.map(([name]) => test(name)) : null;
  let matched = 0;
  if (matches) state.order.forEach((stack, at) => {
    if (stack.frames.some(node => matches[node])) matched += state.values[at + 1] - state.values[at];
  });
  $("matched").textContent = matches ? `${quantity(matched)} (${share(matched)})` : "";
  layOut();
  fillTable();
}

function element(tag, text, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function fillTable() {
  const ids = data.nodes.map((_, id) => id).filter(id => (state.cumulative[id] || state.self[id]) && (state.matches?.[id] ?? true));
  const figures = state[state.sort];
  ids.sort((a, b) => (figures ? Math.abs(figures[a]) - Math.abs(figures[b]) : compareNames(a, b)) * (state.ascending ? 1 : -1) || compareNames(a, b));
  $("rows").replaceChildren();
  for (const id of ids.slice(0, state.tableRows)) {
    const [name, place] = data.nodes[id], row = element("tr", "", $("rows"));
    for (const value of [state.cumulative[id], state.self[id]]) {
      const cell = element("td", value ? quantity(value) : "", row);
      element("small", value ? share(value) : "", cell);
      cell.style.setProperty("--share", `${Math.abs(100 * value / state.whole)}%`);
    }
    element("td", name, row).title = `${name}\n${place}`;
    row.onclick = () => {
      const exact = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
      $("search").value = $("search").value === exact ? "" : exact;
      search();
    };
  }
  $("more").hidden = ids.length <= state.tableRows;
  $("more").textContent = `Show more of the ${ids.length.toLocaleString("en")} functions`;
  for (const button of document.querySelectorAll("[data-sort]"))
    button.parentNode.ariaSort = button.dataset.sort !== state.sort ? null : state.ascending ? "ascending" : "descending";
}

function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  const kinds = Object.keys(HUES).filter(kind => data.nodes.some(node => node[2] === kind));
  const keys = data.difference ? [["grew", changeColour(1)], ["shrank", changeColour(-1)]] : kinds.map(kind => [kind, kindColour(kind)]);
  $("legend").replaceChildren();
  for (const [name, shade] of keys) element("span", name, $("legend")).style.background = shade;
}

function start() {
  const lines = Object.fromEntries(data.summary);
  $("title").textContent = document.title = [lines.Command, lines.Started, lines.Duration].filter(Boolean).join(" \u00b7 ") || "pidprof";
  for (const [title, text] of data.summary) {
    element("dt", title, $("summary"));
    element("dd", text, $("summary"));
  }
  data.columns.forEach(([title], at) => {
    const used = at === data.by || stacks.some(stack => data.rows[stack.values + at]);
    if (used) $("column").add(new Option(title, at, false, at === data.by));
  });
  ["All threads", ...data.threads].forEach((title, at) => $("thread").add(new Option(title, at - 1)));
  $("thread").hidden = data.threads.length < 2;
  $("status").textContent = HINT;

  $("column").onchange = $("thread").onchange = weigh;
  $("invert").onchange = () => { state.path = []; weigh(); };
  $("search").oninput = search;
  $("reset").onclick = () => zoom(null);
  $("theme").onclick = () => { setTheme(!isDark()); draw(); };
  $("more").onclick = () => { state.tableRows += 5 * TABLE_STEP; fillTable(); };
  $("flame").onclick = event => { if (boxAt(event)) zoom(boxAt(event)); };
  $("flame").onmousemove = event => { $("status").textContent = describe(boxAt(event)); };
  $("scroller").onscroll = draw;
  for (const button of document.querySelectorAll("[data-sort]")) button.onclick = () => {
    state.ascending = state.sort === button.dataset.sort ? !state.ascending : button.dataset.sort === "name";
    state.sort = button.dataset.sort;
    fillTable();
  };
  document.onkeydown = event => {
    if (event.key === "Escape") {
      $("search").value = "";
      state.path = [];
      search();
    } else if (event.key === "/" && event.target !== $("search")) {
      event.preventDefault();
      $("search").focus();
    }
  };
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  weigh();
  new ResizeObserver(layOut).observe($("scroller"));
}

start();
