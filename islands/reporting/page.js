"use strict";
// The user's text only ever enters the page as text nodes.
const content = JSON.parse(document.getElementById("content").textContent);
const { nodes, arcs, nodeHeight } = content;
const byId = (id) => document.getElementById(id);
const graph = byId("graph");
const ROWS_AT_ONCE = 25;
const NEIGHBOURS_PER_ROW = 6;

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children) made.append(child);
  return made;
}
const html = (tag, attributes, children = []) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS(graph.namespaceURI, tag), attributes, children);
const tableRow = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, [cell])));
const decimals = (number, places) =>
  number.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places });

function link(text, action) {
  const button = html("button", { class: "link" }, [text]);
  button.onclick = action;
  return button;
}
const nodeLink = (node) => link(nodes[node].name, () => select(node));

const arcsInto = nodes.map(() => []);
const arcsOutOf = nodes.map(() => []);
for (const arc of [...arcs].sort((a, b) => b.loss - a.loss)) {
  arcsInto[arc.to].push(arc);
  arcsOutOf[arc.from].push(arc);
}

// Drawing

const scene = graph.appendChild(svg("g", {}));
let view = { x: 0, y: 0, scale: 1 };

function setView(next) {
  view = next;
  scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  scene.classList.toggle("far", view.scale < 0.3);
}

function straightPath(from, to, head) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const inside = Math.min(head.width / 2 / Math.abs(dx), nodeHeight / 2 / Math.abs(dy), 1);
  return `M${from.x},${from.y}L${to.x - dx * inside},${to.y - dy * inside}`;
}

function drawNode(node, { x, y }, isChosen) {
  const { name, label, width } = nodes[node];
  const box = { x: -width / 2, y: -nodeHeight / 2, width, height: nodeHeight, rx: 6 };
  const attributes = { class: isChosen ? "node chosen" : "node", transform: `translate(${x} ${y})` };
  const drawn = svg("g", attributes, [svg("title", {}, [name]), svg("rect", box), svg("text", {}, [label])]);
  drawn.onclick = () => dragged || select(node);
  return drawn;
}

/** Draw the nodes at `places`, and the arcs among them, to fit the frame. */
function draw(places, chosen) {
  scene.replaceChildren();
  for (const arc of arcs) {
    if (!places.has(arc.from) || !places.has(arc.to)) continue;
    const routed = chosen === null && arc.path;
    const d = routed || straightPath(places.get(arc.from), places.get(arc.to), nodes[arc.to]);
    const opacity = chosen === null || chosen === arc.from || chosen === arc.to ? 1 : 0.4;
    scene.append(svg("path", { class: arc.directed ? "arc" : "arc undirected", d, opacity }));
  }
  for (const [node, place] of places) scene.append(drawNode(node, place, node === chosen));
  const box = scene.getBBox();
  const frame = graph.getBoundingClientRect();
  const scale = Math.min((frame.width - 30) / box.width, (frame.height - 30) / box.height, 1.5);
  setView({
    x: frame.width / 2 - scale * (box.x + box.width / 2),
    y: frame.height / 2 - scale * (box.y + box.height / 2),
    scale,
  });
}

/** Parents above the node, children below, and the children's other parents beside it. */
function neighbourhood(node) {
  const places = new Map([[node, { x: 0, y: 0 }]]);
  const parents = arcsInto[node].map((arc) => arc.from);
  const children = arcsOutOf[node].map((arc) => arc.to);
  for (const [members, side] of [[parents, -1], [children, 1]]) {
    const perRow = Math.max(NEIGHBOURS_PER_ROW, Math.ceil(Math.sqrt(members.length)));
    const step = Math.max(...members.map((member) => nodes[member].width)) + 24;
    members.forEach((member, index) => {
      const row = Math.floor(index / perRow);
      const inRow = Math.min(perRow, members.length - row * perRow);
      places.set(member, { x: step * ((index % perRow) - (inRow - 1) / 2), y: side * (110 + 55 * row) });
    });
  }
  const spouses = new Set(children.flatMap((child) => arcsInto[child].map((arc) => arc.from)));
  const others = [...spouses].filter((spouse) => !places.has(spouse));
  const edges = [nodes[node].width / 2 + 30, nodes[node].width / 2 + 30];
  if (others.length <= NEIGHBOURS_PER_ROW) {
    others.forEach((spouse, index) => {
      const [side, width] = [index % 2, nodes[spouse].width];
      places.set(spouse, { x: (side ? -1 : 1) * (edges[side] + width / 2), y: 0 });
      edges[side] += width + 16;
    });
  }
  return places;
}

