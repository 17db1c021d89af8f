// The rows of page_data.py. Their numbers come spelled, so that they read as in the terminal.
const DATA = JSON.parse(document.getElementById("data").textContent);
const TEXTS = [
  "subject", "variant", "shortVariant", "metric", "unit", "shownUnit", "longUnit", "reason", "verdict", "word",
  "key", "range", "baselineText", "valueText", "speedupText", "intervalText",
];
const DOTS = ["baselineDots", "dots"];
const NUMBERS = ["size", "factor", "baseline", "value", "speedup", "low", "high", "baselineCount", "count", "secondary", "rank"];
const VERDICTS = ["wrong", "slower", "missing", "faster", "unsure", "same", "skipped", ""];
const ROWS = DATA.rows.map((fields) => {
  const row = {};
  let next = 0;
  for (const name of TEXTS) row[name] = DATA.texts[fields[next++]];
  for (const name of DOTS) row[name] = DATA.dots[fields[next++]];
  for (const name of NUMBERS) row[name] = fields[next++];
  // Gating rows first, bad news first, the worst slowdown on top.
  row.urgency = 100 * row.secondary + VERDICTS.indexOf(row.verdict);
  // A wrong or missing row that does not gate mostly repeats one that does, so it comes last.
  if (row.secondary && row.verdict !== "slower") row.urgency = ["wrong", "missing"].includes(row.verdict) ? 104 : 103;
  if (row.verdict === "slower") row.urgency += Math.min(row.speedup ?? 0, 0.999);
  return row;
});

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

const urgency = (rows) => rows.reduce((least, row) => Math.min(least, row.urgency), Infinity);
