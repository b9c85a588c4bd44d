// Fits each chart, table and formula to its box, and fits it again whenever the box's width changes.
const WIDE = ".scroll:has(> table), math[display=block]";

function fitChart(box) {
  const width = box.clientWidth;
  const source = box.querySelector(":scope > script");
  if (!width) return;
  if (source) {
    const { data, layout } = JSON.parse(source.textContent);
    source.remove();
    Plotly.newPlot(box, data, { ...layout, width }, { displayModeBar: false, showTips: false });
  } else if (box.layout.width !== width) {
    Plotly.relayout(box, { width });
  }
}

// Puts a copy of its column's headings in each cell, for when the table is stacked.
function labelCells(table) {
  const headings = [...(table.tHead?.rows ?? [])].map((row) =>
    [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell.innerHTML))
  );
  for (const cell of table.querySelectorAll("tbody :is(td, th):not(:has(> .heading))")) {
    const label = headings.map((row) => row[cell.cellIndex]).join(" ");
    cell.insertAdjacentHTML("afterbegin", `<span class="heading">${label}</span>`);
  }
}

// No number may be cut off. What is too wide is set tighter, or else stacked: a table gets a block
// for each row, and a formula runs on to more lines. As a last resort it scrolls.
function fitWide(root = document) {
  let boxes = [...root.querySelectorAll(WIDE)];
  for (const box of boxes) box.classList.remove("tight", "stacked", "scrolls");
  for (const remedy of ["tight", "stacked", "scrolls"]) {
    boxes = boxes.filter((box) => box.scrollWidth > box.clientWidth + 1);
    for (const box of boxes) box.classList.add(remedy);
  }
  root.querySelectorAll(".stacked > table").forEach(labelCells);
}

// One chart a task, so that the page answers while it fills. A folded chart waits to be unfolded.
function fitAll(later = setTimeout) {
  fitWide();
  for (const box of document.querySelectorAll(".chart")) later(() => fitChart(box));
}

// No script runs once the paper is laid out, so take on its width beforehand, with all unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  function toPaper(printing) {
    for (const each of folded) each.open = printing;
    document.documentElement.classList.toggle("paper", printing);
    fitAll((now) => now());
  }
  toPaper(true);
  addEventListener("afterprint", () => toPaper(false), { once: true });
});
for (const event of ["resize", "toggle"]) addEventListener(event, () => fitAll(), true);
fitAll();
