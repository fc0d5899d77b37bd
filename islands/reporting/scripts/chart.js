// Line charts. Each is drawn at the available width, not scaled, so that the text keeps its size.

// Okabe and Ito's colours, which the colour-blind can tell apart, and then the same with dashes.
const LINE_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31"];
const LINE_DASHES = [undefined, "7 3", "2 3", "9 3 2 3"];

const lineStyle = (number) => ({
  fill: "none",
  stroke: LINE_COLOURS[number % LINE_COLOURS.length],
  "stroke-width": 2,
  "stroke-dasharray": LINE_DASHES[Math.floor(number / LINE_COLOURS.length) % LINE_DASHES.length],
});

/**
 * Return an axis with round ticks. Every axis has a `title`, `ticks`, and a function `share`,
 * which gives the fraction of its length at which a value lies.
 */
function linearAxis(title, [min, max]) {
  const span = max - min || Math.abs(max) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((times) => span / (power * times) <= 5);
  const ticks = [0, 1, 2, 3, 4, 5].map((turn) => (Math.ceil(min / step) + turn) * step);
  return { title, ticks: ticks.filter((tick) => tick <= min + span), share: (value) => (value - min) / span };
}

/** Return the ticks of a logarithmic axis: its powers of ten, or its ends if it has under two. */
function powersOfTen(min, max) {
  const [first, last] = [Math.ceil(Math.log10(min)), Math.floor(Math.log10(max))];
  const powers = Array.from({ length: last - first + 1 }, (_, turn) => 10 ** (first + turn));
  return powers.length > 1 ? powers : [min, max].map((end) => +end.toPrecision(2));
}

const tickText = formatter({ maximumSignificantDigits: 10 });

const BAND_STYLE = { fill: LINE_COLOURS[0], opacity: 0.15 };

/**
 * Return an SVG chart with the axes `x` and `y`. Each of `lines` is a list of [x, y] points, and
 * each of `bands` is such a list that outlines an area to shade.
 */
function lineChart(width, height, x, y, lines, bands = []) {
  const left = 28 + 7 * extent(y.ticks.map((tick) => tickText(tick).length))[1];
  const right = width - 20;
  const top = 10;
  const bottom = height - 40;
  const across = (value) => left + x.share(value) * (right - left);
  const up = (value) => bottom - y.share(value) * (bottom - top);
  const text = (words, attributes) => svg("text", { fill: "#5b6773", "text-anchor": "middle", ...attributes }, [words]);
  const rule = (d) => svg("path", { d, stroke: "#e4e8ec" });
  const path = (line) => `M${line.map(([a, b]) => `${across(a).toFixed(1)},${up(b).toFixed(1)}`).join("L")}`;
  const label = `${y.title} against ${x.title}`;
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, [
    ...x.ticks.flatMap((tick) => [
      rule(`M${across(tick)},${top}V${bottom}`),
      text(tickText(tick), { x: across(tick), y: bottom + 16 }),
    ]),
    ...y.ticks.flatMap((tick) => [
      rule(`M${left},${up(tick)}H${right}`),
      text(tickText(tick), { x: left - 5, y: up(tick) + 4, "text-anchor": "end" }),
    ]),
    text(x.title, { x: (left + right) / 2, y: height - 5 }),
    text(y.title, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }),
    ...bands.map((outline) => svg("path", { class: "band", d: `${path(outline)}Z`, ...BAND_STYLE })),
    ...lines.map((line, number) => svg("path", { class: "line", d: path(line), ...lineStyle(number) })),
  ]);
}
