// Figures and places as text. Names come from the target, so they enter the page only through textContent.

const HINT = "Click a box to zoom, or a row to find it. Esc steps out; / searches; Tab and the arrows move.";

function element(tag, text, parent, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function amount(value, unit = columns[view.column].unit) {
  if (unit === "count" || !value) return (Math.round(value) + 0).toLocaleString("en");
  const [step, names] = unit === "ns" ? [1000, ["ns", "\u00b5s", "ms", "s"]] : [1024, ["B", "KiB", "MiB", "GiB", "TiB"]];
  let at = 0;
  for (; at < names.length - 1 && Math.abs(value) >= 999.5; at++) value /= step;
  return `${at && Math.abs(value) < 999.5 ? value.toPrecision(3) : value.toFixed(0)} ${names[at]}`;
}

const timeText = us => amount(1000 * us, "ns");
const quantity = value => (data.difference && value > 0 ? "+" : "") + amount(value);
const share = value => state.whole ? `${(100 * value / state.whole).toFixed(1)}%`.replace("-0.0", "0.0") : "-";
const beforeAndAfter = (base, change) => `${amount(base)} \u2192 ${amount(Math.round(base + change))}`;

function figures(value, base) {
  return `${quantity(value)} (${share(value)}${data.difference ? ` of the base; ${beforeAndAfter(base, value)}` : ""})`;
}

const withLine = (file, line) => file && line ? `${file}:${line}` : file;
const fullPlace = node => [node.module, withLine(node.file, node.line)].filter(Boolean).join(" ");
const shortPlace = node => withLine(node.file.split("/").slice(-2).join("/"), node.line) || node.module.split("/").pop();

// The footer keeps how to describe a thing and not the description, so that its figures follow the view.
function showStatus(describe = state.describe) {
  state.describe = describe;
  $("status").textContent = describe?.() || HINT;
}
