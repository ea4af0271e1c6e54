// What the reader has chosen. All of it is in the URL, and the controls only show it, so that Back, a
// reload and a shared link give the same page.

const SORTS = ["cumulative", "self", "name"];
const canScale = data.baseDuration > 0 && data.duration > 0 && Math.abs(data.baseDuration / data.duration - 1) > 0.01;
let view = parseView(""), lastGesture = null;

// Null for the whole capture, and for what is no part of it.
function timeRange(from, to) {
  if (!axis) return null;
  [from, to] = [Math.max(Math.round(from), 0), Math.min(Math.round(to), axis.end)];
  return from < to && to - from < axis.end ? [from, to] : null;
}

function parseView(hash) {
  const given = new URLSearchParams(hash.slice(1)), column = columns.findIndex(({ word }) => word === given.get("by"));
  const numbers = (key, between) => given.get(key)?.split(between).map(Number) ?? [];
  const range = key => timeRange(...numbers(key, "-").map(seconds => 1e6 * seconds));
  const [thread] = numbers("thread", " ");
  return {
    column: column < 0 ? data.by : column,
    thread: thread in threads ? thread : -1,
    inverted: given.has("invert"),
    path: numbers("zoom", ".").filter(node => node in nodes),
    search: given.get("search") ?? "",
    sort: SORTS.includes(given.get("sort")) ? given.get("sort") : data.sort,
    reversed: given.has("reverse"),
    scaled: canScale && given.has("scale"),
    time: range("time"),
    strip: range("strip"),
  };
}

function hashOfView() {
  const seconds = range => range?.map(us => us / 1e6).join("-");
  const parts = {
    by: view.column !== data.by && columns[view.column].word, thread: view.thread >= 0 && `${view.thread}`,
    invert: +view.inverted, zoom: view.path.join("."), search: view.search, sort: view.sort !== data.sort && view.sort,
    reverse: +view.reversed, scale: +view.scaled, time: seconds(view.time), strip: seconds(view.strip),
  };
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

// Changes in a row with the same gesture, such as the letters of a search, make one step of the history.
function change(changes, gesture = null) {
  preview(changes);
  if (hashOfView() === (location.hash || "#")) return;
  history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", hashOfView());
  lastGesture = gesture;
}

// Browsers limit how often the history may change, so a drag enters it only at its end.
function preview(changes) {
  view = { ...view, ...changes };
  render();
}

function followLocation() {
  lastGesture = null;
  preview(parseView(location.hash));
}
