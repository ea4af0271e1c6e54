// Colours, which depend only on a name and the theme, and their legend.

const HUES = { python: 135, program: 28, library: 208 };
const isDark = () => document.documentElement.classList.contains("dark");
const themeColour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const matchColour = () => isDark() ? "#a03cb4" : "#e796f5";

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

function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  const kinds = Object.keys(HUES).filter(kind => nodes.some(node => node.kind === kind));
  const keys = data.difference ? [["grew", changeColour(1)], ["shrank", changeColour(-1)]] : kinds.map(kind => [kind, kindColour(kind)]);
  $("legend").replaceChildren();
  for (const [name, shade] of keys) element("span", name, $("legend")).style.background = shade;
}

// Clears the canvas, and gives a context that counts in CSS pixels.
function penFor(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}
