// The table of results: sorting, filtering, and a drawing of each row's interval and trials.
const PAGE = 20;
const byId = (id) => document.getElementById(id);
const collator = new Intl.Collator(undefined, { numeric: true });
// The collator reads each run of digits as a whole number, so 0.5 comes after 0.25 only once both are as long.
const padDecimals = (text) => text.replace(/(?<![\d.])(\d+\.)(\d+)(?![\d.])/g, (_, whole, part) => whole + part.padEnd(20, "0"));

function metricName(row) {
  const name = row.size === null ? row.metric : `${row.metric} at\u00a0${spellSize(row.size).replace(" ", "\u00a0")}`;
  return `${name} ${row.longUnit}`.trim();
}

// One scale for all rows, so that they compare at a glance; beyond 4x a bar ends at the edge.
const REACH = ROWS.reduce((most, row) => {
  const ends = row.speedup > 0 && !row.secondary ? [row.low || row.speedup, row.high || row.speedup] : [];
  return Math.min(4, Math.max(most, ...ends.map((end) => Math.max(end, 1 / end))));
}, 1.15);

function drawInterval(row) {
  if (!(row.speedup > 0)) return "";
  const x = scale([1 / REACH, REACH], 4, 146, true);
  const [from, to] = [x(1 / (1 + DATA.threshold)), x(1 + DATA.threshold)];
  const root = svg("svg", { width: 150, height: 24, viewBox: "0 0 150 24", class: `interval ${row.verdict}`, "aria-hidden": true },
    svg("path", { class: "grid", d: "M0 12H150" }),
    svg("rect", { x: from, width: to - from, height: 24, fill: "var(--rule)" }),
    svg("path", { class: "level", d: "M75 0V24" }));
  if (row.low !== null && row.high !== null) {
    const [low, high] = [x(row.low), x(row.high)];
    root.append(svg("path", { d: `M${low} 7v10m0 -5H${high}m0 -5v10`, stroke: "currentColor", "stroke-width": 1.5 }));
  }
  root.append(svg("circle", { cx: x(row.speedup), cy: 12, r: 3, fill: "currentColor" }));
  return root;
}

function drawTrials(row) {
  const all = [...row.baselineDots, ...row.dots];
  if (!all.length) return "";
  // At least 10% wide, or the dots of a steady benchmark would look scattered.
  const middle = extent(all).reduce((low, high) => (low + high) / 2);
  const x = scale([...all, middle * 0.95, middle * 1.05], 3, 127, false);
  const counts = DATA.axis === null ? row.count : `${row.baselineCount} and ${row.count}`;
  const root = svg("svg", { width: 130, height: 24, viewBox: "0 0 130 24", role: "img", "aria-label": `${counts} trials` });
  const sides = DATA.axis === null ? [[row.dots, 12, 1]] : [[row.baselineDots, 6, 0], [row.dots, 18, 1]];
  for (const [dots, cy, slot] of sides) {
    root.append(svg("path", { class: "grid", d: `M0 ${cy}H130` }));
    for (const dot of dots) {
      const look = { cx: x(dot), cy, r: 2.8, fill: `var(--line-${slot})`, opacity: 0.55 };
      root.append(svg("circle", look, svg("title", {}, `${spellNumber(dot * row.factor)} ${row.shownUnit}`)));
    }
  }
  return root;
}

// A row with no speed-up has three empty columns, which its reason can use.
const reasonHasRoom = (row) => DATA.axis !== null && row.speedup === null && row.reason !== "";

function drawVerdict(row) {
  const parts = row.verdict ? [html("span", { class: `badge ${row.verdict}` }, row.word)] : [];
  if (row.reason && row.secondary && parts.length) parts[0].setAttribute("title", row.reason);
  else if (row.reason && !reasonHasRoom(row)) parts.push(html("div", { class: "reason", title: row.reason }, row.reason));
  if (row.range) parts.push(html("div", { class: "range" }, row.range.replace(/ (\w*B)/g, "\u00a0$1")));
  if (row.others) parts.push(html("div", { class: "reason" }, `and ${row.others} more by size`));
  return parts;
}

// A long name may break anywhere, but its column stays wide enough to read.
const nameCell = (tag, attributes, text) =>
  html(tag, { ...attributes, class: "name", style: `min-width: ${Math.min(text.length, 17)}ch` }, text);
