// Which functions the search matches. A pattern can take for ever, and only a worker can be stopped.

const SEARCH_LIMIT_MS = 1000;
const searcher = { worker: null, isBusy: false, timer: 0 };

// The worker's whole program, so it refers to nothing outside itself.
function matchInWorker() {
  let all;
  onmessage = ({ data: { nodes, pattern, text, fields } }) => {
    all ??= nodes;
    postMessage(null);
    postMessage(Uint8Array.from(all, node => fields.some(field => node[field] === text || node[field] && pattern.test(node[field]))));
  };
}

function stopSearch() {
  clearTimeout(searcher.timer);
  if (!searcher.isBusy) return;
  searcher.worker.onmessage = searcher.worker.onerror = null;
  searcher.worker.terminate();
  Object.assign(searcher, { worker: null, isBusy: false });
}

function matchPattern(query) {
  const end = (matches, problem) => {
    stopSearch();
    Object.assign(state, { matches, searchProblem: problem });
    render();
  };
  const isNew = !searcher.worker;
  searcher.program ??= URL.createObjectURL(new Blob([`(${matchInWorker})()`], { type: "text/javascript" }));
  searcher.worker ??= new Worker(searcher.program);
  searcher.isBusy = true;
  searcher.worker.onerror = () => end(null, "The browser could not run this pattern");
  searcher.worker.onmessage = ({ data: matches }) => {
    if (matches) {
      searcher.isBusy = false;
      end(matches, "");
    } else {
      searcher.timer = setTimeout(end, SEARCH_LIMIT_MS, null, "This pattern takes too long; simplify it");
    }
  };
  searcher.worker.postMessage({ ...query, nodes: isNew ? nodes : null });
}

function search() {
  stopSearch();
  const [, only, text] = /^(?:(name|file|module):(?!:))?(.*)$/s.exec(view.search), fields = only ? [only] : ["name", "file", "module"];
  const matchWith = test => Uint8Array.from(nodes, node => fields.some(field => test(node[field])));
  const lower = text.toLowerCase(), contains = value => value.toLowerCase().includes(lower);
  Object.assign(state, { matches: null, searchProblem: "" });
  if (!text) return;
  if (!/[\\^$.*+?()[\]{}|]/.test(text)) {
    state.matches = matchWith(contains);
    return;
  }
  let pattern;
  try {
    pattern = new RegExp(text, "i");
  } catch (error) {
    // Part of a name, such as "operator++", is often no pattern.
    state.matches = matchWith(contains);
    state.searchProblem = `Not a valid pattern: ${error.message.split(": ").pop().toLowerCase()}`;
    return;
  }
  matchPattern({ pattern, text, fields });
}

// By name alone, since a program often has a function of its own name.
const searchFor = node => `name:^${node.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;

function markMatchingRows() {
  const matches = state.matches;
  state.matchingRows = matches && new Uint8Array(stacks.length);
  if (matches) for (const { row, frames } of stacks)
    for (let i = 0; i < frames.length && !state.matchingRows[row]; i++) state.matchingRows[row] = matches[frames[i]];
}

function showMatched() {
  const { matches, matchingRows, searchProblem: problem } = state;
  let value = 0, base = 0;
  if (matches) state.order.forEach((stack, at) => {
    if (!matchingRows[stack.row]) return;
    value += state.values[at + 1] - state.values[at];
    base += state.bases[at + 1] - state.bases[at];
  });
  const found = matches?.includes(1) ? figures(value, base) : "";
  $("matched").textContent = searcher.isBusy ? "Searching\u2026"
    : problem ? problem + (found && `. As plain text: ${found}`)
    : found || (matches ? "No function, file or module matches" : "");
  $("matched").className = problem ? "warning" : "";
  $("search").ariaInvalid = !!problem;
}
