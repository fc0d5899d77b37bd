// What the page says of the chosen variable, or of the network if there is none.

const HUBS = 15;
const readingOf = new Map(content.columns);
const panelTitle = (text) => html("h2", { tabindex: -1 }, [text]);
/** Return an element with one part at its left edge and one at its right. */
const apart = (tag, left, right) => html(tag, {}, [html("span", {}, left), html("span", {}, [right])]);

/** Return the side panel for the whole network, which lists its hubs. */
function describeNetwork() {
  const degree = (node) => node.into.length + node.outOf.length;
  const hubs = [...nodes].sort((a, b) => degree(b) - degree(a)).slice(0, HUBS);
  return [
    panelTitle(`${counted(nodes.length, "variable")}, ${counted(arcs.length, "arc")}`),
    html("p", { class: "soft on-screen" }, ["Choose a variable to see what it depends on."]),
    apart("h3", ["Most connected"], "arcs"),
    html("ul", {}, hubs.map((node) => apart("li", [nodeLink(node)], whole(degree(node))))),
  ];
}

/** Return the side panel for a variable, which lists its Markov blanket. */
function describeBlanket(node) {
  const { parents, children, neighbours, coParents } = blanketOf(node);
  const groups = [parents, children, neighbours, coParents].filter(({ members }) => members.length);
  const size = groups.reduce((sum, { members }) => sum + members.length, 0);
  const item = ({ node: other, arc }) =>
    apart("li", [nodeLink(other), !!arc && requiredTag(arc)], tenths(arc?.score_lost));
  return [
    panelTitle(node.name),
    html("p", { class: "soft" }, [readingOf.get(node.name)]),
    html("p", {}, [size ? `Its Markov blanket has ${counted(size, "variable")}.` : "It has no arcs."]),
    ...groups.flatMap(({ title, members }) => [
      apart("h3", [`${title} (${whole(members.length)})`], members[0].arc && content.scoreName ? "score lost" : ""),
      html("ul", { "aria-label": title }, members.map(item)),
    ]),
  ];
}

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
    const classes = [typeof rows[0][place] === "string" ? "" : "number", text.length > 16 ? "long" : ""];
    return html("th", { scope: "col", class: classes.join(" ") }, [text]);
  };
  const table = html("table", {}, [
    html("thead", {}, [html("tr", {}, [...given, ...outputs].map(heading))]),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell)))),
  ]);
  return html("div", { class: "sideways stacked" }, [table]);
}

/** Return a chart of a variable against one parent: some lines, and perhaps a shaded band. */
function dependenceChart({ xTitle, yTitle, x, lines, band, areShares }) {
  const short = (name) => nodeNamed.get(name)?.label ?? name;
  const points = (y) => y.map((value, place) => [x[place], value]);
  const outlines = band ? [[...points(band.low), ...points(band.high).reverse()]] : [];
  const heights = [...lines.flatMap(({ y }) => y), ...outlines.flat().map(([, y]) => y)];
  const axes = [linearAxis(short(xTitle), extent(x)), linearAxis(short(yTitle), areShares ? [0, 1] : extent(heights))];
  const key = (style, name) => html("span", { class: "legend" }, [swatch(style), name, " "]);
  const keys = lines.map(({ name }, number) => key(lineStyle(number), name));
  if (band) keys.push(key({ ...BAND_STYLE, stroke: BAND_STYLE.fill, "stroke-width": 10 }, band.name));
  return html("figure", { class: "chart", style: "width: 360px" }, [
    lineChart(360, 230, ...axes, lines.map(({ y }) => points(y)), outlines),
    keys.length > 1 && html("figcaption", { class: "soft" }, keys),
  ]);
}

/** Return the section on how a variable depends on its parents. */
function describeDependence(node) {
  const { dependence, into, name } = node;
  const notes = [...dependence.notes];
  const given = into.length > 3 ? `${into.length} others` : new Intl.ListFormat("en").format(into.map((arc) => arc.from.name));
  const open = into.filter((arc) => !arc.directed).map((arc) => arc.from.name);
  if (open.length) notes.push(`The fitted model puts ${open.join(", ")} before ${name}, but the direction is unknown.`);
  return [
    html("h2", {}, [into.length ? `How ${name} depends on ${given}` : `The distribution of ${name}`]),
    ...notes.map((note) => html("p", { class: "soft" }, [note])),
    ...dependence.tables.map(dependenceTable),
    html("div", { class: "charts" }, dependence.charts.map(dependenceChart)),
  ];
}
