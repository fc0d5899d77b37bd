// The drawing of the network. A scene has `boxes` by node, `paths` by arc, `captions`, and perhaps a `chosen` node.
// Styles are in attributes, not in the style sheet, so that a saved picture keeps them.

const ARC_STYLES = {
  directed: { stroke: "#5b6773", "stroke-width": 1.2, "marker-end": "url(#tip-directed)" },
  undirected: { stroke: "#5b6773", "stroke-width": 1.2, "stroke-dasharray": "5 3" },
  required: { stroke: "#8a4bc4", "stroke-width": 2.4, "marker-end": "url(#tip-required)" },
};
const MAX_BOXES = 600; // a browser cannot move more than this smoothly, so more are drawn as a bitmap sketch
const SKETCH_PIXELS = 1400;
const BOW = 0.15;
const MARGIN = 14;
const MAX_SCALE = 1.25;
const MAX_PIXELS = 16e6; // the largest canvas that a phone allows

const kindOf = (arc) => (arc.required ? "required" : arc.directed ? "directed" : "undirected");

/** Return a curved path. Boxes on a grid line up, so a straight arc would seem to join them all. */
function bowedPath({ from, to }) {
  const via = { x: (from.x + to.x) / 2 + BOW * (to.y - from.y), y: (from.y + to.y) / 2 - BOW * (to.x - from.x) };
  const point = (x, y) => `${Math.round(x)},${Math.round(y)}`;
  const side = ({ x, y, width }) => {
    const share = Math.min(width / 2 / Math.abs(via.x - x), nodeHeight / 2 / Math.abs(via.y - y), 0.95);
    return point(x + share * (via.x - x), y + share * (via.y - y));
  };
  return `M${side(from)}Q${point(via.x, via.y)} ${side(to)}`;
}

const wholeScene = {
  boxes: new Map(nodes.map((node) => [node, node])),
  paths: new Map(arcs.map((arc) => [arc, arc.path ?? bowedPath(arc)])),
  captions: [],
};

function arrowhead(kind) {
  const size = { viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 9, markerHeight: 9 };
  const attributes = { id: `tip-${kind}`, ...size, markerUnits: "userSpaceOnUse", orient: "auto" };
  return svg("marker", attributes, [svg("path", { d: "M0,1L10,5L0,9z", fill: ARC_STYLES[kind].stroke })]);
}

/** Draw a node's box. It is translucent, so that an arc behind it does not seem to end there. */
function drawBox(node, { x, y, width }, isChosen) {
  const colour = isChosen ? "#d9822b" : "#2a6fbb";
  const outline = { x: x - width / 2, y: y - nodeHeight / 2, width, height: nodeHeight, rx: 6 };
  return svg("a", { class: "node", href: addressOf(node) }, [
    svg("title", {}, [node.name.replace(/[\0-\x1f\ufffe\uffff]/g, " ")]), // XML has no such characters
    svg("rect", { ...outline, fill: isChosen ? "#fde9d3" : "#e9f1fa", "fill-opacity": 0.7, stroke: colour }),
    svg("text", { x, y: y + 4, fill: "#1f2933" }, [node.label]),
  ]);
}

