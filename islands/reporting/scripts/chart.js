// Lines on a pair of axes, drawn for the width that there is, so that the text keeps its size.

// Okabe and Ito's colours, which the colour-blind can tell apart, and then the same with dashes.
const LINE_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31"];
const LINE_DASHES = [undefined, "7 3", "2 3", "9 3 2 3"];

const lineStyle = (number) => ({
  fill: "none",
  stroke: LINE_COLOURS[number % LINE_COLOURS.length],
  "stroke-width": 2,
  "stroke-dasharray": LINE_DASHES[Math.floor(number / LINE_COLOURS.length) % LINE_DASHES.length],
});

/** An axis has a `title`, `ticks`, and the `share` of its length at which a value lies. */
function linearAxis(title, [least, most]) {
  const span = most - least || Math.abs(most) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((times) => span / (power * times) <= 5);
  const ticks = [0, 1, 2, 3, 4, 5].map((turn) => (Math.ceil(least / step) + turn) * step);
  return { title, ticks: ticks.filter((tick) => tick <= least + span), share: (value) => (value - least) / span };
}

function powersOfTen(least, most) {
  const [first, last] = [Math.ceil(Math.log10(least)), Math.floor(Math.log10(most))];
  const powers = Array.from({ length: last - first + 1 }, (_, turn) => 10 ** (first + turn));
  return powers.length > 1 ? powers : [least, most].map((end) => +end.toPrecision(2));
}

const tickText = formatter({ maximumSignificantDigits: 10 });

/** `lines` are lists of [x, y]. */
function lineChart(width, height, x, y, lines) {
  const left = 28 + 7 * extent(y.ticks.map((tick) => tickText(tick).length))[1];
  const [right, top, bottom] = [width - 20, 10, height - 40];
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
    ...lines.map((line, number) => svg("path", { class: "line", d: path(line), ...lineStyle(number) })),
  ]);
}
