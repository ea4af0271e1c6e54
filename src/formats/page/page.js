// The header and its controls, and bringing every part up to date with the view.

const isEmpty = () => !state.widths[stacks.length];

function emptyText() {
  if (!isEmpty()) return "";
  if (!stacks.length) return data.summary.some(([title]) => title === "Filter") ? "The filter keeps no samples." : "The profile has no samples.";
  const others = ["value", view.thread >= 0 && "thread", view.time && "time"].filter(Boolean);
  return `${threads[view.thread] ?? "The profile"} has no ${columns[view.column].title}` +
    `${view.time ? ` from ${view.time[0] / 1e6} s to ${view.time[1] / 1e6} s` : ""}. Choose another ${others.join(" or ")}.`;
}

function showNotes() {
  $("notes").replaceChildren();
  for (const [title, text] of data.summary) {
    if (title !== "Note" && title !== "Filter") continue;
    const ofDurations = text.startsWith("the base lasted ");
    if (!ofDurations) element("li", `${title}: ${text}`, $("notes"));
    else if (!view.scaled) $("notes").prepend(element("li", `Warning: ${text}`, $("notes"), "warning"));
  }
  if (view.scaled) $("notes").prepend(element("li", `The base lasted ${amount(data.baseDuration, "ns")} and this profile ` +
    `${amount(data.duration, "ns")}; in the graph and the table the base is multiplied by ` +
    `${(data.duration / data.baseDuration).toPrecision(3)}`, $("notes"), "warning"));
}

function showControls() {
  $("column").value = view.column;
  $("thread").value = view.thread;
  $("invert").checked = view.inverted;
  $("scale").checked = view.scaled;
  if ($("search").value !== view.search) $("search").value = view.search;
  $("reset").disabled = !view.path.length;
}

// Does a step of rendering only if what it depends on has changed.
const lastInputs = new Map();
function refresh(step, ...inputs) {
  if (lastInputs.get(step)?.every((input, at) => input === inputs[at])) return;
  lastInputs.set(step, inputs);
  step();
}

function render() {
  showControls();
  refresh(showNotes, view.scaled);
  refresh(weigh, view.column, view.thread, view.inverted, view.scaled, `${view.time}`);
  refresh(search, view.search);
  refresh(markMatchingRows, state.matches);
  showMatched();
  if (axis) {
    refresh(drawStrip, view.column, view.thread, `${view.strip}`, state.matches, isDark());
    showSelection();
  }
  $("empty").textContent = emptyText();
  refresh(layOut, state.values, `${view.path}`, state.matches, isDark());
  // Rows that came and went while the worker runs would flicker at each letter.
  if (!searcher.isBusy) refresh(fillTable, state.values, state.matches, view.sort, view.reversed);
  showStatus();
}

// One thing at a time, and first that of the part that has the focus.
function stepOut(target) {
  if (target === $("search")) {
    if (view.search) change({ search: "" }); else $("flame").focus();
  } else if ($("timeline").contains(target)) change({ time: null, strip: null });
  else if (view.search && target !== $("flame")) change({ search: "" });
  else if (view.path.length) change({ path: [] });
  else change(view.search ? { search: "" } : { time: null, strip: null });
}

function fillHeader() {
  const lines = Object.fromEntries(data.summary);
  $("title").textContent = document.title = [lines.Command, lines.Started, lines.Duration].filter(Boolean).join(" \u00b7 ") || "pidprof";
  for (const [title, text] of data.summary) {
    element("dt", title, $("summary"));
    element("dd", text, $("summary"));
  }
  const linked = parseView(location.hash).column;
  columns.forEach(({ title }, at) => {
    const isUsed = stack => data.rows[stack.values + at] || data.difference && data.rows[stack.values + columns.length + at];
    if (at === data.by || at === linked || stacks.some(isUsed)) $("column").add(new Option(title, at));
  });
  ["All threads", ...threads].forEach((title, at) => $("thread").add(new Option(title, at - 1)));
  $("thread").hidden = threads.length < 2;
  $("scale").parentNode.hidden = !canScale;
  $("timeline").hidden = !axis;
}

function start() {
  fillHeader();
  $("column").onchange = () => change({ column: +$("column").value });
  $("thread").onchange = () => change({ thread: +$("thread").value });
  $("invert").onchange = () => change({ inverted: $("invert").checked, path: [] });
  $("scale").onchange = () => change({ scaled: $("scale").checked });
  $("search").oninput = () => change({ search: $("search").value }, "typing");
  $("reset").onclick = () => change({ path: [] });
  $("theme").onclick = () => { setTheme(!isDark()); render(); };
  document.onkeydown = event => {
    if (event.key === "Escape") stepOut(event.target);
    else if (event.key === "/" && event.target !== $("search")) $("search").focus();
    else return;
    event.preventDefault();
  };
  onpopstate = followLocation;
  // A browser may put its own memory of the controls back after the script has run.
  onpageshow = showControls;
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  followLocation();
  startFlame();
  startTable();
  if (axis) startSelection();
}

start();