/** Draw a scene as SVG elements, leaving out the nodes for which `isShown` is false. */
function drawInFull({ chosen, boxes, paths, captions }, isShown = () => true) {
  const font = { "font-family": "ui-monospace, monospace", "font-size": 12, "text-anchor": "middle" };
  const lines = new Map();
  for (const [arc, d] of paths) {
    if (!isShown(arc.from) && !isShown(arc.to)) continue;
    const isFaint = chosen ? arc.from !== chosen && arc.to !== chosen : paths.size > MAX_BOXES;
    const opacity = isFaint ? 0.4 : undefined;
    lines.set(arc, svg("path", { class: `arc ${kindOf(arc)}`, d, fill: "none", opacity, ...ARC_STYLES[kindOf(arc)] }));
  }
  const lighting = (node, isLit) => () => {
    for (const arc of [...node.into, ...node.outOf]) lines.get(arc)?.classList.toggle("lit", isLit);
  };
  const drawNode = ([node, box]) => {
    const [light, dim] = [lighting(node, true), lighting(node, false)];
    const reactions = { onpointerenter: light, onpointerleave: dim, onfocus: light, onblur: dim };
    return fill(drawBox(node, box, node === chosen), reactions, []);
  };
  return svg("g", font, [
    svg("defs", {}, ["directed", "required"].map(arrowhead)),
    ...lines.values(),
    ...[...boxes].filter(([node]) => isShown(node)).map(drawNode),
    ...captions.map(({ title, x, y }) => svg("text", { x, y, fill: "#5b6773", "font-family": "sans-serif" }, [title])),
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
  for (const { from, to } of arcs) {
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
  }
  for (const { x, y, width } of nodes) pen.fillRect(x - width / 2, y - nodeHeight / 2, width, nodeHeight);
  return svg("image", { ...area, href: canvas.toDataURL() });
}

/** The SVG frame that shows a scene, and that the user can zoom and drag. */
class Picture {
  constructor(frame) {
    this.frame = frame;
    frame.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 100), this.pointAt(event));
    };
    frame.onpointerdown = (event) => {
      this.grip = this.pointAt(event);
      this.wasDragged = false;
      this.start = event;
    };
    frame.onpointermove = (event) => this.drag(event);
    frame.ondragstart = () => false; // boxes are links, which a browser would pull out of the page
    frame.onclick = (event) => {
      if (this.wasDragged && event.detail) event.preventDefault();
      else if (this.sketch?.isConnected) this.zoom(3, this.pointAt(event));
    };
  }

  show(scene) {
    this.scene = scene;
    this.sketch = !scene.chosen && scene.boxes.size > MAX_BOXES ? (this.keptSketch ??= drawSketch()) : null;
    const drawn = refill(this.frame, [this.sketch ?? drawInFull(scene)]).firstChild;
    const { x, y, width, height } = drawn.getBBox();
    this.bounds = { x: x - MARGIN, y: y - MARGIN, width: width + 2 * MARGIN, height: height + 2 * MARGIN };
    this.fit();
  }

  /** Fit the scene to the frame. A blanket may be any height, and the whole network one screen. */
  fit() {
    const { x, y, width, height } = this.bounds;
    const room = this.frame.getBoundingClientRect().width || width;
    const tallest = this.scene.chosen ? Infinity : Math.max(0.75 * innerHeight, 320);
    this.fitScale = Math.min(room / width, tallest / height, MAX_SCALE);
    this.size = { width: room, height: Math.max(height * this.fitScale, 320) };
    this.frame.style.height = `${this.size.height}px`;
    this.look({ x: x + width / 2, y: y + height / 2 }, this.fitScale);
  }

  /** Set the view. A sketch is replaced by full detail once few enough nodes are in view. */
  look(centre, scale) {
    const [width, height] = [this.size.width / scale, this.size.height / scale];
    Object.assign(this, { centre, scale });
    this.frame.setAttribute("viewBox", `${centre.x - width / 2} ${centre.y - height / 2} ${width} ${height}`);
    this.frame.classList.toggle("zoomed", scale > this.fitScale);
    if (!this.sketch) return;
    const isInView = (node) =>
      Math.abs(node.x - centre.x) < (width + node.width) / 2 && Math.abs(node.y - centre.y) < (height + nodeHeight) / 2;
    const isFar = nodes.filter(isInView).length > MAX_BOXES;
    if (!isFar || !this.sketch.isConnected) refill(this.frame, [isFar ? this.sketch : drawInFull(this.scene, isInView)]);
  }

  /** Convert a pointer event's position to the scene's coordinates. */
  pointAt({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.frame.getScreenCTM().inverse());
  }

  /** Zoom by a factor, keeping the point `about` where it is on the screen. */
  zoom(factor, about = this.centre) {
    const scale = Math.min(this.scale * factor, 3 * MAX_SCALE);
    if (scale <= this.fitScale) return this.fit();
    const moved = (axis) => about[axis] + ((this.centre[axis] - about[axis]) * this.scale) / scale;
    this.look({ x: moved("x"), y: moved("y") }, scale);
  }

  drag(event) {
    if (!event.buttons) this.grip = null;
    if (!this.grip || this.scale <= this.fitScale) return;
    this.wasDragged ||= Math.hypot(event.clientX - this.start.clientX, event.clientY - this.start.clientY) > 4;
    if (!this.wasDragged) return;
    this.frame.setPointerCapture(event.pointerId);
    const { x, y } = this.pointAt(event);
    this.look({ x: this.centre.x + this.grip.x - x, y: this.centre.y + this.grip.y - y }, this.scale);
  }

  /** Return the whole scene as the text of an SVG file, whatever the present zoom. */
  asSvg() {
    const { x, y, width, height } = this.bounds;
    const ground = svg("rect", { x, y, width, height, fill: "white" });
    const file = svg("svg", { width, height, viewBox: `${x} ${y} ${width} ${height}` }, [ground, drawInFull(this.scene)]);
    for (const link of file.querySelectorAll("a")) link.removeAttribute("href");
    return new XMLSerializer().serializeToString(file);
  }

  async asPng() {
    const { width, height } = this.bounds;
    const scale = Math.min(2, Math.sqrt(MAX_PIXELS / (width * height)), 16_000 / Math.max(width, height));
    const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(this.asSvg().toWellFormed())}` });
    await image.decode();
    const canvas = html("canvas", { width: Math.ceil(scale * width), height: Math.ceil(scale * height) });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }
}
