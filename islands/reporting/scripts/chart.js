// Axes, and the frame of a chart. Each is drawn at the available width, not scaled, so that the text keeps its size.

const LINE_COLOURS = [BLUE, RED, GREEN, PINK, ORANGE, SKY, "#000000", BROWN];
const LINE_DASHES = [undefined, "7 3", "2 3", "9 3 2 3"];
const TICK_GAP = 0.13; // the least share of a stretched axis between two ticks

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

/** Return an axis that is linear within a `unit` of its `origin`, and logarithmic beyond, unless `stretch` is null. */
function axisOf(title, [min, max], stretch) {
  if (!stretch || min === max) return linearAxis(title, [min, max]);
  const place = (value) => Math.asinh((value - stretch.origin) / stretch.unit);
  const share = (value) => (place(value) - place(min)) / (place(max) - place(min));
  // Ticks are taken from ever less round numbers, wherever there is room for them.
  const highest = Math.ceil(Math.log10(Math.max(-min, max)));
  const powers = Array.from({ length: 12 }, (_, turn) => 10 ** (highest - turn));
  const round = [1, 3, 2, 5].flatMap((times) => powers.flatMap((power) => [times * power, -times * power]));
  const near = [1, 2, 3, 4, 5].flatMap((digits) =>
    [0.1, 0.3, 0.5, 0.7, 0.9].map((at) => stretch.origin + stretch.unit * Math.sinh(place(min) + at * (place(max) - place(min)))).map((own) => +own.toPrecision(digits)),
  );
  const ticks = [];
  for (const tick of [0, ...round, ...near].filter((own) => min <= own && own <= max)) {
    const gap = TICK_GAP * Math.max(1, tickText(tick).length / 5) * (round.includes(tick) ? 1 : 1.4);
    if (ticks.every((other) => Math.abs(share(other) - share(tick)) >= gap)) ticks.push(tick);
  }
  return { title: `${title} (uneven scale)`, ticks, share };
}

/** Return the ticks of a logarithmic axis: its powers of ten, or its ends if it has under two. */
function powersOfTen(min, max) {
  const [first, last] = [Math.ceil(Math.log10(min)), Math.floor(Math.log10(max))];
  const powers = Array.from({ length: last - first + 1 }, (_, turn) => 10 ** (first + turn));
  return powers.length > 1 ? powers : [min, max].map((end) => +end.toPrecision(3));
}

const plainTick = formatter({ maximumSignificantDigits: 10 });
const tickText = (tick) => (isExtreme(tick) ? (+tick.toPrecision(10)).toExponential() : plainTick(tick));

/**
 * Return an SVG chart with the axes `x` and `y`. `draw` returns its marks, and is given two functions that make them
 * from values and attributes: `path`, for a list of [x, y] points, and `dot`, for one.
 */
function plot(width, height, x, y, draw) {
  const left = 28 + 7 * extent(y.ticks.map((tick) => tickText(tick).length).concat(1))[1];
  const right = width - 28;
  const top = 10;
  const bottom = height - 40;
  const across = (value) => +(left + x.share(value) * (right - left)).toFixed(1);
  const up = (value) => +(bottom - y.share(value) * (bottom - top)).toFixed(1);
  const text = (words, attributes) => svg("text", { fill: GREY, "text-anchor": "middle", ...attributes }, [words]);
  const rule = (d) => svg("path", { d, stroke: "#e4e8ec" });
  const path = (line, style) => svg("path", { d: `M${line.map(([a, b]) => `${across(a)},${up(b)}`).join("L")}`, ...style });
  const dot = ([a, b], style) => svg("circle", { cx: across(a), cy: up(b), r: 2.8, ...style });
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
    text(y.title, { transform: `translate(12 ${height / 2 - 10}) rotate(-90)` }),
    ...draw({ path, dot }),
  ]);
}

/** Return a chart with its title, its legend and the buttons that save it. A saved file has the `savedKeys`. */
function chartFigure(chart, title, keys, savedKeys = keys) {
  const bounds = chart.viewBox.baseVal;
  const drawing = () => ({ element: chart.cloneNode(true), bounds, title, keys: savedKeys, name: title });
  return html("figure", { class: "chart", style: `width: ${bounds.width}px` }, [
    keys.length > 0 && html("h3", {}, unbroken(title)),
    chart,
    html("figcaption", { class: "soft" }, [...legendOf(keys), html("span", { class: "group saving" }, saveButtons(drawing))]),
  ]);
}
