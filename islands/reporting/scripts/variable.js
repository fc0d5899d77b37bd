// The section on the chosen variable's model: how it depends on its parents, and how well that fits the rows.

const BRIEF = { rows: 32, outputs: 8 }; // a larger table shows this much until it is opened
const CHART = { width: 380, height: 240 };
const BAND_OPACITIES = { rows: 0.12, interval: 0.32 };

/** Return a table of probabilities, which are shaded, or of other figures. */
function dependenceTable({ given, outputs, rows, areShares }) {
  const shade = (share) => `background: rgb(42 111 187 / ${0.45 * share})`;
  const cell = (value, place) => {
    if (typeof value === "string") return textCell(value);
    if (place < given.length) return html("td", { class: "number" }, [whole(value)]);
    const style = areShares ? shade(value) : undefined;
    return html("td", { class: "number", style }, [areShares ? thousandths(value) : figure(value)]);
  };
  const heading = (text, place) => {
    const classes = [typeof rows[0][place] === "string" ? "" : "number", text.includes(" ") ? "" : lengthClass(text)];
    return html("th", { scope: "col", class: classes.join(" ") }, unbroken(text));
  };
  const table = html("table", {});
  const draw = (limits) => {
    const cut = (row) => row.slice(0, given.length + limits.outputs);
    refill(table, [
      html("thead", {}, [html("tr", {}, cut([...given, ...outputs]).map(heading))]),
      html("tbody", {}, rows.slice(0, limits.rows).map((row) => html("tr", {}, cut(row).map(cell)))),
    ]);
  };
  draw(BRIEF);
  const all = { rows: rows.length, outputs: outputs.length };
  const cutOff = Object.entries({ rows: "rows", outputs: "columns" }).filter(([key]) => all[key] > BRIEF[key]);
  const summary = `All ${listed(cutOff.map(([key, noun]) => `${whole(all[key])} ${noun}`))}`;
  const ontoggle = ({ target }) => draw(target.open ? all : BRIEF);
  return html("div", { class: "stacked" }, [
    html("div", { class: "sideways" }, [table]),
    cutOff.length > 0 && html("details", { ontoggle }, [html("summary", {}, [summary])]),
  ]);
}

/** Return a chart. Its layers are described in charts.py. */
function dependenceChart({ title, x, y, layers }) {
  const zipped = (xs, ys) => ys.map((value, place) => [xs[place], value]).filter((point) => !point.includes(null));
  const painters = {
    line: ({ x: xs, y: ys, colour }) => {
      const style = { class: "line", ...lineStyle(colour) };
      return { sample: lineSample(style), draw: ({ path }) => [path(zipped(xs, ys), style)] };
    },
    diagonal: ({ x: xs, y: ys }) => {
      const style = { fill: "none", stroke: PALE, "stroke-dasharray": "4 3" };
      return { sample: lineSample(style), draw: ({ path }) => [path(zipped(xs, ys), style)] };
    },
    steps: ({ x: edges, y: ys }) => {
      const points = ys.flatMap((height, place) => [[edges[place], height], [edges[place + 1], height]]);
      return { sample: lineSample(lineStyle(0)), draw: ({ path }) => [path(points, lineStyle(0))] };
    },
    band: ({ x: xs, low, high, colour, of }) => {
      const style = { class: `band ${of}`, fill: LINE_COLOURS[colour], opacity: BAND_OPACITIES[of] };
      return {
        sample: () => [svg("rect", { ...SAMPLE, ...style, class: undefined })],
        draw: ({ path }) => [path([...zipped(xs, low), ...zipped(xs, high).reverse()], style)],
      };
    },
    bars: ({ x: edges, y: ys }) => {
      const style = { fill: "#c9d0d7", stroke: "white", "stroke-width": 0.5 };
      const bar = (height, place) => [[edges[place], 0], [edges[place], height], [edges[place + 1], height], [edges[place + 1], 0]];
      return { sample: () => [svg("rect", { ...SAMPLE, ...style })], draw: ({ path }) => ys.map((own, place) => path(bar(own, place), style)) };
    },
    dots: ({ x: xs, y: ys, low, high, colour }) => {
      const style = { class: "dot", fill: LINE_COLOURS[colour] ?? INK, stroke: "white", "stroke-width": 0.6 };
      const whisker = { stroke: INK, "stroke-opacity": 0.5 };
      return {
        sample: () => [!!low && svg("path", { d: "M13,0V12", ...whisker }), svg("circle", { cx: 13, cy: 6, r: 2.8, fill: style.fill })],
        draw: ({ path, dot }) => [
          ...(low ?? []).map((own, place) => path(zipped([xs[place], xs[place]], [own, high[place]]), whisker)),
          ...zipped(xs, ys).map((point) => dot(point, style)),
        ],
      };
    },
  };
  layers = layers.map((layer) => ({ x: x.values, ...layer }));
  const painted = layers.map((layer) => ({ text: layer.name, ...painters[layer.kind](layer) }));
  const range = (keys, also = []) => extent([...also, ...layers.flatMap((layer) => keys.flatMap((key) => layer[key] ?? []))].filter((own) => own !== null));
  const axes = [axisOf(x.title, range(["x"], x.reaches), x.stretch), axisOf(y.title, range(["y", "low", "high"], y.reaches), y.stretch)];
  const chart = plot(CHART.width, CHART.height, ...axes, (pens) => painted.flatMap(({ draw }) => draw(pens)));
  return chartFigure(chart, title, painted.filter(({ text }) => text));
}

/** Return some notes, tables and charts. */
const describePart = ({ notes, tables, charts }) => [
  ...notes.map((note) => html("p", { class: "soft" }, unbroken(note))),
  html("div", { class: "charts" }, charts.map(dependenceChart)),
  ...tables.map(dependenceTable),
];

/** Return the section on a variable's model. */
function describeDependence({ dependence, check, into, name, hasFactors }) {
  const parents = into.length > 3 ? [`${into.length} others`] : into.map((arc) => arc.from.name);
  const given = listed(hasFactors ? [...parents, "the hidden factors"] : parents);
  const open = into.filter((arc) => !arc.directed).map((arc) => arc.from.name);
  const order = open.length ? [`The fitted model puts ${listed(open)} before ${name}, but the direction is unknown.`] : [];
  const effects = into.filter((arc) => arc.in_words).map((arc) => html("li", {}, unbroken(arc.in_words)));
  const held = dependence.charts.length > 0 && (into.length > 1 || hasFactors);
  const method = `Each chart holds the other parents at the baseline.${check ? " A dot is a group of rows, adjusted to that baseline." : ""}`;
  return [
    html("h2", { tabindex: -1 }, [given ? `How ${name} depends on ${given}` : `The distribution of ${name}`]),
    effects.length > 0 && html("ul", { class: "effects" }, effects),
    ...describePart({ ...dependence, notes: [...order, ...dependence.notes, ...(held ? [method] : [])] }),
    !!check && html("div", { id: "check" }, [
      html("h2", {}, [`The model of ${name} against the data`]),
      html("p", { class: "soft" }, [`It was fitted to these ${counted(check.nRows, "row")}, so this flatters it. `, html("code", {}, ["islands evaluate"]), " judges it on new ones."]),
      ...describePart(check),
    ]),
  ];
}