let pointer = null;
let dragged = false;
graph.onpointerdown = (event) => {
  pointer = { x: event.clientX - view.x, y: event.clientY - view.y };
  dragged = false;
};
graph.onpointermove = (event) => {
  if (!pointer || !event.buttons) return;
  const next = { ...view, x: event.clientX - pointer.x, y: event.clientY - pointer.y };
  dragged ||= Math.hypot(next.x - view.x, next.y - view.y) > 3;
  if (dragged) setView(next);
};
graph.onpointerup = graph.onpointerleave = () => (pointer = null);
graph.onwheel = (event) => {
  event.preventDefault();
  const frame = graph.getBoundingClientRect();
  const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
  const factor = event.deltaY < 0 ? 1.2 : 1 / 1.2;
  setView({ x: x - factor * (x - view.x), y: y - factor * (y - view.y), scale: factor * view.scale });
};

// The side panel

const readings = new Map(content.columns);
const panelRow = (node, figure) => html("div", { class: "row" }, [nodeLink(node), html("span", {}, [figure])]);

function describe(node) {
  const list = (heading, found, end) => [
    html("h4", {}, [`${heading} (${found.length})${found.length ? ", by score lost without the arc" : ""}`]),
    ...found.map((arc) => panelRow(arc[end], decimals(arc.loss, 1))),
  ];
  return [
    html("h3", {}, [nodes[node].name]),
    html("div", { class: "hint" }, [readings.get(nodes[node].name)]),
    ...list("Parents", arcsInto[node], "from"),
    ...list("Children", arcsOutOf[node], "to"),
  ];
}

function overview() {
  const degree = (node) => arcsInto[node].length + arcsOutOf[node].length;
  const hubs = [...nodes.keys()].sort((a, b) => degree(b) - degree(a)).slice(0, 20);
  return [
    html("h3", {}, [`${decimals(nodes.length, 0)} variables, ${decimals(arcs.length, 0)} arcs`]),
    html("h4", {}, ["Those with the most arcs"]),
    ...hubs.map((node) => panelRow(node, String(degree(node)))),
  ];
}

// The table of arcs

const hasBootstrap = arcs.some((arc) => arc.bootstrap);
const rankings = { loss: (a, b) => b.loss - a.loss, strength: (a, b) => b.bootstrap[0] - a.bootstrap[0] || b.loss - a.loss };
let listing = { ranking: "loss", length: ROWS_AT_ONCE };

function listArcs(change) {
  listing = { ...listing, ...change };
  const heading = (text, ranking) =>
    link(text + (listing.ranking === ranking ? " ▾" : ""), () => listArcs({ ranking }));
  const headings = ["From", "", "To", heading(`${content.scoreName} lost without it`, "loss")];
  if (hasBootstrap) headings.push(heading("Bootstrap strength", "strength"), "Direction");
  const rows = [...arcs].sort(rankings[listing.ranking]).slice(0, listing.length).map((arc) => [
    nodeLink(arc.from),
    arc.directed ? "→" : "—",
    nodeLink(arc.to),
    decimals(arc.loss, 1),
    ...(arc.bootstrap ?? []).map((share) => (share === null ? "" : decimals(share, 2))),
  ]);
  byId("arcs").replaceChildren(tableRow("th", headings), ...rows.map((row) => tableRow("td", row)));
  byId("more").hidden = listing.length >= arcs.length;
}

function select(node) {
  draw(node === null ? new Map(nodes.entries()) : neighbourhood(node), node);
  byId("neighbourhood").replaceChildren(...(node === null ? overview() : describe(node)));
  if (node !== null) graph.scrollIntoView({ block: "nearest" });
}

byId("search").oninput = ({ target }) => {
  const wanted = target.value.trim();
  if (!wanted) return select(null);
  const folded = wanted.toLowerCase();
  const tests = [(name) => name === wanted, (name) => name.toLowerCase() === folded, (name) => name.toLowerCase().includes(folded)];
  const found = tests.map((test) => nodes.findIndex(({ name }) => test(name))).find((node) => node >= 0);
  if (found !== undefined) select(found);
  else byId("neighbourhood").replaceChildren(`No variable's name contains “${wanted}”.`);
};
byId("reset").onclick = () => {
  byId("search").value = "";
  select(null);
};
byId("more").onclick = () => listArcs({ length: 4 * listing.length });

document.title = byId("title").textContent = content.title;
byId("outcome").textContent = content.outcome.join(" ");
byId("progress").hidden = !document.querySelector("#progress svg");
fill(byId("names"), {}, nodes.map(({ name }) => html("option", { value: name })));
fill(byId("reading"), {}, content.reading.map((line) => html("li", {}, [line])));
fill(byId("columns"), {}, content.columns.map((cells) => tableRow("td", cells)));
listArcs({});
select(null);
