// The flame graph: its layout, its drawing, and moving in it with the mouse and the keyboard.

const ROW_HEIGHT = 18, NARROWEST = 0.4;
const nameOf = box => box.node < 0 ? "all" : nodes[box.node].name;

function pathOf(box) {
  const path = [];
  for (; box.parent; box = box.parent) path.push(box.node);
  return path.reverse();
}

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
  for (const node of view.path) {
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
  // The keyboard's box stays the same function, or becomes its nearest caller that is still there.
  const cursorPath = state.cursor ? pathOf(state.cursor) : view.path;
  state.cursor = boxes.reduce((found, box) => box.parent === found && box.node === cursorPath[found.depth] ? box : found);
  $("extent").style.height = `${Math.max((boxes[boxes.length - 1].depth + 1) * ROW_HEIGHT - $("scroller").clientHeight, 0)}px`;
  draw();
}

function colour(box) {
  if (state.matches?.[box.node]) return matchColour();
  if (data.difference) return changeColour(between(state.values, box) / between(state.widths, box) || 0);
  return box.node < 0 ? kindColour("marker") : kindColour(nodes[box.node].kind, nodes[box.node].name);
}

function draw() {
  const { clientWidth: width, clientHeight: height, scrollTop } = $("scroller");
  const pen = penFor($("flame"), width, height), ink = themeColour("ink");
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
  if (!$("flame").matches(":focus-visible")) return;
  Object.assign(pen, { globalAlpha: 1, strokeStyle: ink, lineWidth: 2 });
  pen.strokeRect(state.cursor.x + 1, state.cursor.depth * ROW_HEIGHT - scrollTop + 1, Math.max(state.cursor.width - 3, 1), ROW_HEIGHT - 3);
}

function boxAt({ offsetX, offsetY }) {
  const depth = Math.floor((offsetY + $("scroller").scrollTop) / ROW_HEIGHT);
  return state.boxes.find(box => box.depth === depth && offsetX >= box.x && offsetX < box.x + box.width);
}

function describeBox(box) {
  return box && `${figures(between(state.values, box), between(state.bases, box))} \u2003${nameOf(box)} ` +
    `\u2003${box.node < 0 ? "" : fullPlace(nodes[box.node])}`;
}

function neighbour(box, key) {
  const level = state.boxes.filter(other => other.depth === box.depth), at = level.indexOf(box);
  const widest = state.boxes.filter(other => other.parent === box).sort((a, b) => b.width - a.width)[0];
  return { ArrowUp: box.parent, ArrowDown: widest, ArrowLeft: level[at - 1], ArrowRight: level[at + 1], Home: state.boxes[0] }[key];
}

function moveCursor(box) {
  const scroller = $("scroller"), top = box.depth * ROW_HEIGHT;
  state.cursor = box;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight), top);
  draw();
  showStatus(() => describeBox(state.cursor));
}

function startFlame() {
  const flame = $("flame"), zoom = box => change({ path: pathOf(state.cursor = box) });
  flame.onclick = event => { if (boxAt(event)) zoom(boxAt(event)); };
  flame.onmousemove = ({ offsetX, offsetY }) => showStatus(() => describeBox(boxAt({ offsetX, offsetY })));
  flame.onfocus = () => { if (flame.matches(":focus-visible")) moveCursor(state.cursor); };
  flame.onblur = $("scroller").onscroll = draw;
  flame.onkeydown = event => {
    if (event.altKey || event.ctrlKey || event.metaKey || !/^(Arrow|Home$|Enter$| $)/.test(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter" || event.key === " ") zoom(state.cursor);
    moveCursor(neighbour(state.cursor, event.key) ?? state.cursor);
  };
  new ResizeObserver(layOut).observe($("scroller"));
}
