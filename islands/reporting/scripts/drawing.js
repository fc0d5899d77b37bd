// Drawing a scene, which has `boxes` by node, `paths` by arc, `captions`, and perhaps a `chosen` node.
// Styles are in attributes, not in the style sheet, so that a saved picture keeps them.

const MAX_BOXES = 600; // a browser cannot move more than this smoothly, so more are drawn as a bitmap sketch
const SKETCH_PIXELS = 1400;
const BOW = 0.15;

/** Return a curved path. Boxes on a grid line up, so a straight arc would seem to join them all. */
function bowedPath({ from, to, lag }) {
  const bow = lag ? 2 * BOW : BOW;
  const via = { x: (from.x + to.x) / 2 + bow * (to.y - from.y), y: (from.y + to.y) / 2 - bow * (to.x - from.x) };
  const point = (x, y) => `${Math.round(x)},${Math.round(y)}`;
  const side = ({ x, y, width }) => {
    const share = Math.min(width / 2 / Math.abs(via.x - x), nodeHeight / 2 / Math.abs(via.y - y), 0.95);
    return point(x + share * (via.x - x), y + share * (via.y - y));
  };
  return `M${side(from)}Q${point(via.x, via.y)} ${side(to)}`;
}

/** Return some arcs' lags, with runs shortened, as in "1–4,6". */
function lagsOf(lagged) {
  const lags = lagged.map((arc) => arc.lag).sort((a, b) => a - b);
  const isInner = (lag) => lags.includes(lag - 1) && lags.includes(lag + 1);
  return lags.map((lag) => (isInner(lag) ? "–" : lag)).join(",").replace(/(,–)+,/g, "–");
}

/** Return the one arc that stands for a pair's arcs at all lags. It looks like the best supported of them. */
function merged(places) {
  const together = places.map((place) => arcs[place]);
  const [best] = together;
  if (!best.lag) return best;
  const signs = new Set(together.map((arc) => arc.sign));
  const sign = signs.has("mixed") || (signs.has("+") && signs.has("-")) ? "mixed" : best.sign;
  return { ...best, from: best.from.variable, sign, lags: lagsOf(together) };
}

const wholeScene = {
  boxes: new Map(nodes.map((node) => [node, node])),
  paths: new Map(content.links.map(({ arcs: places, path }) => {
    const link = merged(places);
    return [link, path ?? bowedPath(link)];
  })),
  captions: [],
};

/** Return the keys of a scene's legend. */
function keysOfScene({ chosen, paths }, colouring) {
  const shown = [...paths.keys()];
  const key = (mark, text) => ({ text, sample: () => [badge(mark, 12, 6, GREY)] });
  return [
    ...keysOf(shown, colouring),
    shown.some((arc) => arc.lags) && key("1,2", "the arc's lags"),
    !chosen && arcs.some((arc) => arc.from.variable === arc.to) && key("↻1", "lags of its own past"),
  ].filter(Boolean);
}

/** Draw a node's box. It is translucent, so that an arc behind it does not seem to end there. */
function drawBox(node, { x, y, width }, isChosen) {
  const [stroke, fill] = isChosen ? ["#d9822b", "#fde9d3"] : node === node.variable ? ["#2a6fbb", "#e9f1fa"] : [PALE, "#f1f3f5"];
  const outline = { x: x - width / 2, y: y - nodeHeight / 2, width, height: nodeHeight, rx: 6 };
  return svg("a", { class: "node", href: addressOf(node) }, [
    svg("title", {}, [node.name]),
    svg("rect", { ...outline, fill, "fill-opacity": 0.7, stroke }),
    svg("text", { x, y: y + 4, fill: INK }, [node.label]),
  ]);
}

/** The badges of a scene. Each takes the first of its possible places at which it covers nothing. */
class Badges {
  constructor({ chosen, boxes }) {
    this.chosen = chosen;
    this.drawn = [];
    // The search for free places takes time as the square of their number.
    this.taken = boxes.size > MAX_BOXES ? null : [...boxes.values()].map((box) => ({ ...box, width: box.width + 12, height: nodeHeight + 12 }));
  }

  add(text, points, colour) {
    const size = { width: badgeWidth(text), height: BADGE_HEIGHT };
    const isApart = (point, other) =>
      2 * Math.abs(point.x - other.x) > size.width + other.width || 2 * Math.abs(point.y - other.y) > size.height + other.height;
    const { x, y } = (this.taken && points.find((point) => this.taken.every((other) => isApart(point, other)))) ?? points[0];
    this.taken?.push({ x, y, ...size });
    this.drawn.push(badge(text, x, y, colour));
  }

