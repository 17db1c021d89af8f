// Draws the series of ../page.py over calendar days, so that a missed night is a gap.
const { nights, series } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 24;
const [TOP, BOTTOM] = [8, 148];
const PREFIXES = { "-15": "f", "-12": "p", "-9": "n", "-6": "\u00b5", 0: "", 3: "k", 6: "M", 9: "G", 12: "T", 15: "P" };

// Several nights on one day share that day evenly.
const days = nights.map(({ day }, i) => {
  const same = nights.flatMap((other, j) => (other.day === day ? [j] : []));
  return day + same.indexOf(i) / same.length;
});
const tone = (worse) => (worse === null ? "" : worse ? "worse" : "better");

// Spells evenly spaced ticks with one prefix, and with as many decimals as tell them apart.
function prefixedTicks(values) {
  const digits = Math.floor(Math.log10(Math.max(...values.map(Math.abs))));
  const power = digits >= -3 && digits < 4 ? 0 : 3 * Math.floor(digits / 3);
  const step = Math.abs(values[1] - values[0] || values[0]) / 10 ** power;
  const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-6));
  return values.map((value) => (value ? (value / 10 ** power).toFixed(decimals) + (PREFIXES[power] ?? `e${power}`) : "0"));
}

function spellValue(value) {
  const isExtreme = value && (Math.abs(value) < 1e-6 || Math.abs(value) >= 1e15);
  return isExtreme ? value.toExponential() : value.toLocaleString("en", { maximumSignificantDigits: 5 });
}

// Returns the chart, and the function that gives a night's place in it.
function plotSeries(item, width) {
  const [least, most] = extent(item.values.filter((value) => value !== null));
  // At least a tenth of the value, so that noise does not look like a change.
  const margin = Math.max((most - least) * 0.08, (Math.abs(most) * 0.1 - (most - least)) / 2) || 1;
  const [low, high] = [least - margin, most + margin];
  const levels = ticks({ low, high }, 6);
  const texts = prefixedTicks(levels);
  const left = 12 + 8 * Math.max(4, ...texts.map((text) => text.length));
  const [start, end] = extent(days);
  const x = (i) => left + 6 + (width - left - 12) * (end > start ? (days[i] - start) / (end - start) : 0.5);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);
  const root = svg("svg", { "aria-hidden": true });

  levels.forEach((level, i) => root.append(
    svg("path", { class: "grid", d: `M${left} ${y(level)}H${width}` }),
    svg("text", { class: "tick", x: left - 6, y: y(level) + 4, "text-anchor": "end" }, texts[i])));
  root.append(svg("text", { x: left, y: BOTTOM + 16 }, nights[0].name));
  if (nights.length > 1) root.append(svg("text", { x: width, y: BOTTOM + 16, "text-anchor": "end" }, nights.at(-1).name));
  for (const [, first, last, worse] of item.shifts) {
    const box = { x: x(first) - 1, width: x(last) - x(first) + 2, y: TOP, height: BOTTOM - TOP };
    root.append(svg("rect", { class: `shift ${tone(worse)}`, ...box }));
  }
  const each = (draw) => item.values.map(draw).join("");
  const joined = (i) => item.values[i - 1] != null && nights[i].day - nights[i - 1].day <= 1;
  const trace = each((value, i) => (value === null ? "" : `${joined(i) ? "L" : "M"}${x(i)} ${y(value)}`));
  const dots = each((value, i) => (value === null ? "" : `M${x(i)} ${y(value)}h0`));
  root.append(
    svg("path", { class: "conditions", d: each((_, i) => (nights[i].changed ? `M${x(i)} ${TOP}V${BOTTOM}` : "")) }),
    svg("path", { class: "trace", d: trace }),
    svg("path", { class: "dots", d: dots, "stroke-width": nights.length > 60 ? 2 : 5 }),
  );
  return [root, x];
}

// A chart in which the pointer, a tap or the keys choose a night, and a line below it that reads that night.
function seriesChart(item) {
  const last = nights.length - 1;
  const slider = { role: "slider", tabindex: 0, "aria-label": item.title, "aria-valuemin": 0, "aria-valuemax": last };
  const holder = html("div", { class: "holder", ...slider });
  const [readout, cursor] = [html("p", { class: "note readout" }), svg("path", { class: "level" })];
  let [chosen, drawn, x] = [last, 0, null];

  function choose(i) {
    chosen = Math.min(last, Math.max(0, i));
    const [night, value] = [nights[chosen], item.values[chosen]];
    const text = value === null ? `no value (${night.state})` : `${spellValue(value)} ${item.unit}`.trim();
    const name = html("a", { href: night.link }, night.name);
    readout.replaceChildren(name, ": ", html("b", {}, text), ` at ${night.commit}`);
    holder.setAttribute("aria-valuenow", chosen);
    holder.setAttribute("aria-valuetext", readout.textContent);
    if (x) cursor.setAttribute("d", `M${x(chosen)} ${TOP}V${BOTTOM}`);
  }
  function point(event) {
    const away = (i) => Math.abs(x(i) - (event.clientX - holder.getBoundingClientRect().left));
    if (x) choose(days.reduce((best, _, i) => (away(i) < away(best) ? i : best), 0));
  }
  function draw() {
    const [root, place] = plotSeries(item, (drawn = holder.clientWidth));
    x = place;
    root.append(cursor);
    holder.replaceChildren(root);
    choose(chosen);
  }
  for (const type of ["pointerdown", "pointermove"]) holder.addEventListener(type, point);
  holder.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // such as the browser's Back
    if (event.key === "Enter") location.assign(nights[chosen].link);
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  });
  new ResizeObserver(() => {
    if (holder.clientWidth && holder.clientWidth !== drawn) requestAnimationFrame(() => holder.isConnected && draw());
  }).observe(holder);
  choose(last);
  return [holder, readout];
}

function seriesFigure(item) {
  const badge = item.open ? [" ", html("span", { class: "badge slower" }, "open")] : [];
  const caption = html("figcaption", {}, html("b", {}, item.title), html("span", { class: "note" }, item.note), ...badge);
  const hasValues = item.values.some((value) => value !== null);
  const [chart, ...readout] = hasValues ? seriesChart(item) : [html("p", { class: "note" }, "No values.")];
  const shifts = item.shifts.slice(-4).map(([, , , worse, text]) => html("p", { class: tone(worse) }, text));
  return html("figure", {}, caption, chart, ...shifts, ...readout);
}

function startSeries() {
  const [filter, shown, count, charts, more] = ["filter", "shown", "count", "charts", "more"].map((id) => document.getElementById(id));
  const limit = () => Math.max(PAGE, Number(shown.value) || 0);
  const change = remember({ filter, shown }, () => {
    const found = filterBy(filter.value, series, (item) => item.title);
    charts.replaceChildren(...found.slice(0, limit()).map(seriesFigure));
    count.textContent = found.length < series.length ? `${found.length} of ${series.length} series match.` : "";
    more.hidden = found.length <= limit();
    more.textContent = `Show more (${found.length - limit()} left)`;
  });
  filter.addEventListener("input", () => change({ shown: "" }));
  more.addEventListener("click", () => change({ shown: 2 * limit() }));
}
startSeries();
