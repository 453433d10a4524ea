const axis = {
  automargin: true, gridcolor: "#eef1f4", linecolor: "#e3e7eb", zerolinecolor: "#e3e7eb",
  title: { standoff: 8, font: { size: 12 } },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#66727f" },
    colorway: ["#2563a8", "#c98a1b", "#2e7d5b", "#7a5bb0", "#c2413a", "#2a9aa8", "#8a6d4b", "#66727f"],
    margin: { l: 8, r: 8, t: 24, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: "white", bordercolor: "#b4bdc6", font: { color: "#1c2733" }, align: "left" },
    // Dragging a finger over a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: axis,
    yaxis: axis,
  },
};

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
  if (layout.xaxis?.type === "date") layout.xaxis.nticks = Math.floor(chart.clientWidth / 100) + 1;
  await Plotly.newPlot(chart, data, { template, ...layout }, { responsive: true, displayModeBar: false });
  // A trace whose `meta` is "links" carries, as `customdata`, the id that each point leads to.
  chart.on("plotly_click", ({ points }) => {
    const point = points.find((each) => each.data.meta === "links");
    if (point) follow(point.customdata);
  });
  chart.classList.add("drawn");
}

function follow(id) {
  location.hash = id;
  reveal(id);
}

function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
}

const nearView = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    if (isIntersecting) {
      nearView.unobserve(target);
      draw(target);
    }
  }
}, { rootMargin: "300px" });
document.querySelectorAll(".chart").forEach((chart) => nearView.observe(chart));

// In a notebook's frame, a plain link to "#id" would load the notebook itself.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) {
    event.preventDefault();
    follow(link.hash.slice(1));
  }
});
reveal(location.hash.slice(1));
