// The network, with its arcs joined to their nodes.

const content = JSON.parse(byId("content").textContent);
const { nodes, arcs, nodeHeight } = content;
const nodeNamed = new Map(nodes.map((node) => [node.name, Object.assign(node, { into: [], outOf: [] })]));
for (const arc of arcs) {
  arc.from = nodeNamed.get(arc.from);
  arc.to = nodeNamed.get(arc.to);
  arc.from.outOf.push(arc);
  arc.to.into.push(arc);
}

const addressOf = (node) => (node ? `#${new URLSearchParams({ variable: node.name })}` : "#");
const nodeAt = (address) => nodeNamed.get(new URLSearchParams(address.slice(1)).get("variable")) ?? null;
const nodeLink = (node) => html("a", { href: addressOf(node) }, [node.name]);
const requiredTag = (arc) => arc.required && html("span", { class: "tag" }, ["required"]);

/**
 * Return a node's Markov blanket in four groups, and the arcs to draw with it.
 * Each member has a `node` and, unless it is a co-parent, the `arc` that joins it.
 */
function blanketOf(node) {
  const above = node.into.map((arc) => ({ node: arc.from, arc }));
  const below = node.outOf.map((arc) => ({ node: arc.to, arc }));
  const [parents, children] = [above, below].map((members) => members.filter(({ arc }) => arc.directed));
  const neighbours = [...above, ...below].filter(({ arc }) => !arc.directed);
  const shared = [...children, ...neighbours]
    .filter(({ arc }) => arc.from === node)
    .flatMap(({ arc }) => arc.to.into.filter((other) => other !== arc));
  const joined = new Set([...above, ...below].map((member) => member.node));
  const others = [...new Set(shared.map((arc) => arc.from))].filter((other) => !joined.has(other));
  return {
    parents: { title: "Parents", members: parents },
    children: { title: "Children", members: children },
    neighbours: { title: "Direction unknown", members: neighbours },
    coParents: { title: "Co-parents", members: others.map((other) => ({ node: other })) },
    arcs: [...node.into, ...node.outOf, ...shared],
  };
}
