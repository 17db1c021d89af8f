// Draws the charts of charts.py, each list of them in place of the element that holds it.
function lineChart(given) {
  const spelled = new Map(given.ticks);
  const point = (name) => ([x, y, low, high, hollow, remark]) => {
    const interval = low === null ? "" : ` (${spellNumber(low)} to ${spellNumber(high)})`;
    const where = `${name} ${given.x_title}=${spelled.get(x)}`.trim();
    const hint = y === null ? "" : `${where}: ${spellNumber(y)}${interval}\n${remark}`.trim();
    return { x, y, low, high, hollow, hint };
  };
  const lines = given.lines.map((line, i) => ({
    ...line, slot: (i + given.first_colour) % DASHES.length, bars: true,
    solid: line.ideal.length > 0 || given.lines.length === 1, // dashes beside a dotted ideal would confuse
    points: line.points.map(point(line.name)), ideal: line.ideal.map(([x, y]) => ({ x, y })),
  }));
  const figure = chart({
    title: given.title, note: given.subject, lines, height: 270,
    xTitle: given.x_title + (given.log_x ? " (log scale)" : ""), xTicks: given.ticks, logX: given.log_x,
    log: given.log_y, fromZero: given.from_zero, limit: given.limit,
  });
  if (given.notes.length) figure.append(html("p", { class: "note" }, given.notes.join(" ")));
  return figure;
}

for (const holder of document.querySelectorAll("script.line-charts"))
  holder.replaceWith(...JSON.parse(holder.textContent).map(lineChart));