const subjectLink = ({ subject }) =>
  CURVES.has(subject) ? nameCell("a", { href: spellAddress("curves", { benchmark: subject }) }, subject) : nameCell("span", {}, subject);
const variantName = (row) => nameCell("span", { title: row.variant }, row.shortVariant);

const COLUMNS = [
  { name: "subject", title: "Benchmark", key: (r) => r.subject, cell: subjectLink },
  { name: "variant", title: DATA.axis, key: (r) => r.rank ?? r.variant, cell: variantName, compared: true },
  { name: "metric", title: "Metric", key: (r) => `${r.metric} ${r.size ?? ""}`, cell: metricName },
  { name: "baseline number", title: "Baseline", key: (r) => r.baseline, cell: (r) => r.baselineText, compared: true },
  { name: "value number", title: "Value", key: (r) => r.value, cell: (r) => r.valueText },
  { name: "speedup number", title: "Speed-up", key: (r) => r.speedup, cell: (r) => r.speedupText, compared: true },
  { name: "bounds number", title: "95% interval", key: (r) => r.low, cell: (r) => r.intervalText, compared: true },
  { name: "drawing", title: "", cell: drawInterval, compared: true },
  { name: "verdict", title: DATA.axis === null ? "" : "Verdict", key: (r) => r.urgency, cell: drawVerdict },
  { name: "trials", title: "Trials", key: (r) => r.count, cell: drawTrials },
].filter((column) => DATA.axis !== null || !column.compared);

// The address names the column to sort by, with a minus before it for the largest first.
const columnId = (column) => column.name.split(" ")[0];
const sortSign = (column) => (byId("sort").value === columnId(column)) - (byId("sort").value === `-${columnId(column)}`);

function sortRows(rows) {
  const column = COLUMNS.find((each) => each.key && sortSign(each));
  const [key, sign] = column ? [column.key, sortSign(column)] : [(row) => row.urgency, 1];
  const keys = rows.map(key);
  // Texts are ranked once each, since comparing them is slow and most recur.
  const texts = [...new Set(keys.filter((k) => typeof k === "string"))].map((text) => [text, padDecimals(text)]);
  const ranks = new Map(texts.sort((a, b) => collator.compare(a[1], b[1])).map(([text], i) => [text, i]));
  const ranked = rows.map((row, i) => [keys[i] === null ? Number.MAX_VALUE : sign * (ranks.get(keys[i]) ?? keys[i]), row]);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, row]) => row);
}

function matchingRows() {
  const [verdict, sizes, secondary] = [byId("verdict").value, byId("sizes").checked, byId("secondary").checked];
  const text = (row) => (row.text ??= `${row.subject} ${DATA.axis ?? ""}=${row.variant} ${metricName(row)} ${row.word}`);
  return filterBy(byId("filter").value, ROWS, text).filter((row) =>
    (sizes || !row.detail) && (secondary || !row.secondary) && (!verdict || row.word === verdict));
}

function drawRow(row) {
  const cells = COLUMNS.map((c) => html("td", { class: c.name }, ...[c.cell(row)].flat().filter(Boolean)));
  if (reasonHasRoom(row)) {
    const first = COLUMNS.findIndex((column) => column.name.startsWith("speedup"));
    cells.splice(first, 3, html("td", { class: "reason wide", colspan: 3 }, row.reason));
  }
  return html("tr", { class: `${row.verdict} ${row.secondary ? "secondary" : ""}` }, ...cells);
}

// The row that links.py names: by its key, and by its size or the first size of the range that it stands for.
function chosenRow() {
  const [, key, isRange, size] = byId("row").value.match(/^(\w+)(?:-(from)?(\d+))?$/) ?? [];
  const rows = ROWS.filter((row) => row.key === key);
  const exact = rows.find((row) => row.size === (size ? Number(size) : null));
  return (isRange && rows.find((row) => row.range && row.size >= Number(size))) || exact;
}

