// Selecting a time in the strip, and saying how far its figures can be trusted.

function selectionNotes() {
  if (!view.time) return [`Bars are CPU use${state.matches ? "; purple matches the search" : ""}. Drag to select a time.`];
  const [from, to] = view.time, unplaced = state.unplaced / state.whole, { resolution, tick, isCoarser } = axis;
  // The times of a part count from its own start, and so mean something else in the file that it was cut from.
  const isPart = data.summary.some(([title, text]) => title === "Note" && text.startsWith("this is the part from "));
  const command = `report --from ${from / 1e6}s --to ${to / 1e6}s${isPart ? " on this part, saved as a .pb.gz" : ""}`;
  return [
    `${timeText(to - from)} of ${timeText(axis.end)}${isCoarser ? "" : `, as with ${command}`}.`,
    resolution && `The ${isCoarser ? "page" : "capture"} kept one stack of each thread for each ${timeText(resolution)}, ` +
      "so the part rests on fewer samples.",
    isCoarser && `For finer figures, use ${command}.`,
    to - from < 10 * Math.max(resolution, tick) && "It is under ten samples long, so shares are rough.",
    unplaced > 0.01 && `${(100 * unplaced).toFixed(0)}% has no place in time, as with tasks and [system time]; ` +
      "that is an even share of the whole capture's.",
  ];
}

function showSelection() {
  const [start, end] = stripRange(), [from, to] = view.time ?? [0, axis.end];
  const percent = time => 100 * Math.min(Math.max((time - start) / (end - start), 0), 1);
  $("selection").hidden = !view.time;
  Object.assign($("selection").style, { left: `${percent(from)}%`, right: `${100 - percent(to)}%` });
  $("from").value = from / 1e6;
  $("to").value = to / 1e6;
  $("magnify").disabled = !view.time || `${view.time}` === `${view.strip}`;
  $("all-time").disabled = !view.time && !view.strip;
  $("time-notes").textContent = selectionNotes().filter(Boolean).join(" ");
}

// A round time, so that it can be typed after --from.
function roundTime(time) {
  const [from, to] = stripRange(), step = 10 ** Math.max(Math.floor(Math.log10((to - from) / 200)), 0);
  return time <= from ? from : time >= to ? to : Math.round(time / step) * step;
}

function dragSelection(down) {
  if (down.button) return;
  const track = $("track"), { left, width } = track.getBoundingClientRect(), [start, end] = stripRange();
  const timeAt = event => roundTime(start + (end - start) * (event.clientX - left) / width);
  const rangeTo = event => Math.abs(event.clientX - down.clientX) < 3 ? view.strip
    : timeRange(...[timeAt(down), timeAt(event)].sort((a, b) => a - b));
  const finish = time => {
    track.onpointermove = track.onpointerup = track.onpointercancel = null;
    change({ time });
  };
  const before = view.time;
  track.setPointerCapture(down.pointerId);
  track.onpointermove = event => preview({ time: rangeTo(event) });
  track.onpointerup = event => finish(rangeTo(event));
  track.onpointercancel = () => finish(before);
}

function stepSelection(event) {
  if (event.key === "Enter") $("magnify").click();
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const [start, end] = stripRange(), step = Math.max(roundTime(start + (end - start) / 20) - start, 1);
  const [from, to] = view.time ?? [start, end], move = Math.min(Math.max(direction * step, start - from), end - to);
  const range = from <= start && to >= end ? (direction > 0 ? [start, start + step] : [end - step, end])
    : event.shiftKey ? [from, Math.min(to + direction * step, end)] : [from + move, to + move];
  if (range[0] < range[1]) preview({ time: timeRange(...range) });
}

function startSelection() {
  const track = $("track");
  track.onpointerdown = dragSelection;
  track.onkeydown = stepSelection;
  track.onkeyup = track.onblur = () => change({}, "arrows");
  track.onfocus = () => showStatus(() => "\u2190 and \u2192 move the selection, and with Shift its end. Enter magnifies it; Esc clears it.");
  $("from").onchange = $("to").onchange = ({ target }) => {
    const from = 1e6 * $("from").value, to = $("to").value ? 1e6 * $("to").value : axis.end;
    // The end that was not typed gives way.
    change({ time: from < to ? timeRange(from, to) : target === $("from") ? timeRange(from, axis.end) : timeRange(0, to) });
  };
  $("magnify").onclick = () => change({ strip: view.time });
  $("all-time").onclick = () => change({ time: null, strip: null });
  new ResizeObserver(() => { if (track.clientWidth !== $("lanes").clientWidth) drawStrip(); }).observe(track);
}
