// The panel beside the picture, which describes the chosen variable, or the network if there is none.

const HUBS = 15;
const readingOf = new Map(content.columns);
const panelTitle = (text) => html("h2", { tabindex: -1 }, [text]);

/** Return how a column was read, and a list of its states to open if that names only some. */
function describeReading(name) {
  const states = nodeNamed.get(name)?.states;
  const list = () => html("details", {}, [html("summary", {}, [`All ${counted(states.length, "state")}`]), ...unbroken(states.join(", "))]);
  return [...unbroken(readingOf.get(name)), !!states && list()];
}

/** Return the panel for the whole network, which lists its hubs. */
function describeNetwork() {
  const degree = (node) => new Set([...node.into, ...node.outOf]).size;
  const hubs = nodes.map((node) => [node, degree(node)]).sort((a, b) => b[1] - a[1]).slice(0, HUBS);
  return [
    html("header", {}, [
      panelTitle(`${counted(nodes.length, "variable")}, ${counted(arcs.length, "arc")}`),
      html("p", { class: "soft on-screen" }, ["Choose a variable to see what it depends on."]),
    ]),
    html("div", { class: "lists" }, [
      apart("h3", ["Most connected"], "arcs"),
      html("ul", {}, hubs.map(([node, number]) => apart("li", [nodeLink(node)], whole(number)))),
    ]),
  ];
}

/** Return the panel for a variable, which lists its Markov blanket. */
function describeBlanket(node) {
  const { parents, children, neighbours, coParents, later } = blanketOf(node);
  const size = [parents, children, neighbours, coParents].reduce((sum, { members }) => sum + members.length, 0);
  const figures = [
    content.scoreName && ["score lost", (arc) => tenths(arc.score_lost)],
    content.hasStrengths && ["strength", (arc) => hundredths(arc.strength)],
  ].filter(Boolean);
  const item = ({ node: other, arc }) => {
    if (!arc) return apart("li", [nodeLink(other)]);
    const { mark, colour, text } = SIGNS[arc.sign];
    const sign = !!mark && html("b", { title: text, style: `color: ${colour}` }, [`\u00a0${mark}`]);
    return apart("li", [nodeLink(other), sign, requiredTag(arc)], ...figures.map(([, format]) => format(arc)));
  };
  const group = ({ title, members }) => [
    apart("h3", [`${title} (${whole(members.length)})`], ...(members[0].arc ? figures.map(([name]) => name) : [])),
    html("ul", { "aria-label": title }, members.map(item)),
  ];
  const toModel = () => {
    byId("dependence").firstChild.focus({ preventScroll: true });
    byId("dependence").scrollIntoView();
  };
  return [
    html("header", {}, [
      panelTitle(node.name),
      html("div", { class: "soft" }, describeReading(node.name)),
      html("p", {}, [
        size ? `Its Markov blanket has ${counted(size, "variable")}. ` : later.members.length ? "It has no parents. " : "It has no arcs. ",
        html("button", { class: "link on-screen", onclick: toModel }, ["Its model\u00a0↓"]),
      ]),
    ]),
    html("div", { class: "lists" }, [
      ...[parents, children, neighbours, later, coParents].filter(({ members }) => members.length).flatMap(group),
      ...describeLoadings(node),
    ]),
  ];
}