// Below the chosen row goes its curve. A summary, such as a peak bandwidth, has those of its benchmark.
function markChosen(chosen, element) {
  element.classList.add("chosen");
  const rows = (CURVES.get(chosen.subject) ?? []).filter((row) => row.variant === chosen.variant);
  const own = rows.filter((row) => row.key === chosen.key);
  const charts = html("div", { class: "charts" }, ...curveCharts(own.length ? own : rows));
  if (rows.length) element.after(html("tr", { class: "curve" }, html("td", { colspan: COLUMNS.length }, charts)));
}

const rowLimit = () => Math.max(PAGE, Number(byId("limit").value) || 0);

function drawRows() {
  const chosen = chosenRow();
  const matches = [...new Set([chosen ?? [], sortRows(matchingRows())].flat())];
  const shown = matches.slice(0, rowLimit());
  COLUMNS.forEach((column, i) => {
    byId("rows").tHead.rows[0].cells[i].ariaSort = { 1: "ascending", "-1": "descending" }[sortSign(column)] ?? null;
  });
  byId("rows").tBodies[0].replaceChildren(...shown.map(drawRow));
  byId("absent").hidden = Boolean(chosen) || !byId("row").value;
  if (chosen) markChosen(chosen, byId("rows").tBodies[0].rows[0]);
  byId("count").textContent = `${matches.length.toLocaleString("en")} of ${ROWS.length.toLocaleString("en")} rows`;
  byId("rows").classList.toggle("long", matches.length > PAGE);
  byId("more").hidden = shown.length === matches.length;
  fitRows();
}

// A table that is too wide gets smaller drawings. If that is not enough, or on a phone, its rows become cards.
function fitRows() {
  const table = byId("rows");
  table.classList.remove("tight", "cards");
  if (!NARROW_SCREEN.matches && !isTooWide(table)) return;
  table.classList.add("tight");
  if (NARROW_SCREEN.matches || isTooWide(table)) table.classList.replace("tight", "cards");
}

const heading = (column) =>
  html("th", { class: column.name, scope: "col" }, column.title ? html("button", {}, column.title) : "");

// Single sizes wait behind a checkbox, but for the largest change of each range of sizes, and the first of
// any other bad news that no row bears.
function markDetails() {
  for (const rows of groupBy(ROWS.filter((row) => !row.secondary), (row) => `${row.subject}\n${row.variant}`).values()) {
    const told = new Set(rows.filter((row) => row.size === null || row.range).map((row) => row.verdict));
    if (rows.every((row) => row.size !== null)) continue;
    const worst = new Map();
    for (const row of rows.filter((row) => row.size !== null && !row.range).sort((a, b) => a.urgency - b.urgency)) {
      row.detail = told.has(row.verdict) || VERDICTS.indexOf(row.verdict) > VERDICTS.indexOf("missing");
      if (!row.detail) worst.set(row.verdict, Object.assign(row, { others: 0 }));
      else if (worst.has(row.verdict)) worst.get(row.verdict).others += 1;
      told.add(row.verdict);
    }
  }
  for (const row of ROWS) if (row.secondary && row.size !== null) row.detail = true;
}

function startTable() {
  markDetails();
  addEventListener("resize", fitRows);
  byId("rows").tHead.append(html("tr", {}, ...COLUMNS.map(heading)));
  const words = new Set(VERDICTS.flatMap((v) => ROWS.filter((row) => v && row.verdict === v).map((row) => row.word)));
  byId("verdict").append(...[...words].map((word) => html("option", {}, word)));
  byId("verdict").hidden = byId("verdict").length === 1;
  byId("sizes").parentNode.hidden = !ROWS.some((row) => row.detail);
  byId("secondary").parentNode.hidden = !ROWS.some((row) => row.secondary);
  const filters = ["filter", "verdict", "sizes", "secondary"];
  for (const id of filters) byId(id).addEventListener("input", () => (byId("limit").value = byId("row").value = ""));
  const change = remember(Object.fromEntries([...filters, "sort", "limit", "row"].map((id) => [id, byId(id)])), drawRows);
  byId("more").addEventListener("click", () => change({ limit: rowLimit() + Math.min(2 * rowLimit(), 500) }));
  COLUMNS.forEach((column, i) => {
    const sort = () => change({ sort: (sortSign(column) === 1 ? "-" : "") + columnId(column), limit: "", row: "" });
    if (column.title) byId("rows").tHead.rows[0].cells[i].addEventListener("click", sort);
  });
}