  /** Add an arc's sign and lags. In a blanket they go near the far end, where the arcs are furthest apart. */
  addToArc(arc, line) {
    const text = `${SIGNS[arc.sign].mark} ${arc.lags ?? ""}`.trim();
    if (!text) return;
    const length = line.getTotalLength();
    const shares = this.taken ? [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8] : [0.5];
    const distances = this.chosen ? [arc.to === this.chosen ? 14 : length - 22] : shares.map((share) => share * length);
    this.add(text, distances.map((distance) => line.getPointAtLength(distance)), line.getAttribute("stroke"));
  }

  /** Add the lags at which a variable depends on its own past, on the corner of its box. */
  addToBox(node) {
    const own = node.into.filter((arc) => arc.from.variable === node);
    if (own.length) this.add(`↻${lagsOf(own)}`, [{ x: node.x + node.width / 2, y: node.y - nodeHeight / 2 }], GREY);
  }
}

/** Draw a scene as SVG elements, leaving out the nodes for which `isShown` is false. */
function drawInFull({ chosen, boxes, paths, captions }, colouring, isShown = () => true) {
  const font = { "font-family": "ui-monospace, monospace", "font-size": 12, "text-anchor": "middle" };
  const markers = new Map();
  const marker = (head, colour) => {
    const id = `${head}-${colour.slice(1)}`;
    const size = { viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 10, markerHeight: 10, markerUnits: "userSpaceOnUse" };
    if (!markers.has(id)) markers.set(id, svg("marker", { id, ...size, orient: "auto" }, [svg("path", HEADS[head](colour))]));
    return `url(#${id})`;
  };
  const lines = [];
  const linesAt = new Map();
  const shown = [...boxes].filter(([node]) => isShown(node));
  const badges = new Badges({ chosen, boxes });
  if (!chosen) for (const [node] of shown) badges.addToBox(node);
  for (const [arc, d] of paths) {
    if (!isShown(arc.from) && !isShown(arc.to)) continue;
    const isAside = !!chosen && arc.from !== chosen && arc.to !== chosen;
    const { colour, stroke, head } = lookOf(arc, colouring);
    const opacity = isAside ? 0.3 : paths.size > MAX_BOXES ? 0.6 : undefined;
    const attributes = { class: `arc ${arc.basis}`, d, fill: "none", opacity, "marker-end": head ? marker(head, colour) : undefined };
    const line = svg("path", { ...attributes, ...stroke }, [!!arc.in_words && svg("title", {}, [arc.in_words])]);
    lines.push(line);
    if (!isAside) badges.addToArc(arc, line);
    for (const end of [arc.from, arc.to]) linesAt.set(end, [...(linesAt.get(end) ?? []), line]);
  }
  const lighting = (node, isLit) => () => linesAt.get(node)?.forEach((line) => line.classList.toggle("lit", isLit));
  const drawNode = ([node, box]) => {
    const [light, dim] = [lighting(node, true), lighting(node, false)];
    const reactions = { onpointerenter: light, onpointerleave: dim, onfocus: light, onblur: dim };
    return fill(drawBox(node, box, node === chosen), reactions, []);
  };
  return svg("g", font, [
    svg("defs", {}, [...markers.values()]),
    ...lines,
    ...shown.map(drawNode),
    ...badges.drawn,
    ...captions.map(({ title, x, y }) => svg("text", { x, y, fill: GREY, "font-family": "sans-serif" }, [title])),
  ]);
}

/** Draw the whole network as one bitmap, which is much faster than thousands of elements. */
function drawSketch() {
  const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => extent(nodes.map((node) => node[axis])));
  const margin = extent(nodes.map((node) => node.width))[1] / 2;
  const area = { x: left - margin, y: top - margin, width: right - left + 2 * margin, height: bottom - top + 2 * margin };
  const scale = SKETCH_PIXELS / Math.max(area.width, area.height);
  const size = { width: Math.ceil(scale * area.width), height: Math.ceil(scale * area.height) };
  const canvas = html("canvas", size);
  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, -scale * area.x, -scale * area.y);
  Object.assign(pen, { strokeStyle: "#8592a080", fillStyle: "#2a6fbb", lineWidth: 0.9 / scale });
  for (const { from, to } of wholeScene.paths.keys()) {
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
  }
  for (const { x, y, width } of nodes) pen.fillRect(x - width / 2, y - nodeHeight / 2, width, nodeHeight);
  return svg("image", { ...area, href: canvas.toDataURL() });
}
