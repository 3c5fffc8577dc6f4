// The table of trials. Only the rows in view exist as elements.

const ROW_HEIGHT = 30;
const ROWS_MADE = 24;
let sorting = null;

function rowFor(trial, columns) {
  const early = trial.status === "TERMINATED" && trial.condition !== "completed";
  return element("tr", {
    tabIndex: 0,
    onclick: () => openDetails(trial),
    onkeyup: (event) => event.key === "Enter" && openDetails(trial),
  },
  element("td", {}, element("span", { className: "dot", style: `background: ${rankColour(trial.rank)}` }), trial.id,
    trial.onFront && element("span", { className: "tag" }, "front"),
    trial.missesConstraint && element("span", { className: "tag misses", title: "It misses a constraint" }, "unfit")),
  element("td", { className: early ? "early" : trial.status }, trial.condition),
  columns.slice(2).map((column) => element("td", {}, (column.write ?? shown)(column.of(trial)))));
}

function drawTable() {
  const holder = byId("table");
  const sorted = run.columns.find((column) => column.key === sorting?.key) ?? run.objective ?? run.columns[0];
  const direction = sorting?.direction ?? sorted.direction ?? 1;
  const rows = run.chosen.toSorted(compareBy(sorted.of, direction));
  // Until the user sorts by a column, the front leads and those that miss a constraint come last.
  if (!sorting) rows.sort((left, right) => right.onFront - left.onFront || left.missesConstraint - right.missesConstraint);
  byId("shown").textContent = rows.length === run.summary.trials ? String(rows.length) : `${rows.length} of ${run.summary.trials}`;

  // A filter on one branch of the space hides the other branches' parameters.
  const isUsed = (column) => !run.parameterColumns.includes(column) || !rows.length || rows.some((trial) => column.of(trial) !== null);
  const columns = run.columns.filter(isUsed);
  const headings = columns.map((column) => element("th", {
    ariaSort: column === sorted ? (direction > 0 ? "ascending" : "descending") : null,
    onclick: () => {
      sorting = { key: column.key, direction: column === sorted ? -direction : (column.direction ?? 1) };
      holder.scrollTop = 0;
      drawTable();
    },
  }, column.name));
  const body = element("tbody", {});
  const filler = (count) => element("tr", { style: `height: ${count * ROW_HEIGHT}px` });
  let made = null;
  const fill = (scrolled) => {
    // In steps, so that a row is not replaced under a click or the keyboard's focus.
    const first = Math.max(Math.min(Math.floor(scrolled / ROW_HEIGHT / 8) * 8, rows.length - ROWS_MADE), 0);
    if (made === first) return;
    made = first;
    const inView = rows.slice(first, first + ROWS_MADE);
    body.replaceChildren(filler(first), ...inView.map((trial) => rowFor(trial, columns)), filler(rows.length - first - inView.length));
  };
  const { scrollTop } = holder;
  fill(scrollTop);
  holder.replaceChildren(element("table", {}, element("thead", {}, element("tr", {}, headings)), body));
  holder.scrollTop = scrollTop;
  holder.onscroll = () => fill(holder.scrollTop);
}
