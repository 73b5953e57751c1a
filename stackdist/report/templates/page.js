// Sorts every table by the heading that is clicked, and draws the charts.

const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = heading.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return numeric ? cell.dataset.value : cell.textContent;
  };
  const compare = numeric ? (a, b) => a - b : collator.compare;
  const blanksLast = (a, b) => (a === "") - (b === "") || sign * compare(a, b);
  body.append(...[...body.rows].sort((a, b) => blanksLast(key(a), key(b))));
}

for (const heading of document.querySelectorAll("th")) {
  heading.tabIndex = 0;
  heading.addEventListener("click", () => sortBy(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
}

const config = {
  font: "system-ui, sans-serif",
  view: { stroke: null },
  axis: {
    labelFontSize: 11, labelColor: "#1d2630", labelLimit: 170, titleColor: "#55606c",
    titleFontWeight: "normal", titleFontSize: 12, gridColor: "#eceff3", domainColor: "#b8c0c9",
    tickColor: "#b8c0c9",
  },
  legend: { labelFontSize: 11, titleFontWeight: "normal", gradientLength: 120, gradientThickness: 10 },
};
// Vega keys plain objects by value, so a name such as "constructor" gets an invisible ending.
const safe = (_, value) => (typeof value === "string" && value in {} ? `${value}\u200b` : value);
const charts = Object.entries(JSON.parse(document.getElementById("charts").textContent, safe));
const options = { config, mode: "vega-lite", renderer: "svg", actions: false };
await Promise.all(charts.map(([id, spec]) => vegaEmbed(document.getElementById(id), spec, options)));
document.body.dataset.drawn = charts.length;
