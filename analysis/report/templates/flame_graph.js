// Draws the differential flame graphs of explanations/flame_graph.py. Names only enter as text nodes.
const FRAME_HEIGHT = 22; // as in explanations.css
const LEAST_WIDTH = 0.001; // of the view; narrower frames appear on zooming
const WIDTHS = {
  both: (frame) => (frame.baseline + frame.variant) / 2,
  baseline: (frame) => frame.baseline,
  variant: (frame) => frame.variant,
};

// The frames, linked into a tree. Each comes after its caller, so the root is first.
function linkFrames(given) {
  const path = [];
  return given.frames.map(([depth, number, baseline, variant, shade]) => {
    const [name, file, waiting] = given.functions[number];
    const frame = { depth, name, file, waiting, baseline, variant, shade, parent: path[depth - 1], children: [] };
    frame.parent?.children.push(frame);
    return (path[depth] = frame);
  });
}

function describeFrame(frame, sides) {
  const larger = Math.max(frame.baseline, frame.variant);
  const [factor, unit] = larger >= 1 ? [1, "s"] : larger >= 1e-3 ? [1e3, "ms"] : [1e6, "us"];
  const spell = (seconds) => `${spellNumber(seconds * factor)} ${unit}`;
  const change = frame.variant - frame.baseline;
  return [
    html("b", {}, frame.name), ` ${frame.file}${frame.waiting ? " (waiting)" : ""}`, html("br"),
    `${sides[0]}: ${spell(frame.baseline)}, ${sides[1]}: ${spell(frame.variant)}, `,
    `difference: ${change > 0 ? "+" : ""}${spell(change)}${frame.children.length ? ", callees included" : ""}`,
  ];
}

function flameGraph(figure, index) {
  const given = JSON.parse(figure.querySelector("script").textContent);
  const [side, search, zoomedAt, next, reset, matches, area, detail] =
    ["select", "input", ".zoom", ".next", ".reset", ".matches", ".frames > div", ".detail"].map((part) => figure.querySelector(part));
  const frames = linkFrames(given);
  const root = frames[0];
  const moved = (frame) => Math.abs(frame.variant - frame.baseline);
  const changes = frames.filter((frame) => frame.shade).sort((a, b) => Math.abs(b.shade) - Math.abs(a.shade) || moved(b) - moved(a));
  const width = (frame) => WIDTHS[side.value](frame);
  const frameOf = new WeakMap();
  let buttons = new Map(), zoomed = root, current = root, turn = 0, pixels = 0;

  function place(frame, left, share, isCaller) {
    const label = (frame.shade > 0 ? "\u25b2 " : frame.shade < 0 ? "\u25bc " : "") + frame.name;
    const button = html("button", {
      tabindex: -1, "aria-label": label,
      style: `left:${100 * left}%;width:${100 * share}%;top:${FRAME_HEIGHT * frame.depth}px`,
    }, share * pixels > 20 ? label : "");
    if (frame.shade) button.classList.add(`shade-${frame.shade > 0 ? "more" : "less"}-${Math.abs(frame.shade)}`);
    if (isCaller) button.classList.add("caller");
    buttons.set(frame, button);
    frameOf.set(button, frame);
  }

  function draw() {
    zoomed = frames[Number(zoomedAt.value)] ?? root;
    while (zoomed.parent && !width(zoomed)) zoomed = zoomed.parent; // it may exist on the other side alone
    buttons = new Map();
    pixels = area.clientWidth;
    for (let frame = zoomed.parent; frame; frame = frame.parent) place(frame, 0, 1, true);
    const pending = [[zoomed, 0, 1]];
    for (const [frame, start, share] of pending) {
      place(frame, start, share, false);
      let left = start;
      for (const child of frame.children) {
        const part = width(child) / width(zoomed);
        if (part >= LEAST_WIDTH) pending.push([child, left, part]);
        left += part;
      }
    }
    area.replaceChildren(...buttons.values());
    area.style.height = `${FRAME_HEIGHT * (pending.at(-1)[0].depth + 1)}px`;
    reset.disabled = zoomed === root;
    select(buttons.has(current) ? current : zoomed);
    markMatches();
  }

  // One frame at a time is a stop for the Tab key.
  function select(frame) {
    buttons.get(current)?.setAttribute("tabindex", -1);
    buttons.get((current = frame)).setAttribute("tabindex", 0);
    describe(frame);
  }

  function describe(frame) {
    detail.replaceChildren(...describeFrame(frame, given.sides));
  }

  function zoom(frame, focused = frame) {
    change({ [`zoom${index + 1}`]: frames.indexOf(frame) || "" });
    (buttons.get(focused) ?? buttons.get(zoomed)).focus();
  }

  function markMatches() {
    const wanted = search.value.trim().toLowerCase();
    const isMatch = (frame) => `${frame.name} ${frame.file}`.toLowerCase().includes(wanted);
    for (const [frame, button] of buttons) button.classList.toggle("unmatched", !isMatch(frame));
    matches.textContent = wanted && `${[...buttons.keys()].filter(isMatch).length} of the frames drawn`;
  }

  function neighbour(key) {
    if (key === "ArrowUp") return current.parent;
    if (key === "ArrowDown") return current.children.filter((child) => buttons.has(child)).sort((a, b) => width(b) - width(a))[0];
    const row = [...buttons.keys()].filter((frame) => frame.depth === current.depth);
    return row[row.indexOf(current) + (key === "ArrowLeft" ? -1 : 1)];
  }

  const onFrame = (type, act) => area.addEventListener(type, ({ target }) => frameOf.has(target) && act(frameOf.get(target)));
  onFrame("click", zoom);
  onFrame("focusin", select);
  onFrame("mousemove", describe);
  area.addEventListener("mouseleave", () => describe(current));
  area.addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(root, current);
    if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    buttons.get(neighbour(event.key))?.focus();
  });
  next.disabled = !changes.length;
  next.addEventListener("click", () => {
    const frame = changes[turn++ % changes.length];
    if (!width(frame)) side.value = "both";
    zoom(width(frame) < 0.02 * width(root) ? frame : root, frame);
  });
  reset.addEventListener("click", () => zoom(root));
  const change = remember({ [`widths${index + 1}`]: side, [`find${index + 1}`]: search, [`zoom${index + 1}`]: zoomedAt }, draw);
}

document.querySelectorAll("figure.flame").forEach(flameGraph);
