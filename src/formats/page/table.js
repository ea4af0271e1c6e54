// The table of functions.

const TABLE_STEP = 200;
let tableRows = TABLE_STEP;

// What grew comes first. What did not change is listed only for a search, or it would hide what shrank.
function listedNodes() {
  const { byNode, baseByNode, matches } = state, sums = byNode[view.sort];
  const counts = (of, id) => Math.abs(of.cumulative[id]) >= 0.5 || Math.abs(of.self[id]) >= 0.5;
  const ids = nodes.map((_, id) => id).filter(id => matches ? matches[id] && (counts(byNode, id) || counts(baseByNode, id)) : counts(byNode, id));
  return ids.sort((a, b) => (sums ? sums[b] - sums[a] : compareNames(a, b)) * (view.reversed ? -1 : 1) || compareNames(a, b));
}

function describeNode(id) {
  const of = sort => figures(state.byNode[sort][id], state.baseByNode[sort][id]);
  return `${of("cumulative")}, self ${of("self")} \u2003${nodes[id].name} \u2003${fullPlace(nodes[id])}`;
}

function addRow(id) {
  const row = Object.assign(element("tr", "", $("rows")), { node: id, tabIndex: -1 });
  for (const sort of ["cumulative", "self"]) {
    const value = Math.round(state.byNode[sort][id]), base = state.baseByNode[sort][id];
    const cell = element("td", value ? quantity(value) : "", row, !data.difference ? "" : value > 0 ? "grew" : "shrank");
    element("small", value ? share(value) : "", cell);
    if (data.difference && (value || base)) element("div", beforeAndAfter(base, state.byNode[sort][id]), cell);
    cell.style.setProperty("--share", `${Math.abs(100 * value / state.whole) || 0}%`);
  }
  const cell = element("div", "", element("td", "", row), "function");
  element("span", nodes[id].name, cell, "name");
  element("span", shortPlace(nodes[id]), cell, "place").title = fullPlace(nodes[id]);
}

function fillTable() {
  const ids = listedNodes(), hadFocus = $("rows").contains(document.activeElement);
  $("rows").replaceChildren();
  ids.slice(0, tableRows).forEach(addRow);
  // One row is the table's stop for Tab, and the arrows move it.
  const rows = [...$("rows").rows], current = rows.find(row => row.node === state.currentNode) ?? rows[0];
  if (current) current.tabIndex = 0;
  if (hadFocus) current?.focus();
  $("more").hidden = ids.length <= tableRows;
  $("more").textContent = `Show more of the ${ids.length.toLocaleString("en")} functions`;
  $("no-rows").textContent = ids.length || isEmpty() ? ""
    : state.searchProblem || (state.matches ? "No function in this view matches the search." : "Nothing changed.");
  for (const button of document.querySelectorAll("[data-sort]"))
    button.parentNode.ariaSort = button.dataset.sort !== view.sort ? null : (view.sort === "name") !== view.reversed ? "ascending" : "descending";
}

function startTable() {
  const body = $("rows"), onRow = handle => event => { if (event.target.closest("tr")) handle(event.target.closest("tr"), event); };
  const find = row => change({ search: view.search === searchFor(nodes[row.node]) ? "" : searchFor(nodes[row.node]) });
  body.onclick = onRow(find);
  body.onmousemove = onRow(row => showStatus(() => describeNode(row.node)));
  body.addEventListener("focusin", onRow(row => {
    for (const other of body.rows) other.tabIndex = other === row ? 0 : -1;
    state.currentNode = row.node;
    showStatus(() => describeNode(row.node));
  }));
  body.onkeydown = onRow((row, event) => {
    const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling, Home: body.firstChild, End: body.lastChild }[event.key];
    if (next) next.focus();
    else if (event.key === "Enter" || event.key === " ") find(row);
    else return;
    event.preventDefault();
  });
  $("more").onclick = () => { tableRows += 5 * TABLE_STEP; fillTable(); };
  for (const button of document.querySelectorAll("[data-sort]"))
    button.onclick = () => change({ sort: button.dataset.sort, reversed: view.sort === button.dataset.sort && !view.reversed });
}
