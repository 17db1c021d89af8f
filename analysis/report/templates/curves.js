// Each benchmark's curves by size, and the outputs by step.
const MAX_VARIANTS = 7;
const MAX_METRICS = 6;
const SIZED = ROWS.filter((row) => row.size !== null);
const CURVES = groupBy(SIZED, (row) => row.subject);
const VARIANTS = [...new Set(ROWS.map((row) => row.variant))];

function valuePoint(row, y, text, dots) {
  const ordered = [...dots].sort((a, b) => a - b);
  const quarter = Math.floor((dots.length - 1) / 4);
  const [low, high] = y === null ? [null, null] : [ordered[quarter], ordered.at(-1 - quarter)];
  return { x: row.size, y, low, high, dots, hint: `${spellSize(row.size)}: ${text}` };
}

function speedupPoint(row) {
  const y = row.speedup > 0 ? row.speedup : null;
  const hint = y && `${spellSize(row.size)}: ${row.speedupText} ${row.intervalText} ${row.word}`;
  return { x: row.size, y, low: row.low, high: row.high, hint, hollow: !["faster", "slower"].includes(row.verdict) };
}

function metricCharts(rows) {
  rows = [...rows].sort((a, b) => a.size - b.size);
  const all = [...groupBy(rows, (row) => row.variant)];
  if (all.length > MAX_VARIANTS) all.sort((a, b) => urgency(a[1]) - urgency(b[1]));
  // A variant keeps its colour from chart to chart while there are enough colours.
  const sides = all.slice(0, MAX_VARIANTS).map(([name, own], i) => ({
    name: name + (own.some((row) => row.verdict === "wrong") ? " (wrong)" : ""),
    slot: 1 + (VARIANTS.length > MAX_VARIANTS ? i : VARIANTS.indexOf(name)),
    own,
  }));
  const lines = sides.map((side) => ({ ...side, points: side.own.map((r) => valuePoint(r, r.value, r.valueText, r.dots)) }));
  const baseline = [...groupBy(rows.filter((row) => row.baseline !== null), (row) => row.size).values()];
  const points = baseline.map(([row]) => valuePoint(row, row.baseline, row.baselineText, row.baselineDots));
  if (points.length) lines.unshift({ name: DATA.baseline, slot: 0, points });

  const { metric, unit } = rows[0];
  const shared = { sizes: true, log: true, xTitle: "message size" };
  const note = all.length > MAX_VARIANTS ? `${MAX_VARIANTS} of ${all.length} variants` : "";
  const charts = [chart({ ...shared, title: unit ? `${metric} (${unit})` : metric, note, lines, height: 280 })];
  if (rows.some((row) => row.speedup > 0)) {
    const ratios = sides.map((side) => ({ ...side, points: side.own.map(speedupPoint) }));
    const note = "95% interval; filled where faster or slower";
    charts.push(chart({ ...shared, title: `${metric} speed-up`, note, lines: ratios, level: 1, height: 280 }));
  }
  return charts;
}

function curveCharts(rows) {
  const metrics = [...groupBy(rows, (r) => `${r.metric}\n${r.unit}`).values()];
  metrics.sort((a, b) => (b[0].metric === "latency") - (a[0].metric === "latency"));
  return metrics.slice(0, MAX_METRICS).flatMap(metricCharts);
}

const drawCurves = () => byId("charts").replaceChildren(...curveCharts(CURVES.get(byId("benchmark").value) ?? []));

function startCurves() {
  const select = byId("benchmark");
  const ranked = [...CURVES].map(([subject, rows]) => [urgency(rows), subject]).sort((a, b) => a[0] - b[0]);
  for (const [rank, subject] of ranked) {
    const news = rank < 4 && CURVES.get(subject).find((row) => row.urgency === rank).word;
    select.append(html("option", { value: subject }, news ? `${subject} (${news})` : subject));
  }
  const change = remember({ benchmark: select }, drawCurves);
  for (const [id, move] of [["previous", -1], ["next", 1]]) {
    byId(id).hidden = select.length < 2;
    byId(id).addEventListener("click", () => {
      change({ benchmark: select[(select.selectedIndex + move + select.length) % select.length].value });
    });
  }
}

function traceChart(trace) {
  const line = (name, slot, values) => ({
    name, slot, points: trace.steps.map((x, i) => ({ x, y: values[i], hint: `${name} [${x}]: ${values[i]}` })),
  });
  const lines = [line(DATA.baseline, 0, trace.baseline), line(trace.variant, 2, trace.values)];
  const at = trace.steps.indexOf(trace.first_difference);
  const spell = (value) => (value === null ? "no number" : Number(value.toPrecision(7)));
  const mark = at >= 0 && { x: trace.first_difference, text: "first difference" };
  const xTitle = mark ? `at step ${mark.x}: ${spell(trace.values[at])} against ${spell(trace.baseline[at])}` : "step";
  return chart({ title: trace.name, note: trace.where, lines, mark, xTitle, height: 190 });
}

startTable();
if (byId("curves")) startCurves();
byId("traces")?.append(...DATA.traces.map(traceChart));
document.querySelectorAll("details").forEach((details, i) => remember({ [`open${i + 1}`]: details }));
