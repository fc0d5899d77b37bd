// The layout of a Markov blanket. Boxes stand in columns, and arcs keep to the gutters between
// them, so that no arc can pass behind a box. Graphviz would take minutes for all the blankets.

const ROW = nodeHeight + 10;
const GUTTER = 84;
const ROWS_TO_CENTRE = 14; // a longer column extends downward, so that the chosen box stays in view

/**
 * Add a column at `x` to the scene, with a caption for each group and a box for each member.
 * Return the x at which the next column begins.
 */
function stack(groups, x, scene) {
  const filled = groups.filter(({ members }) => members.length);
  const width = extent(filled.flatMap(({ members }) => members.map(({ node }) => node.width)).concat(0))[1];
  const length = filled.reduce((sum, { title, members }) => sum + members.length + 0.8 * !!title, 0);
  let y = (-ROW * Math.min(length - 1 + 0.8 * !!filled[0]?.title, ROWS_TO_CENTRE)) / 2;
  for (const { title, members } of filled) {
    if (title) scene.captions.push({ title, x: x + width / 2, y: y + 6 });
    y += 0.8 * ROW * !!title;
    for (const { node } of members) {
      scene.boxes.set(node, { x: x + width / 2, y, width });
      y += ROW;
    }
  }
  return width ? x + width + GUTTER : x;
}

/** Return each arc's two ends, as points on the sides of boxes. Ends on one side are spread out. */
function ports(shown, boxes, sideOfColumn) {
  const sides = new Map([...boxes.values()].map((box) => [box, { [-1]: [], 1: [] }]));
  const ends = shown.map((arc) =>
    [[arc.from, arc.to], [arc.to, arc.from]].map((pair) => {
      const [box, other] = pair.map((node) => boxes.get(node));
      const side = Math.sign(other.x - box.x) || sideOfColumn(arc);
      const port = { x: box.x + (side * box.width) / 2, y: box.y, side, rank: other.y };
      sides.get(box)[side].push(port);
      return port;
    }),
  );
  for (const together of [...sides.values()].flatMap(Object.values)) {
    const step = Math.min(8, (nodeHeight - 8) / Math.max(together.length - 1, 1));
    together.sort((a, b) => a.rank - b.rank);
    together.forEach((port, place) => (port.y += step * (place - (together.length - 1) / 2)));
  }
  return ends;
}

/** Return an SVG curve that leaves `from` and reaches `to` horizontally. */
function bend(from, to) {
  const middle = (from.x + to.x) / 2;
  return `C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
}

/**
 * Return an arc's SVG path, which avoids the chosen box at `centre`.
 * It ends horizontally, so that its arrowhead points into the child's box.
 */
function route(from, tip, centre) {
  const to = { x: tip.x + 9 * tip.side, y: tip.y };
  let way = bend(from, to);
  if (from.side === tip.side) {
    const out = to.x + tip.side * Math.min(GUTTER - 16, 16 * Math.sqrt(Math.abs(to.y - from.y) / ROW));
    way = `C${out},${from.y} ${out},${to.y} ${to.x},${to.y}`;
  } else if ((from.x - centre.x) * (to.x - centre.x) < 0) {
    const rise = (from.y + to.y) / 2 - centre.y;
    const y = centre.y + (Math.sign(rise) || -1) * (nodeHeight + 0.6 * Math.abs(rise));
    const [before, after] = [-1, 1].map((end) => ({ x: centre.x + (end * from.side * centre.width) / 2, y }));
    way = `${bend(from, before)}H${after.x}${bend(after, to)}`;
  }
  return `M${from.x},${from.y}${way}H${tip.x}`;
}

/** Lay out a node's Markov blanket in four columns, or in one if the width `room` is too small. */
function blanketScene(node, room) {
  const { parents, children, neighbours, coParents, later, arcs: shown } = blanketOf(node);
  const own = { members: [{ node }] };
  let scene = { chosen: node, boxes: new Map(), captions: [] };
  const columns = [[parents], [own], [children, neighbours, later], [coParents]];
  const isNarrow = 0.85 * (columns.reduce((x, groups) => stack(groups, x, scene), 0) - GUTTER / 2) > room;
  if (isNarrow) {
    scene = { chosen: node, boxes: new Map(), captions: [] };
    stack([parents, { ...own, title: " " }, children, neighbours, later, coParents], 0, scene);
  }
  const sideOfColumn = (arc) => (arc.from === node || arc.to === node ? -1 : 1);
  const ends = ports(shown, scene.boxes, sideOfColumn);
  scene.paths = new Map(shown.map((arc, place) => [arc, route(...ends[place], scene.boxes.get(node))]));
  return scene;
}
