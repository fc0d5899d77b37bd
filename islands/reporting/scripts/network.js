// The network, with its arcs joined to their nodes.
// A lagged arc leaves a copy of its cause, such as `rain[t-2]`. Every node has the `variable` that it stands for.

const content = JSON.parse(byId("content").textContent);
const { nodes, arcs, nodeHeight } = content;
const nodeNamed = new Map(nodes.map((node) => [node.name, node]));
for (const node of nodes) Object.assign(node, { variable: node, into: [], outOf: [], copies: new Map() });

/** Return the node for a variable some steps later, or earlier if they are negative. */
function shifted(variable, steps) {
  if (!steps) return variable;
  if (!variable.copies.has(steps)) {
    const suffix = `[t${steps > 0 ? "+" : ""}${steps}]`;
    const width = variable.width + suffix.length * content.letterWidth;
    variable.copies.set(steps, { name: variable.name + suffix, label: variable.label + suffix, width, variable });
  }
  return variable.copies.get(steps);
}

for (const arc of arcs) {
  arc.from = shifted(nodeNamed.get(arc.from), -arc.lag);
  arc.to = nodeNamed.get(arc.to);
  arc.from.variable.outOf.push(arc);
  arc.to.into.push(arc);
}

const addressOf = (node) => (node ? `#${new URLSearchParams({ variable: node.variable.name })}` : "#");
const nameAt = (address) => new URLSearchParams(address.slice(1)).get("variable");
const nodeAt = (address) => nodeNamed.get(nameAt(address)) ?? null;
const nodeLink = (node) => html("a", { href: addressOf(node) }, [node.name]);
const linkIn = (holder, address) => [...holder.querySelectorAll("a")].find((link) => link.getAttribute("href") === address);

/**
 * Return a node's Markov blanket in four groups, its children in later steps, and the arcs to draw.
 * Each member has a `node` and, unless it is a co-parent, the `arc` that joins it.
 */
function blanketOf(node) {
  const above = node.into.map((arc) => ({ node: arc.from, arc }));
  const below = node.outOf.filter((arc) => !arc.lag).map((arc) => ({ node: arc.to, arc }));
  const later = node.outOf
    .filter((arc) => arc.lag && arc.to !== node) // its own past is among its parents
    .map((arc) => ({ ...arc, from: node, to: shifted(arc.to, arc.lag) }))
    .map((arc) => ({ node: arc.to, arc }));
  const [parents, children] = [above, below].map((members) => members.filter(({ arc }) => arc.directed));
  const neighbours = [...above, ...below].filter(({ arc }) => !arc.directed);
  const shared = below.flatMap(({ arc }) => arc.to.into.filter((other) => other !== arc));
  const joined = new Set([...above, ...below].map((member) => member.node));
  const others = [...new Set(shared.map((arc) => arc.from))].filter((other) => !joined.has(other));
  return {
    parents: { title: "Parents", members: parents },
    children: { title: "Children", members: children },
    neighbours: { title: "Direction unknown", members: neighbours },
    coParents: { title: "Co-parents", members: others.map((other) => ({ node: other })) },
    later: { title: "Later steps", members: later },
    arcs: [...[...above, ...below, ...later].map(({ arc }) => arc), ...shared],
  };
}
