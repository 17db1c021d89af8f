// On a narrow screen, a table that does not fit becomes a list in which each value stands under its heading.
const NARROW_SCREEN = matchMedia("(max-width: 900px)");

function labelCells(table) {
  const labels = [];
  for (const row of table.tHead?.rows ?? []) {
    const texts = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
    texts.forEach((text, i) => (labels[i] = `${labels[i] ?? ""}\n${text}`.trim()));
  }
  for (const row of table.tBodies[0]?.rows ?? [])
    for (const cell of row.cells) if (labels[cell.cellIndex]) cell.dataset.label = labels[cell.cellIndex];
}

const isTooWide = (table) => table.offsetWidth > table.parentNode.clientWidth + 1;

function stackTables() {
  const tables = [...document.querySelectorAll(".scroll > table:not(#rows)")];
  for (const table of tables) table.classList.remove("stacked");
  const tooWide = tables.filter((table) => NARROW_SCREEN.matches && isTooWide(table));
  for (const table of tooWide) {
    labelCells(table);
    table.classList.add("stacked");
  }
}

let stackedAt = innerWidth; // a phone also resizes, in height, while it scrolls
addEventListener("resize", () => {
  if (stackedAt !== innerWidth) stackTables();
  stackedAt = innerWidth;
});
stackTables();
