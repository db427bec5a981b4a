// Draws each chart with Plotly, once it comes into view.
const packed = Uint8Array.from(atob("{{ plotly() }}"), (character) => character.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const library = Object.assign(document.createElement("script"), { text: await new Response(unpacked).text() });
document.head.append(library);

const THEMES = {
  light: { colour: "colour", ink: "#1c2430", grid: "#e8eaed" },
  dark: { colour: "on_dark", ink: "#dfe5ec", grid: "#2c343f" },
};
const dark = matchMedia("screen and (prefers-color-scheme: dark)");
// Plotly reads tags and template fields in any text.
const literal = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const label = (name) => literal(shownName(name).replace(/^(.{16}).{2,}(.{11})$/u, "$1…$2"));

function lineTraces(panel, lines, theme, timed) {
  const haze = Math.min(0.15, 0.3 / lines.length);
  return lines.flatMap((line) => {
    const [style, x] = [styles.get(line.name), timed ? line.seconds : line.x];
    const color = style[theme.colour];
    const band = line.low && {
      x: [...x, ...[...x].reverse()], y: [...line.high, ...[...line.low].reverse()], mode: "none",
      fill: "toself", fillcolor: color, opacity: haze, hoverinfo: "skip", showlegend: false,
    };
    const dash = style.dashes.map((length) => `${2 * length}px`).join(",") || "solid";
    const trace = {
      name: literal(shownName(line.name)), x, y: line.y, cliponaxis: false,
      mode: panel.markers || x.length === 1 ? "lines+markers" : "lines",
      line: { color, dash, width: 1.8, shape: panel.stairs ? "hv" : "linear" },
      marker: { color, symbol: style.plotly_marker, size: 7, maxdisplayed: 6 },
    };
    return band ? [band, trace] : [trace];
  });
}

function rowTraces(lines, theme) {
  return lines.flatMap((line, row) => {
    const style = styles.get(line.name);
    const color = style[theme.colour];
    const kept = (_, mark) => !view.without.tasks.has(line.tasks?.[mark]);
    const x = line.x.filter(kept);
    const bar = line.low && {
      x: [line.low[0], line.high[0]], y: [row, row], mode: "lines", opacity: 0.35,
      line: { color, width: 9 }, hoverinfo: "x",
    };
    const marks = {
      name: literal(shownName(line.name)), x, y: x.map(() => row), mode: "markers",
      text: line.tasks?.filter(kept).map(literal), hoverinfo: "x+text+name",
      marker: { color, symbol: style.plotly_marker, size: 9 },
    };
    return bar ? [bar, marks] : [marks];
  });
}

function described(figure, number, theme) {
  figure.chart ??= JSON.parse(figure.querySelector("script").textContent);
  const [panel, { kind, track }] = [figure.chart.panels[number], figure.dataset];
  const timed = view.axis === "seconds" && ["curves", "mean"].includes(kind);
  const lines = (track && view.without.tasks.size ? meanCurves(track) : panel.lines).filter(
    (line) => !view.without.agents.has(line.name) && (line.seconds || !timed),
  );
  const axis = (log) => ({
    type: log ? "log" : "linear", gridcolor: theme.grid, zerolinecolor: theme.grid, automargin: true,
    fixedrange: true, exponentformat: "SI", minexponent: 4, hoverformat: ",.4~g", nticks: 7,
  });
  const layout = {
    height: panel.rows ? 40 + 22 * lines.length : panel.markers ? 260 : 170,
    margin: { l: 10, r: 12, t: 6, b: 10 }, showlegend: false, hoverlabel: { namelength: -1 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: theme.ink, size: 12, family: "system-ui, Helvetica, Arial, sans-serif" },
    xaxis: { ...axis(panel.log_x), title: { text: timed ? "Seconds of training" : literal(panel.x_label), standoff: 6 } },
    yaxis: { ...axis(panel.log_y), rangemode: panel.markers ? "tozero" : "normal", tickformat: panel.percent ? ".0%" : "" },
  };
  if (panel.ticks) {
    Object.assign(layout.xaxis, { tickvals: panel.ticks.map(([x]) => x), ticktext: panel.ticks.map(([, text]) => literal(text)) });
  }
  if (panel.rows) {
    const rows = { tickvals: lines.map((_, row) => row), ticktext: lines.map((line) => label(line.name)) };
    Object.assign(layout.yaxis, rows, { range: [lines.length - 0.4, -0.6], showgrid: false, zeroline: false });
  }
  const data = panel.rows ? rowTraces(lines, theme) : lineTraces(panel, lines, theme, timed);
  return { panel, data, layout, names: lines.map((line) => line.name) };
}

function draw(figure, theme = THEMES[dark.matches ? "dark" : "light"]) {
  const drawn = new Set();
  all(".plot", figure).forEach((plot, number) => {
    const { data, layout, names } = described(figure, number, theme);
    Plotly.react(plot, data, { ...layout, width: plot.clientWidth }, { displayModeBar: false });
    names.forEach((name) => drawn.add(name));
  });
  // Against wall time it stays, as its caption has the way back.
  figure.classList.toggle("empty", !drawn.size && view.axis === "steps");
  for (const entry of all("[data-line]", figure)) entry.hidden = !drawn.has(entry.dataset.line);
  for (const button of all("[data-axis]", figure)) button.ariaPressed = button.dataset.axis === view.axis;
}

const inView = new Set();
const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) draw(target);
    inView[isIntersecting ? "add" : "delete"](target);
  }
}, { rootMargin: "400px" });
for (const figure of all(".chart")) watcher.observe(figure);

const redraw = () => inView.forEach((figure) => draw(figure));
document.addEventListener("view", redraw);
dark.addEventListener("change", redraw);
addEventListener("resize", redraw);
addEventListener("afterprint", redraw);
addEventListener("beforeprint", () => {
  for (const figure of all(".chart")) if (figure.checkVisibility()) draw(figure, THEMES.light);
});

onClick("[data-axis]", (button) => {
  view.axis = button.dataset.axis;
  announce();
});

onClick(".panel [data-save]", async (button) => {
  const [figure, format] = [button.closest(".chart"), button.dataset.save];
  const number = all(".panel", figure).indexOf(button.closest(".panel"));
  const { panel, data, layout, names } = described(figure, number, THEMES.light);
  Object.assign(layout, {
    title: { text: literal(panel.title), x: 0.02 }, showlegend: !panel.rows && names.some(Boolean),
    margin: { ...layout.margin, t: 40 }, paper_bgcolor: "white",
  });
  const size = { width: 720, height: Math.max(400, 80 + 22 * names.length), scale: format === "png" ? 2 : 1 };
  const name = [figure.chart.kind, ...figure.chart.subjects, panel.title].join(" ");
  download(name, format, await Plotly.toImage({ data, layout }, { format, ...size }));
});
