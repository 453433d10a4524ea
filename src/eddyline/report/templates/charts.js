// What the charts' colours become on a dark page.
const IN_THE_DARK = {
  "#1c2733": "#e2e8ee", "#66727f": "#93a0ad", "#b4bdc6": "#5d6a77", "#eef1f4": "#27313b",
  "#e3e7eb": "#323e4a", "#ffffff": "#1a222b", "#2563a8": "#6ba7e8", "#2e7d5b": "#55b98d",
  "#c2413a": "#ec7770", "#7a5bb0": "#ab8fe0", "#f1f5f9": "#202a34", "#e0eaf4": "#263849",
  "#b7cde4": "#35526f", "#d9d4e6": "#474060",
};
const darkness = matchMedia("screen and (prefers-color-scheme: dark)");
const isPrinting = () => document.documentElement.classList.contains("printing");

const axis = {
  automargin: true, gridcolor: "#eef1f4", linecolor: "#e3e7eb", zerolinecolor: "#e3e7eb",
  title: { standoff: 8, font: { size: 12 } },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#66727f" },
    colorway: ["#2563a8", "#c98a1b", "#2e7d5b", "#7a5bb0", "#c2413a", "#2a9aa8", "#8a6d4b", "#66727f"],
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 24, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: "#ffffff", bordercolor: "#b4bdc6", font: { color: "#1c2733" }, align: "left" },
    // Dragging a finger over a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: axis,
    yaxis: axis,
  },
};

// A copy in the page's theme. Only values under a key that names a colour are changed.
function themed(value, isColour = false) {
  if (Array.isArray(value)) return value.map((item) => themed(item, isColour));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, themed(item, key.includes("color"))]));
  }
  return isColour && darkness.matches && !isPrinting() ? IN_THE_DARK[value] ?? value : value;
}

// This has drawn by the time that it returns, which printing needs.
function draw(chart) {
  chart.figure ??= JSON.parse(chart.firstElementChild.textContent);
  chart.ownHeight ??= chart.clientHeight;
  const { data, layout } = themed({ data: chart.figure.data, layout: { template, ...chart.figure.layout } });
  if (layout.xaxis?.type === "date") layout.xaxis.nticks = Math.floor(chart.clientWidth / 100) + 1;
  if (layout.yaxis3 && chart.clientWidth < 500) layout.legend = { entrywidth: 0.5, entrywidthmode: "fraction" };
  if (chart.zoom) layout.xaxis.range = chart.zoom;
  if (layout.yaxis3) stackMarks(chart, data, layout);
  chart.drawnWidth = chart.clientWidth;
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, doubleClick: false });

  // A trace whose `meta` is "links" carries, as `customdata`, the id that each point leads to.
  chart.on("plotly_click", ({ points }) => {
    const point = points.find((each) => each.data.meta === "links");
    if (point) follow(point.customdata);
  });
  chart.on("plotly_doubleclick", () => zoom(chart, null));
  chart.on("plotly_relayout", (change) => {
    if (layout.yaxis3 && "xaxis.range[0]" in change) zoom(chart, [...chart.layout.xaxis.range]);
  });
  chart.classList.add("drawn");
}

function zoom(chart, range) {
  chart.zoom = range;
  requestAnimationFrame(() => draw(chart));
}

const LANE = 22, MOST_LANES = 6, AXIS_WIDTH = 60, AXIS_AND_LEGEND_HEIGHT = 70;

// Marks that would overlap get lanes of their own, in a band above the plot. Those that still have
// no room are left out until the chart is zoomed. Earlier traces are placed first.
function stackMarks(chart, data, layout) {
  const place = (x) => (typeof x === "string" ? Date.parse(`${x.replace(" ", "T")}${x.length > 10 ? "Z" : ""}`) : x);
  const [from, to] = layout.xaxis.range.map(place);
  const pixel = (x) => ((place(x) - from) / (to - from)) * (chart.clientWidth - AXIS_WIDTH);
  const lanes = [];
  for (const trace of data.filter((each) => each.meta === "links")) {
    trace.y = trace.x.map(pixel).map((at) => {
      if (at < 0 || at > chart.clientWidth) return null;
      let lane = lanes.findIndex((taken) => taken.every((other) => Math.abs(other - at) >= LANE));
      if (lane < 0 && lanes.length === MOST_LANES) return null;
      if (lane < 0) lane = lanes.push([]) - 1;
      lanes[lane].push(at);
      return lane;
    });
  }
  const count = Math.max(lanes.length, 1);
  const height = chart.ownHeight + (count - 1) * LANE;
  const plot = 1 - (count * LANE + 8) / (height - AXIS_AND_LEGEND_HEIGHT);
  chart.style.height = `${height}px`;
  layout.yaxis.domain = [0, plot];
  Object.assign(layout.yaxis3, { domain: [plot, 1], range: [-0.6, count - 0.4] });
}

function follow(id) {
  location.hash = id;
  reveal();
}

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
}

const charts = [...document.querySelectorAll(".chart")];
const nearView = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    if (isIntersecting && target.drawnWidth !== target.clientWidth) draw(target);
  }
}, { rootMargin: "300px" });

// Each chart is drawn again when it is next near the view.
function refresh() {
  nearView.disconnect();
  charts.forEach((chart) => nearView.observe(chart));
}

function forgetDrawings() {
  charts.forEach((chart) => delete chart.drawnWidth);
  refresh();
}

let closedBeforePrinting = [];
let isDialogOpen = false;

function beforePrinting() {
  if (isPrinting()) return;
  document.documentElement.classList.add("printing");
  closedBeforePrinting = [...document.querySelectorAll("details:not([open])")];
  closedBeforePrinting.forEach((fold) => { fold.open = true; });
  charts.forEach(draw);
}

function afterPrinting() {
  document.documentElement.classList.remove("printing");
  closedBeforePrinting.forEach((fold) => { fold.open = false; });
  closedBeforePrinting = [];
  forgetDrawings();
}

addEventListener("resize", refresh);
darkness.addEventListener("change", forgetDrawings);
addEventListener("beforeprint", () => { isDialogOpen = true; beforePrinting(); });
addEventListener("afterprint", () => { isDialogOpen = false; afterPrinting(); });
// Some tools only switch the medium. Within a real print it switches to and fro, and means nothing.
matchMedia("print").addEventListener("change", ({ matches }) => {
  if (!isDialogOpen) (matches ? beforePrinting : afterPrinting)();
});
addEventListener("hashchange", reveal);
addEventListener("pageshow", reveal);
// In a notebook's frame, a plain link to "#id" would load the notebook itself.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) {
    event.preventDefault();
    follow(link.hash.slice(1));
  }
});
refresh();
reveal();
